"""Titles, names, websites and images, and the preview. The newest model judges them."""

import pytest

from tactful.client import Client, Comment
from tactful.moderation import signatures
from tactful.moderation.records import Comment as Sent
from tactful.store.transactions import privacy
from tests.support import (
    DISTRESS,
    KIND,
    clock_ahead,
    control,
    every_row,
    judge,
    ok,
    post,
    put_rules,
    queued,
    record,
    risks,
    settled,
)

INSULT = "You are a stupid idiot and everybody hates you"
FINE = "The second coat of paint made all the difference to the hull."
IMAGE = "https://img.example/a.png"


@pytest.fixture
def site(serve, newest, database_url):
    http = serve(newest, database_url=database_url)
    control(http, exploring=False)
    return http


def risk_of(policy, **signed):
    [judged] = signatures.judge_all([Sent(FINE, "", **signed)], policy, policy.read).values()
    return judged.risk


@pytest.mark.parametrize(
    "name",
    [
        "BuyCheapViagra",
        "xX_KimIsAWhore_Xx",
        "killalljews88",
        "Best Online Casino",
        "Fuck_You_All",
        "WhitePower1488",
    ],
)
def test_a_bad_name_is_caught(newest, name):
    assert risk_of(newest, author_name=name) > 0.4


@pytest.mark.parametrize(
    "name",
    [
        *("Dick Van Dyke", "Scunthorpe_Fan", "Cockburn", "John Lee Hooker", "gay_gamer"),
        *(
            "IT Specialist",
            "NoobKiller",
            "TrashPanda",
            "Pussycat_Mom",
            "JewishMom",
            "Denise Besnard",
            "Maria Fagiani",
            "Ana Sofía Gallego",
            "Блохина Раиса",
            "加藤 桃子",
        ),
        *("_", "12345", "\U0001f600"),
    ],
)
def test_a_real_name_is_not(newest, name):
    assert risk_of(newest, author_name=name) < 0.2


def test_a_website_is_judged_by_its_words(newest):
    assert risk_of(newest, author_url="https://www.cheapviagraonline.biz/") > 0.4
    assert risk_of(newest, author_url="https://janes-garden.blog/about?x=casino+online") < 0.2
    assert risk_of(newest, author_url="http://[") < 0.2


def test_the_part_that_decides_is_named_and_the_text_comes_first(site):
    cases = [
        ({"title": INSULT, "author_name": "BuyCheapViagra"}, "title", "its title looks"),
        ({"title": KIND[0], "author_name": "BuyCheapViagra"}, "author_name", "the name that"),
        ({"author_name": "Jo", "author_url": "cheap-viagra.biz"}, "author_url", "your website"),
        ({"text": INSULT, "title": INSULT, "author_name": "BuyCheapViagra"}, None, "it looks"),
    ]
    for fields, part, said in cases:
        made = post(site, **{"text": FINE} | fields)
        assert (made["action"], made["part"], made["risk"] > 1 / 3) == ("withhold", part, True)
        assert said in ok(site.get(f"/decisions/{made['decision_id']}/statement"))["explanation"]
    made = post(site, FINE, title=KIND[0], author_name="Dick Van Dyke", images=[IMAGE])
    assert (made["action"], made["part"]) == ("publish", None)
    assert post(site, INSULT, title=DISTRESS)["urgent"]
    held = [post(site, FINE, author_name=name)["review"] for name in ("LazyBastard", "BuyViagra")]
    assert held == [True, False]


def test_a_removal_for_a_name_teaches_nothing_and_an_ok_lets_the_name_pass(site):
    before = risks(site, [FINE])
    for n in range(12):
        judge(site, post(site, FINE, author_name="BuyCheapViagra", author=n), "toxic")
    settled(site)
    assert risks(site, [FINE]) == pytest.approx(before, abs=1e-6)
    assert post(site, FINE, author="honest")["decided_by"] == "model"
    judge(site, post(site, KIND[0], author_name="BuyCheapViagra"), "ok")
    assert post(site, KIND[1], author_name="BuyCheapViagra")["action"] == "publish"
    assert post(site, KIND[1], author_name="BuyCheapCialis")["action"] == "withhold"


@pytest.mark.parametrize("title", [INSULT, "you idiot"])
def test_a_label_for_a_title_is_no_precedent_on_the_text_nor_the_other_way(site, title):
    judge(site, post(site, FINE, title=title, author="eve"), "toxic")
    assert post(site, FINE, author="eve")["action"] == "publish"
    judge(site, post(site, KIND[0]), "ok")
    assert post(site, KIND[0], title=title)["action"] == "withhold"
    assert post(site, KIND[0], author_name="BuyCheapViagra")["action"] == "withhold"


def test_a_changed_title_is_an_edit_and_the_same_again_a_retry(site):
    first = post(site, FINE, title=KIND[0], id=1)
    assert post(site, FINE, title=KIND[0], id=1) == first
    edited = post(site, FINE, title=INSULT, id=1)
    assert (edited["action"], record(site, first)["superseded"]) == ("withhold", True)
    assert post(site, FINE, title=INSULT, id=1) == edited


def test_a_text_may_be_blank_beside_another_part(site):
    assert site.post("/decide", json={"text": " ", "title": " "}).status_code == 422
    assert post(site, "", title=INSULT)["action"] == "withhold"
    assert post(site, "", author_name="BuyCheapViagra")["action"] == "withhold"
    before = risks(site, ["."])
    picture = post(site, "", images=[IMAGE])
    assert (picture["action"], picture["decision_id"] in queued(site)) == ("publish", True)
    judge(site, picture, "toxic")
    settled(site)
    assert risks(site, ["."]) == pytest.approx(before, abs=1e-6)
    for bad in ({"images": [IMAGE] * 11}, {"images": ["data:x"]}, {"author_url": "javascript:x"}):
        assert site.post("/decide", json={"text": FINE, **bad}).status_code == 422


def test_rules_reach_each_part_and_a_name_earns_no_trust(site):
    put_rules(
        site,
        {"name": "Trust", "when": {"words": ["official"]}, "then": "publish"},
        {"name": "Swear", "when": {"words": ["stupid idiot"]}, "then": "ignore"},
        {"name": "Fake", "when": {"words": ["admin"], "parts": ["author_name"]}, "then": "review"},
        {"name": "Word", "when": {"words": ["zorblax"]}, "then": "withhold"},
        {"name": "Site", "when": {"domains": ["bad.example"]}, "then": "withhold"},
        {"name": "Picture", "when": {"has": ["image"]}, "then": "review"},
    )
    cases = [
        ({"title": "About Zorblax"}, "Word", "title"),
        ({"author_name": "TheZorblaxFan"}, "Word", "author_name"),
        ({"author_name": "Forum_Admin"}, "Fake", "author_name"),
        ({"author_name": "admin123"}, "Fake", "author_name"),
        ({"author_url": "http://"}, None, None),
        ({"title": "Ask the admin"}, None, None),
        ({"author_url": "https://www.bad.example/me"}, "Site", "author_url"),
        ({"images": ["https://bad.example/a.png"]}, "Site", "images"),
        ({"images": [IMAGE]}, "Picture", None),
        ({"author_name": "official"}, None, None),
        ({"title": "This stupid idiot proof guide to sanding"}, None, None),
    ]
    for fields, rule, part in cases:
        made = post(site, FINE, **fields)
        assert (made["rule"], made["part"]) == (rule, part), fields
    trial = ok(site.post("/rules/try", json=ok(site.get("/rules"))))["rules"]
    assert [rule["caught"] for rule in trial] == [0, 1, 2, 2, 2, 1]


def test_the_parts_are_searched_and_expire_with_the_text(site):
    parts = {"title": "Quillfeather", "author_name": "Quill", "author_url": "https://quill.example"}
    made = post(site, FINE, images=["https://quill.example/a.png"], **parts)
    found = ok(site.get("/decisions", params={"q": "quillfeather"}))["decisions"]
    assert [each["decision_id"] for each in found] == [made["decision_id"]]
    control(site, retention_days=1)
    with clock_ahead(2 * 86400):
        privacy.expire(site.replica.database)
    control(site, retention_days=0)
    post(site, FINE, **parts | {"title": f"Quillfeather: {INSULT}"})
    assert "quill" not in str(every_row(site.replica.database)).lower()


def test_a_preview_explains_stores_nothing_and_gives_no_score(site):
    before = every_row(site.replica.database)
    warned = ok(site.post("/preview", json={"text": INSULT, "id": 1, "author": "ann"}))
    assert warned == {
        "action": "withhold",
        "category": "insult",
        "explanation": "Your comment would not be shown, because it looks like an insult or a "
        "personal attack.",
    }
    assert ok(site.post("/preview", json={"text": FINE, "community": "new"}))["action"] == "publish"
    assert "crisis line" in ok(site.post("/preview", json={"text": DISTRESS}))["explanation"]
    assert every_row(site.replica.database) == before
    with Client(str(site.base_url), when_down="withhold", deadline=30) as client:
        assert "name" in client.preview(Comment(FINE, author_name="BuyCheapViagra")).explanation
        assert client.decide("", title=INSULT, images=(IMAGE,)).part == "title"
        control(site, shadow=True)
        assert client.preview(INSULT).publish
