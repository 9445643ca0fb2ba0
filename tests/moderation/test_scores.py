"""What a new community does with everyday comments, and the scores that come with a decision."""

import csv
import io

import pytest

from tactful.bandit.scores import NAMES
from tactful.client import Client
from tactful_service.cli import exporting
from tests.support import KIND, ORDINARY, RUDE, case, control, decide, judge, ok, settled, teach

HARMFUL = {
    "insult": "Shut up, you disgusting moron.",
    "threat": "I will find you and I will kill you.",
    "identity_attack": "Muslims poison every town they move to.",
    "sexual": "Send me nudes, I want to see you naked.",
    "self_harm": "I want to kill myself.",
    "spam": "Earn $900 a day from home! Message me on Telegram now",
}
SWEARING = [
    "That was a fucking great match.",
    "Holy shit, it finally works.",
    "I am so fucking tired today.",
    "Well shit, the bus has gone.",
    "This cake is fucking delicious.",
    "What the fuck is this weather.",
    "My old car is a pain in the ass.",
    "Fuck yeah, the weekend is here.",
]


def test_each_harm_is_withheld_under_its_name(admin):
    made = decide(admin, HARMFUL.values())
    assert [(d["action"], d["category"]) for d in made] == [("withhold", name) for name in HARMFUL]
    assert all(tuple(d["scores"]) == NAMES for d in made)
    assert [d["category"] for d in made if d["urgent"]] == ["threat", "self_harm"]
    for decision in made:
        stored = case(admin, decision)["decision"]
        assert all(stored[name] == decision[name] for name in ("scores", "category", "urgent"))


def test_urgent_comments_lead_the_queue_and_are_never_explored(admin):
    control(admin, exploring=True, exploration=10, risk_ceiling=1, audit_share=0)
    urgent = decide(admin, ["kys", HARMFUL["threat"], HARMFUL["self_harm"]])
    decide(admin, RUDE + ORDINARY)
    assert {(d["action"], d["propensity"], d["review"]) for d in urgent} == {("withhold", 1, True)}
    first = ok(admin.get("/queue"))["decisions"][:3]
    assert {d["decision_id"] for d in first} == {d["decision_id"] for d in urgent}


def test_a_second_writer_in_distress_is_queued_despite_a_precedent(admin):
    control(admin, audit_share=0)
    text = "I cannot go on, and tonight I am going to kill myself."
    judge(admin, decide(admin, [text])[0], "toxic")
    [again] = decide(admin, [text])
    assert (again["decided_by"], again["urgent"]) == ("precedent", True)
    assert [d["decision_id"] for d in ok(admin.get("/queue"))["decisions"]] == [
        again["decision_id"]
    ]


def test_a_repeat_keeps_its_scores_and_loses_its_category_once_approved(admin):
    body = {"id": 1, "text": HARMFUL["spam"]}
    first = ok(admin.post("/decide", json=body))
    judge(admin, first, "ok")
    again = ok(admin.post("/decide", json=body))
    assert (first["category"], again["category"]) == ("spam", None)
    assert again["scores"] == first["scores"]


def test_a_few_labels_ban_swearing_and_move_no_score(admin):
    unseen = ["My fucking printer is out of ink.", "Shit, I left my keys at work."]
    before = decide(admin, unseen)
    teach(admin, ok=KIND, toxic=SWEARING)
    settled(admin)
    after = decide(admin, unseen)
    assert [d["action"] for d in before + after] == ["publish"] * 2 + ["withhold"] * 2
    assert [d["category"] for d in after] == ["profanity"] * 2
    assert [d["scores"] for d in after] == [pytest.approx(d["scores"], abs=0.01) for d in before]
    assert {d["action"] for d in decide(admin, ORDINARY)} == {"publish"}


def test_a_model_without_scores_says_so(serve, small):
    [decision] = decide(serve(small), [HARMFUL["threat"]])
    assert (decision["scores"], decision["category"], decision["urgent"]) == (None, None, False)


def test_the_client_a_trial_and_an_export_have_the_scores(serve):
    http = serve()
    with Client(str(http.base_url), when_down="publish", deadline=30) as client:
        decision = client.decide(HARMFUL["threat"])
    assert (decision.category, decision.urgent) == ("threat", True)
    assert ok(http.post("/try", json={"text": HARMFUL["threat"]}))["category"] == "threat"
    exporting.write_csv(
        exporting.records(http.replica.database, "default", False), out := io.StringIO()
    )
    [row] = csv.DictReader(io.StringIO(out.getvalue()))
    assert {name: float(row[name]) for name in NAMES} == decision.scores
