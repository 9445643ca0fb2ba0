"""These tests change a community's controls on a live service."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tactful.bandit.controls import Controls, overrule
from tactful.bandit.policy import Choice
from tactful.store.transactions import silence
from tests.support import (
    KIND,
    RUDE,
    case,
    control,
    decide,
    eventually,
    judge,
    ok,
    risks,
    settled,
    teach,
    watch,
)

DOUBTFUL = [f"You clown, that is number {n}." for n in range(24)]


@given(st.floats(0, 1), st.sampled_from(["publish", "withhold"]), *[st.booleans()] * 3)
def test_a_propensity_is_the_chance_of_the_action_after_every_rule(
    p, best, exploring, review, shadow
):
    controls = Controls(exploring=exploring, explore_by_review=review, shadow=shadow)
    draws = [
        (chance, overrule(Choice(action, 0.5, 1, chance, action != best, None), controls).choice)
        for action, chance in [("publish", p), ("withhold", 1 - p)]
    ]
    for _, ruled in draws:
        total = sum(chance for chance, other in draws if other.action == ruled.action)
        assert ruled.propensity == pytest.approx(total)


def test_the_cost_of_a_toxic_comment_sets_the_rewards(http):
    assert control(http, "strict", audit_share=0.5)["toxic_cost"] == 2
    assert control(http, "strict", toxic_cost=99)["audit_share"] == 0.5
    assert ok(http.get("/rewards?community=strict"))["published_toxic"] == -49
    control(http, "strict", exploring=False)
    assert {d["action"] for d in decide(http, ["What a stupid plan."], "strict")} == {"withhold"}


@pytest.mark.parametrize("wrong", [{"toxic_cost": None}, {"risk_ceiling": 0}, {"shadow": "yes"}])
def test_a_wrong_control_is_named(http, wrong):
    answer = http.patch("/controls", json=wrong)
    assert (answer.status_code, next(iter(wrong)) in answer.text) == (422, True)


def test_scale_ceiling_review_and_switch(http):
    def decided(community, **changes):
        control(http, community, **{"exploration": 10, "risk_ceiling": 1} | changes)
        watch(http, community)
        # Near-copies share one draw, so other texts keep the test from resting on that one.
        return decide(http, DOUBTFUL + RUDE[:4], community)

    assert any(d["explored"] and d["action"] == "publish" for d in decided("free"))
    held = decided("bold", explore_by_review=True)
    assert [d["review"] for d in held] == [d["explored"] for d in held]
    assert {(d["action"], d["propensity"]) for d in held} == {("withhold", 1)}
    first = ok(http.get("/queue?community=bold"))["decisions"][0]
    assert first["ground"] == "review"
    judge(http, first, "toxic")  # The site waits for the verdict, whatever it is.
    assert [r["action"] for r in ok(http.get("/reversals?community=bold"))["reversals"]] == [
        "withhold"
    ]

    for name, stop in {"off": {"exploring": False}, "low": {"risk_ceiling": 0.34}}.items():
        assert not any(d["explored"] or d["review"] for d in decided(name, **stop))


def test_shadow_mode_publishes_all_and_logs_what_it_would_do(http):
    control(http, "shadow", shadow=True, exploring=False)
    made = decide(http, [KIND[0], RUDE[0]], "shadow")
    assert [(d["action"], d["propensity"]) for d in made] == [("publish", 1)] * 2
    assert [d["shadow_action"] for d in made] == ["publish", "withhold"]
    total = ok(http.get("/stats?community=shadow"))["total"]
    assert (total["decisions"], total["published"]) == (2, 1)


def test_while_learning_is_stopped_labels_wait_and_undos_do_not(serve, database_url):
    http = serve(database_url=database_url)
    first = teach(http)[0]
    settled(http)
    control(http, learning=False)
    teach(http)
    judge(http, first, "toxic")
    for _ in range(2):
        ok(http.post("/verdicts/undo", json={"decision_id": first["decision_id"]}))
    eventually(lambda: ok(http.get("/model"))["feedback_seen"] == 15)
    assert ok(http.get("/model"))["pending"] == 16
    control(http, learning=True)
    assert settled(http)["feedback_seen"] == 31


def test_silence_in_shadow_mode_does_not_approve_what_would_be_withheld(serve):
    http = serve()
    control(http, shadow=True, exploring=False, silence_hours=1e-6)
    [before] = risks(http, RUDE[:1])
    insults, [quiet] = decide(http, RUDE), decide(http, KIND[:1])
    eventually(lambda: case(http, quiet)["history"])
    assert [case(http, each)["history"] for each in insults] == [[]] * len(RUDE)
    assert settled(http)["feedback_seen"] == 1
    assert risks(http, RUDE[:1])[0] > before - 0.05


def test_silence_is_approval_only_after_opting_in_and_without_a_report(serve, database_url):
    http = serve(database_url=database_url)
    control(http, exploring=False)
    [earlier] = decide(http, KIND[:1])
    assert silence.approve(http.replica.database) == 0
    control(http, silence_hours=1)
    quiet, reported, labelled, withheld = decide(http, [*KIND[:3], RUDE[0]])
    ok(http.post("/reports", json={"decision_id": reported["decision_id"]}))
    judge(http, labelled, "toxic")
    assert silence.approve(http.replica.database) == 0
    time.sleep(0.01)
    control(http, silence_hours=1e-6)
    eventually(lambda: case(http, quiet)["history"])
    kinds = [
        [row["kind"] for row in case(http, each)["history"]]
        for each in (earlier, quiet, reported, labelled, withheld)
    ]
    assert kinds == [[], ["silence"], [], ["label"], []]
    assert judge(http, quiet, "toxic") == "replaced"
