"""Undo takes back a moderator's last act, and an alert covers a whole flood."""

import pytest

from tactful.store.queries import floods
from tests.support import (
    KIND,
    ORDINARY,
    RUDE,
    control,
    decide,
    eventually,
    feed,
    judge,
    judge_all,
    label,
    new_key,
    ok,
    post,
)


@pytest.fixture(autouse=True)
def steady(admin):
    control(admin, learning=False)


def acts(http, headers=None):
    return ok(http.get("/acts", headers=headers))["acts"]


def labels(http, made):
    return [label(http, each) for each in made]


def test_acts_are_named_and_undone_in_order(admin):
    bulk, single = decide(admin, ORDINARY[:30]), post(admin, KIND[0], id="single")
    judge_all(admin, bulk[:20], "toxic", act="bulk")
    judge_all(admin, bulk[20:], "toxic", act="bulk")
    judge(admin, single, "toxic")
    last, first = acts(admin)
    assert (
        last["description"] == "toxic on \u201cThank you, this guide was really helpful\u2026\u201d"
    )
    assert (first["description"], first["count"]) == ("toxic on 30 comments", 30)
    assert admin.delete("/acts/bulk").status_code == 409
    for _ in range(2):
        ok(admin.delete(f"/acts/{last['id']}"))
    assert (label(admin, single), set(labels(admin, bulk))) == (None, {"toxic"})
    assert feed(admin)[-1] == ("single", "publish")
    ok(admin.delete("/acts/bulk"))
    assert (set(labels(admin, bulk)), acts(admin)) == ({None}, [])


def test_nobody_sees_or_undoes_a_colleagues_act(admin):
    _, colleague = new_key(admin, "moderate")
    made = post(admin, KIND[0])
    judge_all(admin, [made], "toxic", act="mine")
    assert acts(admin, colleague) == []
    ok(admin.delete("/acts/mine", headers=colleague))
    assert label(admin, made) == "toxic"


def test_after_an_undo_a_colleagues_verdict_clashes_and_ones_own_does_not(admin):
    _, colleague = new_key(admin, "moderate")
    alone, shared = decide(admin, KIND[:2])
    judge_all(admin, [alone, shared], "ok", act="first")
    ok(admin.delete("/acts/first"))
    judge(admin, shared, "ok", headers=colleague)
    for made, status in (alone, 202), (shared, 409):
        verdict = {"decision_id": made["decision_id"], "label": "toxic", "revision": 0}
        assert admin.post("/verdicts", json=verdict).status_code == status
    assert labels(admin, [alone, shared]) == ["toxic", "ok"]


def flood_alerts(http):
    return [each for each in ok(http.get("/alerts"))["alerts"] if each["kind"] == "flood"]


def test_an_alert_covers_the_whole_run_and_stays_until_all_is_retracted(admin):
    id, stolen = new_key(admin, "moderate")
    made = decide(admin, [*RUDE, *ORDINARY[:26]])
    for each in made:
        judge(admin, each, "toxic", headers=stolen)
    [alert] = eventually(lambda: [a for a in flood_alerts(admin) if a["labels"] == 34])
    assert [each["kind"] for each in ok(admin.get("/warnings"))["warnings"]] == ["label_flood"]
    later = ok(admin.get(f"/decisions/{made[8]['decision_id']}"))["history"][0]["created_at"]
    ok(admin.post("/retractions", json={"key": id, "since": later}))
    [left] = flood_alerts(admin)
    assert left["labels"] == len([each for each in labels(admin, made) if each]) >= 8
    ok(admin.post("/retractions", json={"key": id, "since": alert["since"]}))
    assert (set(labels(admin, made)), flood_alerts(admin)) == ({None}, [])


@pytest.mark.parametrize("raid", ["one author", "copies", "newcomers"])
def test_clearing_a_raid_and_undoing_that_is_no_flood(admin, raid):
    copies = [f"The council meets on day {n} to talk about the new car park." for n in range(40)]
    texts = copies if raid == "copies" else ORDINARY[:40]
    authors = {"one author": ["troll"] * 40, "copies": [None] * 40}.get(raid, range(40))
    made = [post(admin, text, author=who) for text, who in zip(texts, authors, strict=True)]
    judge_all(admin, made, "toxic", act="raid")
    assert admin.replica.read(floods.under_way) == []
    ok(admin.delete("/acts/raid"))
    assert admin.replica.read(floods.under_way) == []
