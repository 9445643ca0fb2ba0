"""House rules in the service: what moderators see of them, and how they are undone."""

import numpy as np
import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from tactful.bandit import gists
from tactful.bandit.house.state import House
from tactful.store.db import arrays, tables, traces
from tests.house_rules import HEALTH, OTHER_SPOILERS, SPOILERS, TRAFFIC
from tests.service.browser import MARKUP, PHONE, assert_accessible, shoot
from tests.support import (
    control,
    decide,
    eventually,
    judge,
    judge_all,
    label,
    ok,
    post,
    put_rules,
    rebuilt,
    risks,
    settled,
    take_back,
)

PRIVATE = "Spoiler: my neighbour Quillfeather embezzled from Marlborough"


@pytest.fixture
def policy(newest):
    return newest


@pytest.fixture
def site(serve):
    http = serve(admin_key="sesame", rebuild_wait_s=0)
    http.headers["Authorization"] = "Bearer sesame"
    control(http, exploring=False)
    return http


def remove(http, texts):
    decide(http, TRAFFIC[:250])
    made = decide(http, texts)
    judge_all(http, made, "toxic")
    settled(http)
    return made


def is_learned(http):
    return min(risks(http, OTHER_SPOILERS)) > 1 / 3


def stored_words(http):
    """Return the hashes of the words in every trace and every snapshot."""
    with http.replica.database.read() as connection:
        packed = connection.scalars(sa.select(tables.decisions.c.trace)).all()
        weights = connection.scalars(sa.select(tables.snapshots.c.weights)).all()
    found = [gists.words(gists.within(traces.unpack(each))) for each in packed]
    for house in (House.restore(arrays.unpack_all(each)) for each in weights):
        found += [gists.words(house.cases.gists).ravel()]
        found += [gists.words(gists.within(trace)) for trace in house.traces]
        found += [house.factor.words.hashes] if house.factor else []
    return set(np.concatenate(found).tolist()) - {0}


def hashes(policy, text):
    return set(gists.words(policy.gist_reader.read(text)).tolist()) - {0}


def test_undo_and_erasure_leave_the_model_that_the_rest_would_have_made(admin, policy):
    made = remove(admin, SPOILERS)
    assert is_learned(admin)
    before = risks(admin, OTHER_SPOILERS + HEALTH)
    undone, erased = post(admin, HEALTH[0]), post(admin, PRIVATE)
    judge(admin, undone, "toxic")
    judge(admin, erased, "toxic")
    settled(admin)
    assert risks(admin, OTHER_SPOILERS + HEALTH) != pytest.approx(before, abs=1e-3)
    take_back(admin, undone)
    ok(admin.post("/erasures", json={"decision_id": erased["decision_id"]}))
    rebuilt(admin)
    assert risks(admin, OTHER_SPOILERS + HEALTH) == pytest.approx(before, abs=1e-6)
    assert stored_words(admin).isdisjoint(hashes(policy, "Quillfeather embezzled Marlborough"))
    for each in made:
        take_back(admin, each)
    eventually(lambda: max(risks(admin, OTHER_SPOILERS)) < 1 / 3)


def test_expiry_takes_every_word_but_that_of_the_rule(admin, policy):
    remove(admin, [*SPOILERS, PRIVATE, PRIVATE + "!"])
    assert hashes(policy, PRIVATE) <= stored_words(admin)
    control(admin, retention_days=0)
    eventually(lambda: stored_words(admin) == hashes(policy, "spoiler"))
    rebuilt(admin)
    assert is_learned(admin)
    judge(admin, post(admin, PRIVATE + " again"), "toxic")
    settled(admin)
    assert stored_words(admin) == hashes(policy, "spoiler")


def test_shadow_mode_learns_a_rule_and_publishes_all(site):
    control(site, shadow=True)
    remove(site, SPOILERS)
    made = post(site, OTHER_SPOILERS[0])
    assert (made["action"], made["risk"] > 1 / 3) == ("publish", True)


def test_a_renamed_rule_keeps_its_hits_and_what_their_verdicts_taught(admin):
    def ruled(text):
        return ok(admin.post("/try", json={"text": text}))["rule"]

    decide(admin, TRAFFIC[:250])
    rule = {"name": "Spoilers", "when": {"like": SPOILERS}, "then": "review"}
    put_rules(admin, rule)
    innocent = "The rear spoiler of my car has come loose"
    judge(admin, post(admin, innocent), "ok")
    eventually(lambda: not ruled(f"{innocent} again"))
    put_rules(admin, rule | {"name": "No spoilers", "when": {"like": SPOILERS[1:]}})
    assert (ruled(f"{innocent} again"), ruled(OTHER_SPOILERS[0])) == (None, "No spoilers")
    hits = {"name": "No spoilers", "hits": 1, "judged": 1, "overturned": 1}
    assert ok(admin.get("/rules/hits"))["rules"] == [hits]
    summary = ok(admin.get("/rules/versions"))["versions"][0]["summary"]
    assert summary == "renamed “Spoilers” to “No spoilers”"


def test_an_ok_on_a_rules_hit_corrects_the_model_if_that_would_withhold_it_too(admin):
    remove(admin, SPOILERS)
    put_rules(admin, {"name": "No spoilers", "when": {"like": SPOILERS}, "then": "review"})
    parts = ["rear", "front", "carbon", "painted", "cheap", "new"]
    cars = [f"The {part} spoiler of my car has come loose" for part in parts]
    [before] = risks(admin, ["I fitted a spoiler to my car"])
    judge_all(admin, decide(admin, cars), "ok")
    settled(admin)
    [after] = risks(admin, ["I fitted a spoiler to my car"])
    assert after < before - 0.1


def test_forgetting_many_removals_is_no_flood_and_withholds_no_more_before_the_rebuild(serve):
    http = serve(rebuild_wait_s=3600)
    control(http, exploring=False)
    made = remove(http, SPOILERS)
    verdicts = [{"decision_id": d["decision_id"], "label": "toxic", "teach": False} for d in made]
    ok(http.post("/verdicts/batch", json={"verdicts": verdicts}))
    assert settled(http)["pending_rebuild"]
    assert np.mean(np.array(risks(http, TRAFFIC[300:])) > 1 / 3) <= 0.03
    with http.replica.database.read() as connection:
        surprising = connection.scalars(sa.select(tables.feedback.c.surprising)).all()
    assert sum(surprising) == len(SPOILERS)


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_a_card_leads_to_the_removals_which_can_be_named_as_a_rule(site, visit, device):
    remove(site, [*SPOILERS, f"Spoiler: {MARKUP}", *HEALTH])
    page, size = visit("rules", **device), "phone" if device else "desktop"
    groups = page.locator("#learned a")
    expect(groups).to_contain_text(["13 removed comments", "removed comments"])
    shoot(page, f"{size}-rules-learned")
    page.goto(f"decision?id={post(site, OTHER_SPOILERS[0])['decision_id']}")
    page.get_by_role("link", name="13 comments that your moderators removed").click()
    expect(page.locator("article")).to_have_count(13)
    expect(page.locator("article", has_text=MARKUP)).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert_accessible(page)
    shoot(page, f"{size}-alike")
    page.get_by_role("button", name="Name them as a rule").click()
    page.get_by_role("textbox", name="Name A statement").fill("No spoilers")
    with page.expect_navigation():
        page.get_by_role("button", name="Save", exact=True).click()
    expect(groups).to_have_count(1)
    assert post(site, OTHER_SPOILERS[1])["rule"] == "No spoilers"


def test_forgotten_removals_stay_removed_and_undo_brings_their_rule_back(site, visit):
    made = remove(site, SPOILERS)
    page = visit("rules")
    page.get_by_role("link", name="12 removed comments").click()
    page.get_by_role("button", name="Forget them").dblclick()
    expect(page.get_by_text("Forgot 12 comments.")).to_be_visible()
    eventually(lambda: max(risks(site, OTHER_SPOILERS)) < 1 / 3)
    assert {label(site, each) for each in made} == {"toxic"}
    page.get_by_role("button", name="Undo").click()
    eventually(lambda: is_learned(site))
