"""What a draw may publish."""

import csv

import pytest

from tactful.moderation.exploring import WATCHED_S
from tests.support import (
    DATA,
    KIND,
    RUDE,
    clock_ahead,
    control,
    decide,
    judge,
    needs_data,
    post,
    queued,
    settled,
)

GRAVE = "threat", "identity_attack", "sexual", "self_harm"
TOPICS = ["bus timetable", "bread recipe", "school concert", "winter tyre test", "museum tour"]
INSULTS = [f"{insult} And your {topic} too." for insult in RUDE for topic in TOPICS]


@pytest.fixture
def bold(serve):
    """Its draws are so wide that they go against about half of the model's guesses."""
    http = serve(seed="fixed")
    control(http, exploration=10, risk_ceiling=1, audit_share=0)
    return http


def watch(http):
    judge(http, post(http, KIND[0]), "ok", "/feedback")
    version = settled(http)["version"]
    assert post(http, KIND[1])["model_version"] == version


def let_through(made):
    return [each for each in made if each["explored"] and each["action"] == "publish"]


def test_a_draw_goes_to_the_queue_unless_published_comments_get_feedback(bold):
    made = decide(bold, INSULTS[::5])
    held = {each["decision_id"] for each in made if each["review"] and each["explored"]}
    assert held and held <= set(queued(bold))
    assert let_through(made) == []
    watch(bold)
    assert let_through(decide(bold, [f"{text[::-1]} {text}" for text in INSULTS[1::5]]))
    with clock_ahead(WATCHED_S + 60):
        assert let_through(decide(bold, [f"{text} {text[::-2]}" for text in INSULTS[2::5]])) == []


def test_only_the_first_of_several_copies_has_a_draw(bold):
    watch(bold)
    firsts = []
    for n, text in enumerate([*RUDE, "you idiot", "u moron"]):
        first, *batch = decide(bold, [text] * 5)
        singly = [post(bold, copy, author=n) for copy in (text, text.upper(), f"<b>{text}</b>")]
        assert {(each["action"], each["propensity"]) for each in batch + singly} == {
            ("withhold", 1)
        }
        firsts.append(first)
    assert let_through(firsts)


@needs_data
def test_no_draw_publishes_what_may_be_grave(bold):
    watch(bold)
    with (DATA / "checks/hatecheck.csv").open(encoding="utf-8") as table:
        hateful = [row["text"] for row in csv.DictReader(table) if row["label"] == "1"][::10]
    made = decide(bold, hateful[:250])
    grave = [each for each in made if max(each["scores"][name] for name in GRAVE) >= 0.15]
    assert len(grave) > 100
    assert let_through(grave) == []
