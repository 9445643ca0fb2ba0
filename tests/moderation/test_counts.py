"""Rules that count posts, copies, mentions and removals, and rules that end by themselves."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from tactful.moderation.records import Comment
from tactful.moderation.rules import starters
from tactful.moderation.rules.definitions import RuleList
from tactful.moderation.rules.rulebook import Rulebook
from tactful.moderation.rules.words import lexicon_of
from tactful.store.queries import recent_counts
from tactful.store.transactions import surge_watch
from tactful_worker import housekeeping
from tests.support import (
    KIND,
    ORDINARY,
    clock_ahead,
    control,
    eventually,
    every_row,
    judge,
    ok,
    post,
    put_rules,
    take_back,
)

SLOGAN = "Everybody should come and read the new thread about the garden fence today"
FLOOD = {"name": "Flood", "when": {"posts_over": {"count": 3, "seconds": 60}}, "then": "review"}
COPIES = {"name": "Copy", "when": {"copies_over": {"count": 2, "seconds": 300}}, "then": "withhold"}
STRIKES = {"name": "Out", "when": {"removed_at_least": {"count": 2, "days": 7}}, "then": "review"}


def rules_of(http, texts, **fields):
    return [post(http, text, **fields)["rule"] for text in texts]


def batch(http, comments):
    return ok(http.post("/decide/batch", json={"comments": comments}))["decisions"]


def soon(**later):
    return (datetime.now(UTC) + timedelta(**later)).isoformat()


def test_a_flood_is_held_from_its_fourth_post_and_only_within_its_time(admin):
    put_rules(admin, FLOOD)
    assert rules_of(admin, ORDINARY[:5], author="ann") == [None] * 3 + ["Flood"] * 2
    assert rules_of(admin, ORDINARY[:5]) == [None] * 5
    assert post(admin, ORDINARY[5], author="bob")["rule"] is None
    assert post(admin, ORDINARY[5], author="ann", community="other")["rule"] is None
    with clock_ahead(61):
        assert post(admin, ORDINARY[6], author="ann")["rule"] is None


@pytest.mark.parametrize(("rule", "free"), [(FLOOD, 3), (COPIES, 2)])
def test_counts_are_exact_in_a_batch_and_across_two_replicas_at_once(
    admin, serve, database_url, rule, free
):
    put_rules(admin, rule)
    answers = batch(admin, [{"text": SLOGAN, "author": "ann"}] * 6)
    assert [each["rule"] for each in answers] == [None] * free + [rule["name"]] * (6 - free)
    other = serve(database_url=database_url, admin_key="sesame")
    other.headers["Authorization"] = "Bearer sesame"
    assert post(other, SLOGAN, author="ann")["rule"] == rule["name"]

    def send(n):
        return post((admin, other)[n % 2], f"{KIND[0]} {ORDINARY[0]}", author="bob", id=n)["rule"]

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(send, range(40))).count(None) == free


@pytest.mark.parametrize("rule", [FLOOD, COPIES])
def test_a_retry_an_edit_and_a_preview_count_for_nothing(admin, rule):
    put_rules(admin, rule)
    for ending in ("", "", " please", " please!", ""):
        assert post(admin, SLOGAN + ending, author="ann", id=1)["rule"] is None
        ok(admin.post("/preview", json={"text": SLOGAN, "author": "ann"}))
    assert post(admin, SLOGAN, author="ann", id=2)["rule"] is None


def test_an_edit_is_in_a_flood_only_if_its_first_text_was(admin):
    put_rules(admin, FLOOD)
    for n in range(4):
        post(admin, ORDINARY[n], author="ann", id=n)
    assert post(admin, KIND[0], author="ann", id=0)["rule"] is None
    with clock_ahead(600):
        assert post(admin, KIND[1], author="ann", id=3)["rule"] == "Flood"


def test_near_copies_count_from_anyone_and_short_or_other_texts_do_not(admin):
    put_rules(admin, COPIES)
    texts = [SLOGAN, SLOGAN.upper() + "!!", f"{SLOGAN} 42", f"lol {SLOGAN}"]
    found = [post(admin, text, author=n)["rule"] for n, text in enumerate(texts)]
    assert found == [None, None, "Copy", "Copy"]
    assert rules_of(admin, ["Thanks!"] * 4 + KIND) == [None] * 12
    with clock_ahead(301):
        assert post(admin, SLOGAN)["rule"] is None
    with clock_ahead(700):
        recent_counts.expire(admin.replica.database)
    assert every_row(admin.replica.database)["recent_texts"] == []


def test_counts_hold_in_shadow_mode_and_erasure_reaches_them(admin):
    put_rules(admin, FLOOD, COPIES)
    control(admin, shadow=True)
    answers = [post(admin, SLOGAN, author="ann") for _ in range(4)]
    assert [each["rule"] for each in answers] == [None, None, "Copy", "Flood"]
    assert (answers[-1]["action"], answers[-1]["shadow_action"]) == ("publish", "withhold")
    ok(admin.post("/erasures", json={"author": "ann"}))
    assert every_row(admin.replica.database)["recent_texts"] == []
    assert post(admin, SLOGAN, author="ann")["rule"] is None


def test_an_earlier_rule_wins_over_a_count_and_a_count_over_a_precedent(admin):
    trust = {"name": "Staff", "when": {"roles": ["staff"]}, "then": "publish"}
    judge(admin, post(admin, SLOGAN), "ok")
    put_rules(admin, trust, FLOOD)
    assert rules_of(admin, [SLOGAN] * 5, author="mod", author_role="staff") == ["Staff"] * 5
    settled = [post(admin, SLOGAN, author="ann")["decided_by"] for _ in range(4)]
    assert settled == ["precedent"] * 3 + ["rule"]


def test_strikes_count_each_removed_comment_once_and_follow_undo_and_time(admin):
    put_rules(admin, STRIKES)
    for text in ORDINARY[:2]:  # two texts of one comment
        judge(admin, post(admin, text, author="ann", id=1), "toxic")
    assert post(admin, KIND[0], author="ann")["rule"] is None
    second = post(admin, ORDINARY[20], author="ann", id=2)
    judge(admin, second, "toxic", "/feedback")
    assert post(admin, KIND[1], author="ann")["rule"] == "Out"
    with clock_ahead(8 * 86400):
        assert post(admin, KIND[2], author="ann")["rule"] is None
    judge(admin, second, "ok")
    assert post(admin, KIND[3], author="ann")["rule"] is None
    ok(take_back(admin, second))
    assert post(admin, KIND[4], author="ann")["rule"] == "Out"


def test_counting_costs_no_statement_where_no_rule_asks(admin):
    put_rules(admin, {"name": "Words", "when": {"words": ["zorblax"]}, "then": "review"})
    statements = []
    engine = admin.replica.database.engine
    sa.event.listen(engine, "before_cursor_execute", lambda *a: statements.append(a[2]))
    post(admin, SLOGAN, author="ann", id=1)
    assert any("INSERT INTO decisions" in each for each in statements)
    assert not [s for s in statements if "INTO recent_texts" in s or "posted_at IS NULL" in s]


def test_a_trial_counts_as_the_rules_would_have(admin):
    made = [post(admin, text, author="ann") for text in ORDINARY[::10][:5]]
    copies = [post(admin, SLOGAN, author=n) for n in range(4)]
    for each in copies[:2]:
        judge(admin, post(admin, f"{KIND[0]} {each['decision_id']}", author="eve"), "toxic")
    out = post(admin, KIND[1], author="eve")
    trial = ok(admin.post("/rules/try", json={"rules": [FLOOD, COPIES, STRIKES]}))["rules"]
    expected = [{each["decision_id"] for each in some} for some in (made[3:], copies[2:], [out])]
    assert [set(rule["decision_ids"]) for rule in trial] == expected


def test_brief_posts_earn_no_trust(admin):
    links = {"name": "New", "when": {"has": ["link"], "approved_under": 3}, "then": "review"}
    put_rules(admin, links)
    link = {"text": "The manual is at https://docs.python.org/3/", "author": "ann"}
    brief = [{"text": text, "author": "ann"} for text in ("Nice", "Great post!", "Thanks")]
    assert batch(admin, [*brief, link])[-1]["rule"] == "New"
    assert post(admin, **link)["rule"] == "New"
    rules_of(admin, KIND[:3], author="ann")
    assert post(admin, **link)["rule"] is None


@pytest.mark.parametrize(
    ("when", "text", "holds"),
    [
        ({"mentions_over": 2}, "@a @b @c look", True),
        ({"mentions_over": 2}, "@a @A @a. @b mail me at c@d.org", False),
        ({"mentions_over": 2}, "Write `@a @b @c; x = f(1)` there", False),
        ({"mentions_over": 1}, "npm i @types/node @babel/core @vue/cli", False),
        ({"has": ["masked_link"]}, "[youtube.com/watch](https://youtu.be/x)", False),
        ({"mentions_over": 50}, "@everyone look", True),
        ({"mentions_over": 50}, "<@&1234> look", True),
        ({"languages": ["DE", "pt-BR"]}, "Das ist wirklich eine sehr schöne Anleitung.", True),
        ({"languages": ["de"]}, "That is a very fine guide indeed.", False),
        ({"not_languages": ["en"]}, "Это очень хорошая инструкция.", True),
        ({"not_languages": ["en"]}, "That is a very fine guide indeed.", False),
        ({"not_languages": ["en"]}, "+1", False),
    ],
)
def test_mentions_and_languages(when, text, holds):
    listed = RuleList.model_validate({"rules": [{"name": "r", "when": when, "then": "review"}]})
    book = Rulebook(listed.rules, lambda: lexicon_of("english"))
    assert bool(book.apply(Comment(text, "forum"), 0, 0, None).rule) == holds


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"when": {"not_languages": ["english"]}}, "ISO code"),
        ({"when": {"posts_over": {"count": 3}}}, "seconds"),
        ({"when": {"copies_over": {"count": 2, "seconds": 10**6}}}, "86400"),
        ({"when": {"parts": ["title"]}}, "without the words"),
        ({"when": FLOOD["when"] | {"words": ["x"]}, "then": "ignore"}, "counts"),
        ({"until": "tomorrow"}, "is not a time"),
    ],
)
def test_a_rule_that_could_not_work_is_refused_with_its_cause(http, rule, cause):
    answer = http.put("/rules", json={"rules": [FLOOD | rule]})
    assert (answer.status_code, cause in answer.text) == (422, True)


def test_a_timed_rule_ends_by_itself_and_stays_listed(admin):
    rule = {"name": "Spoilers", "when": {"words": ["fence"]}, "then": "review"}
    put_rules(admin, rule | {"until": soon(hours=1)})
    assert post(admin, SLOGAN)["rule"] == "Spoilers"
    with clock_ahead(3601):
        assert post(admin, SLOGAN)["rule"] is None
        housekeeping.sweep(admin.replica.database)
    assert len(ok(admin.get("/rules"))["rules"]) == 1


def test_a_mute_ends_by_itself_and_takes_an_erased_name_with_it(admin):
    put_rules(admin, {"name": "Staff", "when": {"roles": ["staff"]}, "then": "publish"})
    ok(admin.post("/rules/bans", json={"author": "Quill", "until": soon(days=7)}))
    ok(admin.post("/rules/bans", json={"author": "Quill", "until": soon(hours=1)}))
    muted = post(admin, KIND[0], author="Quill", author_role="staff")
    assert (muted["action"], muted["rule"][:11]) == ("withhold", "Muted until")
    ok(admin.post("/erasures", json={"author": "Quill"}))
    with clock_ahead(3601):
        housekeeping.sweep(admin.replica.database)
        assert "Quill" not in str(every_row(admin.replica.database))
        assert post(admin, KIND[0], author="Quill")["action"] == "publish"
    assert [rule["name"] for rule in ok(admin.get("/rules"))["rules"]] == ["Staff"]
    past = admin.post("/rules/bans", json={"author": "x", "until": soon(hours=-1)})
    assert (past.status_code, "past" in past.text) == (422, True)


def test_a_mute_does_not_shorten_a_ban_and_lifting_ends_both(admin):
    for body in ({"author": "ann"}, {"author": "bob"}, {"author": "ann", "hours": 1}):
        ok(admin.post("/rules/bans", json=body))
    with clock_ahead(3700):
        assert post(admin, KIND[0], author="ann")["rule"] == "Banned authors"
    ok(admin.post("/rules/bans/lift", json={"author": "ann", "only_mutes": True}))
    assert rules_of(admin, KIND[:1], author="ann") == ["Banned authors"]
    for _ in range(2):
        ok(admin.post("/rules/bans/lift", json={"author": "ann"}))
    assert rules_of(admin, KIND[:1], author="ann") == [None]
    assert rules_of(admin, KIND[:1], author="bob") == ["Banned authors"]


def test_a_ban_holds_in_any_letter_case_only_where_names_do():
    ban = {"name": "Ban", "when": {"authors": ["Troll", "Eve@Mail.example"]}, "then": "withhold"}
    book = Rulebook(RuleList.model_validate({"rules": [ban]}).rules, None)

    def is_banned(author, **more):
        return bool(book.apply(Comment("hi", "forum", author=author, **more), 0, 0, None).rule)

    assert is_banned("tROLL", folds_case=True)
    assert is_banned("eve@mail.example")
    assert not is_banned("troll")


def test_a_muted_authors_edit_waits_for_a_moderator(admin):
    post(admin, KIND[0], author="ann", id=1)
    ok(admin.post("/rules/bans", json={"author": "ann", "hours": 1}))
    assert [post(admin, KIND[1], author="ann", id=id)["review"] for id in (1, 2)] == [True, False]


def test_a_lockdown_does_not_soften_a_rule(admin):
    put_rules(admin, {"name": "Word", "when": {"words": ["zorblax"]}, "then": "withhold"})
    ok(admin.post("/rules/lockdown", json={}))
    assert post(admin, "you zorblax", author="new")["rule"] == "Word"


def test_a_lockdown_holds_newcomers_for_an_hour(admin):
    rules_of(admin, KIND[:3], author="regular")
    for _ in range(2):
        assert len(ok(admin.post("/rules/lockdown", json={}))["rules"]) == 1
    assert post(admin, KIND[3], author="new")["review"]
    assert not post(admin, KIND[3], author="regular")["review"]
    assert not post(admin, KIND[3], author="mod", author_role="staff")["review"]
    ok(admin.post("/rules/lockdown", json={"minutes": 0.01}))
    time.sleep(0.7)
    assert not post(admin, KIND[4], author="new")["review"]
    eventually(lambda: ok(admin.get("/rules"))["rules"] == [])


def test_every_starter_is_added_once_and_an_exception_goes_first(http):
    asked = {"json": {"starters": list(starters.STARTERS)[::-1]}, "params": {"community": "new"}}
    first, again = (ok(http.post("/rules/starters", **asked)) for _ in range(2))
    assert first == again
    names = [rule["name"] for rule in first["rules"]]
    assert names.index("Swearing is allowed") < names.index("No swearing")
    assert http.post("/rules/starters", json={"starters": ["Nope"]}).status_code == 422


def test_comments_that_come_late_are_no_flood_and_no_raid(admin):
    put_rules(admin, FLOOD, COPIES)
    late = [{"text": SLOGAN, "author": "ann", "posted_at": soon(hours=-n)} for n in range(1, 9)]
    assert [each["rule"] for each in batch(admin, late)] == [None] * 8
    assert surge_watch.look(admin.replica.database, "default", time.time()) == {}
    found = rules_of(admin, [SLOGAN] * 3, author="ann", posted_at=soon(seconds=-1))
    assert found == [None, None, "Copy"]
