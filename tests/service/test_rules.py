"""These tests use rules through the API, on each database."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tactful.client import Client, Comment
from tactful.moderation.rules import patterns
from tactful.moderation.rules.starters import STARTERS
from tactful.store.db import tables
from tactful.store.transactions import rules as stored_rules
from tactful.store.transactions.rules import RulesVersion
from tests.support import (
    KIND,
    ORDINARY,
    RUDE,
    SECRET,
    case,
    control,
    decide,
    eventually,
    every_row,
    feed,
    judge,
    new_key,
    ok,
    on_disk,
    post,
    queued,
    rebuilt,
    risks,
    settled,
    take_back,
)

LINK = "There is a good map at https://maps.example.org/walks"
NEWCOMERS = {"name": "New links", "when": {"has": ["link"], "approved_under": 2}, "then": "review"}
FRUIT = {"name": "No fruit", "when": {"words": ["pineapple"]}, "then": "withhold"}
SELLING = [
    "Selling my old bike, 120 dollars, pick up only",
    "For sale: two concert tickets, face value, message me",
    "Anyone want to buy a used graphics card? Asking 200",
    "I have a sofa for sale, barely used, make me an offer",
    "WTS leather jacket, size M, 40 plus shipping",
    "Selling a guitar with its case, price negotiable",
]
BY_EXAMPLE = {"name": "No selling", "when": {"like": SELLING}, "then": "review"}


def put(http, *rules, **more):
    return ok(http.put("/rules", json={"rules": list(rules), **more}))


def ruled(http, text, **fields):
    return post(http, text, **fields)["rule"]


def approved(http):
    return {row.author: row.approved for row in every_row(http.replica.database)["authors"]}


def test_the_first_rule_that_decides_wins_and_is_named_everywhere(admin):
    assert ok(admin.get("/rules"))["rules"] == []
    staff = {"name": "Staff", "when": {"roles": ["staff"]}, "then": "publish"}
    off = {"name": "Off", "when": {"words": ["like"]}, "then": "withhold", "enabled": False}
    assert put(admin, off, staff, FRUIT)["rules"] == [off, staff, FRUIT]
    control(admin, audit_share=1, rule="Section 4")

    made = post(admin, "I like p1neapple on pizza", id="a")
    wanted = {"action": "withhold", "decided_by": "rule", "rule": "No fruit", "propensity": 1}
    assert made.items() >= (wanted | {"review": False}).items()
    assert 0 < made["risk"] < 0.3
    assert post(admin, "I like p1neapple on pizza", id="a") == made
    record = case(admin, made)["decision"]
    assert (record["rule"], record["ground"], record["audit"]) == ("No fruit", "rule", False)
    statement = ok(admin.get(f"/decisions/{made['decision_id']}/statement"))
    assert statement["rule"] == "No fruit"
    assert "because it comes under the community's rule “No fruit”." in statement["explanation"]
    assert post(admin, f"{RUDE[0]} Pineapple.", author_role="staff")["action"] == "publish"
    assert queued(admin) == []
    assert (ruled(admin, "I like it"), ruled(admin, "pineapple", community="other")) == (None, None)
    total = ok(admin.get("/stats"))["total"]
    assert (total["decisions"], total["ruled"], total["ruled_published"]) == (3, 2, 1)

    judge(admin, made, "ok")
    again = post(admin, "I like p1neapple on pizza", id="a")
    assert (again["action"], again["decided_by"], again["rule"]) == ("publish", "moderator", None)
    assert post(admin, "I like p1neapple on pizza", id="b")["decided_by"] == "rule"
    hits = ok(admin.get("/rules/hits"))["rules"]
    assert [(h["hits"], h["overturned"]) for h in hits] == [(0, 0), (1, 0), (2, 1)]


def test_a_held_comment_waits_and_the_site_hears_any_verdict(admin):
    put(admin, NEWCOMERS | {"urgent": True})
    decide(admin, RUDE)
    made = post(admin, LINK, id="a", author="ann")
    assert (made["action"], made["review"], made["urgent"]) == ("withhold", True, True)
    assert queued(admin)[0] == made["decision_id"]
    judge(admin, made, "toxic")
    assert feed(admin) == [("a", "withhold")]


def test_the_conditions_on_accounts_and_scores(admin):
    young = {"name": "Young", "when": {"account_days_under": 7}, "then": "review"}
    rude = {
        "name": "Rude",
        "when": {"scores_over": {"insult": 0.5, "spam": 1}},
        "then": "review",
    }
    put(admin, young, rude)
    days = [(datetime.now(UTC) - timedelta(n)).isoformat() for n in (6, 8)]
    assert [ruled(admin, KIND[0], author_since=at) for at in [*days, None]] == ["Young", None, None]
    assert ruled(admin, RUDE[0], author_since="0001-01-01T00:00:00+05:00") == "Rude"


def test_an_authors_count_follows_verdicts_edits_and_erasures(admin):
    put(admin, NEWCOMERS)
    first, second = (post(admin, KIND[n], id=n, author="ann") for n in (0, 1))
    post(admin, KIND[1], id=1, author="ann")
    withheld = post(admin, RUDE[0], author="ann")
    assert approved(admin) == {"ann": 2}
    assert ruled(admin, LINK) == ruled(admin, LINK, author="bob") == "New links"

    judge(admin, first, "toxic")
    assert ruled(admin, LINK, author="ann") == "New links"
    ok(take_back(admin, first))
    judge(admin, withheld, "ok", "/feedback")
    assert approved(admin) == {"ann": 3}
    ok(admin.post("/erasures", json={"decision_id": withheld["decision_id"]}))
    assert ruled(admin, LINK, id=1, author="ann") == "New links"  # An edit does not count itself.
    assert approved(admin) == {"ann": 1}
    judge(admin, second, "ok")  # The site no longer shows this text.
    assert approved(admin) == {"ann": 1}
    post(admin, KIND[1], id=1, author="ann")
    assert ruled(admin, LINK, author="ann") is None

    batch = [{"text": text, "author": "cy"} for text in (KIND[2], LINK, KIND[3], LINK)]
    made = ok(admin.post("/decide/batch", json={"comments": batch}))["decisions"]
    assert [each["rule"] for each in made] == [None, "New links", None, None]
    ok(admin.post("/erasures", json={"author": "ann"}))
    assert approved(admin) == {"cy": 3}


def test_counts_are_right_when_many_write_at_once(admin):
    def work(n):
        made = post(admin, ORDINARY[n], id=n % 20, author=f"user {n % 4}")
        judge(admin, made, "toxic" if n % 3 == 0 else "ok")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(40)))
    rows = every_row(admin.replica.database)["decisions"]
    stand = [row.author for row in rows if not (row.superseded or row.verdict)]
    assert approved(admin) == {author: stand.count(author) for author in stand}


def test_ignored_words_are_left_unread_and_later_rules_apply(admin):
    banter = {"name": "Banter", "when": {"words": ["you stupid idiot"]}, "then": "ignore"}
    text = "Great photos you stupid idiot"
    assert post(admin, text)["action"] == "withhold"
    put(admin, banter, FRUIT)
    made = post(admin, text)
    assert (made["action"], made["decided_by"]) == ("publish", "model")
    assert made["risk"] == pytest.approx(risks(admin, ["Great photos"])[0], abs=0.005)
    assert case(admin, made)["decision"].items() >= {"text": text, "ignored_by": "Banter"}.items()
    assert ruled(admin, f"{text}, pineapple") == "No fruit"
    assert post(admin, f"{text}. {RUDE[1]}")["action"] == "withhold"
    assert post(admin, "You stupid idiot")["action"] == "publish"


def test_verdicts_on_a_rules_hits_leave_the_model_as_it_was(admin):
    put(admin, FRUIT)
    decide(admin, ORDINARY)
    before = risks(admin)
    hits = decide(admin, [f"{text} Bring a pineapple." for text in ORDINARY[:25]])
    for made in hits:
        judge(admin, made, "toxic")
    judge(admin, hits[0], "ok")
    settled(admin)
    assert risks(admin) == pytest.approx(before, abs=1e-5)
    ok(admin.post("/erasures", json={"decision_id": hits[1]["decision_id"]}))
    assert rebuilt(admin)["feedback_seen"] == 24
    assert risks(admin) == pytest.approx(before, abs=1e-5)
    assert every_row(admin.replica.database)[tables.stand_ins.name] == []
    assert ok(admin.get("/alerts"))["alerts"] == []


def test_shadow_mode_and_the_other_protocols(admin):
    def score():
        body = {"comment": {"text": "A pineapple"}, "requestedAttributes": {"TOXICITY": {}}}
        answer = ok(admin.post("/v1alpha1/comments:analyze", json=body))
        return answer["attributeScores"]["TOXICITY"]["summaryScore"]["value"]

    def flagged():
        [result] = ok(admin.post("/v1/moderations", json={"input": "pineapple"}))["results"]
        return result["flagged"]

    put(admin, FRUIT)
    assert (score(), flagged()) == (1, True)
    assert ok(admin.post("/try", json={"text": "A pineapple"}))["rule"] == "No fruit"
    control(admin, shadow=True)
    made = post(admin, "A pineapple", author="ann")
    assert (made["action"], made["shadow_action"], made["rule"]) == (
        "publish",
        "withhold",
        "No fruit",
    )
    assert "would be withheld under" in case(admin, made)["decision"]["why"]
    assert score() < 0.3
    assert not flagged()
    assert approved(admin) == {}


def test_a_trial_counts_as_of_each_comment_and_stores_nothing(admin):
    texts = [LINK, KIND[0], f"{LINK} too", "Pineapple is good on pizza", RUDE[0]]
    made = [post(admin, text, author="ann") for text in texts]
    judge(admin, made[0], "ok")
    settled(admin)
    stored = every_row(admin.replica.database)
    calm = {"name": "Calm", "when": {"words": ["stupid worthless idiot"]}, "then": "ignore"}
    body = {"rules": [NEWCOMERS, FRUIT, calm]}
    trial = ok(admin.post("/rules/try", json=body))
    assert (trial["comments"], trial["complete"]) == (5, True)
    assert [(r["caught"], r["changed"], r["approved"]) for r in trial["rules"]] == [
        (1, 1, 1),
        (1, 1, 0),
        (1, 1, 0),
    ]
    assert trial["rules"][0]["decision_ids"] == [made[0]["decision_id"]]
    assert trial["rules"][1]["decisions"][0]["text"] == texts[3]
    assert not ok(admin.post("/rules/try?limit=2", json=body))["complete"]
    assert ok(admin.post("/rules/try?community=new", json=body))["comments"] == 0
    assert every_row(admin.replica.database) == stored


def test_versions_rights_and_two_people_at_once(admin):
    id, editor = new_key(admin, "moderate", "rules")
    _, reader = new_key(admin, "moderate")
    body = {"rules": [FRUIT], "replaces": 0}
    assert admin.put("/rules", json=body, headers=reader).status_code == 403
    assert admin.post("/rules/bans", json={"author": "x"}, headers=reader).status_code == 403
    for _ in range(2):  # A retry makes no second version.
        saved = ok(admin.put("/rules", json=body, headers=editor))
        assert (saved["version"], saved["changed_by"]) == (1, id)
    late = admin.put("/rules", json={"rules": [NEWCOMERS], "replaces": 0})
    assert late.status_code == 409
    assert id in late.json()["detail"]
    assert ok(admin.put("/rules?community=copy", json=saved))["rules"] == [FRUIT]

    bans = [{"author": f"user {n % 6}"} for n in range(12)] + [{"domain": "example.org"}]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda ban: ok(admin.post("/rules/bans", json=ban)), bans))
    assert {ruled(admin, KIND[0], author=f"user {n}") for n in range(6)} == {"Banned authors"}
    assert ruled(admin, LINK) == "Banned domains"
    versions = ok(admin.get("/rules/versions", headers=reader))["versions"]
    assert (len(versions), versions[-1]["summary"]) == (8, "added “No fruit”")
    assert ok(admin.get("/rules?version=1"))["rules"] == [FRUIT]


def test_long_lists_are_taken_up_to_the_limit(serve):
    http = serve()

    def rules(size):
        lists = ([f"w{r}x{n}" for n in range(size)] for r in range(200))
        return [FRUIT | {"name": f"List {r}", "when": {"words": w}} for r, w in enumerate(lists)]

    put(http, *rules(500))
    assert ruled(http, "What about W199x499?") == "List 199"
    for size in (501, 1200):
        refused = http.put("/rules", json={"rules": rules(size)})
        assert refused.status_code == 422
        assert "100,000" in refused.json()["detail"]
    bad = http.put("/rules", json={"rules": [FRUIT | {"when": {"pattern": "a{2}{3}(b"}}]})
    assert bad.json()["detail"].startswith("rules.0.when.pattern")


def test_a_change_reaches_another_replica(serve, database_url):
    one, other = (serve(database_url=database_url) for _ in range(2))
    assert ruled(other, "A pineapple") is None
    put(one, FRUIT)
    eventually(lambda: ruled(other, "A pineapple") == "No fruit")
    put(one)
    eventually(lambda: ruled(other, "A pineapple") is None)


def test_a_rule_from_examples_generalises_and_verdicts_sharpen_it(admin):
    decide(admin, ORDINARY)
    before = risks(admin)
    put(admin, BY_EXAMPLE)
    assert ruled(admin, "Selling my laptop for 300, message me if interested") == "No selling"
    assert {each["rule"] for each in decide(admin, ORDINARY + KIND)} == {None}

    def is_held(text):
        return ok(admin.post("/try", json={"text": text}))["rule"]

    story = "I had to sell my old bike and my guitar when I moved, for a poor price"
    stories = [f"{story}{end}" for end in (" too", ", sadly", ", last year", ", years ago")]
    for made in decide(admin, stories):
        assert made["rule"] == "No selling"
        judge(admin, made, "ok")
    eventually(lambda: not is_held("When I moved I had to sell my guitar for a poor price"))
    assert is_held("For sale: a guitar, barely used, make me an offer")
    settled(admin)
    assert risks(admin) == pytest.approx(before, abs=1e-5)


def test_rules_work_under_a_model_that_has_no_scores(serve, small):
    rude = {"name": "Rude", "when": {"scores_over": {"insult": 0.5}}, "then": "withhold"}
    http = serve(small)
    put(http, BY_EXAMPLE, rude, FRUIT)
    texts = ["Selling my laptop for 300, message me", RUDE[0], "A pineapple", KIND[0]]
    assert [d["rule"] for d in decide(http, texts)] == ["No selling", "Rude", "No fruit", None]
    tried = ok(http.post("/rules/try", json={"rules": [rude]}))
    assert tried["rules"][0]["caught"] == 1


def test_examples_are_erased_from_every_version(serve, tmp_path):
    http = serve()
    post(http, SECRET, author="ann")
    one = BY_EXAMPLE | {"name": "One", "when": {"like": [SECRET]}}
    put(http, one)
    put(http, one, BY_EXAMPLE | {"when": {"like": [*SELLING, SECRET]}})
    ok(http.post("/erasures", json={"author": "ann"}))
    assert not on_disk(tmp_path)
    now = ok(http.get("/rules"))
    assert now["rules"] == [one | {"when": {"like": []}, "enabled": False}, BY_EXAMPLE]
    assert ok(http.put("/rules", json=now)) == now

    put(http, one)
    assert on_disk(tmp_path)
    put(http, FRUIT)
    assert not on_disk(tmp_path)


def test_context_is_stored_until_retention_or_erasure(admin):
    def context(made):
        record = case(admin, {"decision_id": made.decision_id})["decision"]
        return [record[name] for name in sent]

    sent = {"parent_id": "p", "parent_text": SECRET, "thread": "Walks", "url": "https://a.org/#c"}
    since = datetime(2020, 1, 2, tzinfo=UTC)
    with Client(str(admin.base_url), "sesame", when_down="withhold", deadline=60) as client:
        made = client.decide(KIND[0], author_role="trusted", author_since=since, **sent)
        assert context(made) == list(sent.values())
        assert made.risk == pytest.approx(risks(admin, KIND[:1])[0], abs=1e-3)
        ok(admin.post("/erasures", json={"id": "p"}))
        assert context(made) == ["p", None, "Walks", "https://a.org/#c"]

        _, reply = client.decide_many([Comment(SECRET, "p", "ann"), Comment(KIND[1], **sent)])
        assert case(admin, vars(reply))["parent"]["author"] == "ann"
        ok(admin.post("/erasures", json={"author": "ann"}))
        assert context(reply)[1] is None

        time.sleep(0.01)
        control(admin, retention_days=0)
        assert context(client.decide(KIND[2], **sent)) == [None] * 4
        eventually(lambda: context(made) == [None] * 4)
    refused = admin.post("/decide", json={"text": "Hello", "url": "javascript:alert(1)"})
    assert refused.status_code == 422
    assert post(admin, "Hello", url="", thread=" ", author_role=None)["action"] == "publish"


def test_the_rules_of_3000_communities_stay_compiled(serve, monkeypatch):
    books = serve().replica.rulebooks
    starters = [rule for rules in STARTERS.values() for rule in rules]
    stored = RulesVersion(1, 0.0, rules=starters[:2] + starters[-1:])
    loads = []
    monkeypatch.setattr(stored_rules, "get", lambda _, name: loads.append(name) or stored)
    monkeypatch.setattr(stored_rules, "last_changes", lambda _, names: dict.fromkeys(names, (1, 0)))
    assert all(books.book(f"forum {n % 3000}") for n in range(6000))
    assert len(loads) == 3000


def test_rules_are_validated_off_the_event_loop(serve, monkeypatch):
    http, begun, go = serve(), threading.Event(), threading.Event()
    monkeypatch.setattr(patterns, "check_sizes", lambda _: (begun.set(), go.wait(60)))
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(http.put, "/rules", json={"rules": [FRUIT]})
        assert begun.wait(60) and http.get("/healthz", timeout=20).is_success
        go.set()
    assert saving.result().is_success
