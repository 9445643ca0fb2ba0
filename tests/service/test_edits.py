"""Reports, appeals and removals belong to a comment, whichever text it has."""

import pytest

from tests.support import (
    KIND,
    RUDE,
    case,
    control,
    feed,
    judge,
    ok,
    outcome,
    post,
    queued,
    record,
    report,
    take_back,
)

HELD = "withhold", "moderator", True


@pytest.fixture(autouse=True)
def steady(admin):
    control(admin, audit_share=0, learning=False)


def in_view(http, view):
    return [each["decision_id"] for each in ok(http.get(f"/queue?view={view}"))["decisions"]]


def test_reports_follow_an_edit_and_each_reader_still_counts_once(admin):
    old = post(admin, "Nice try", id=1)
    for reader in range(5):
        report(admin, old, reader, reason="rude")
    new = post(admin, "Nice try.", id=1)
    assert (record(admin, new)["reports"], case(admin, new)["report_reasons"]) == (5, ["rude"] * 5)
    assert in_view(admin, "reported") == [new["decision_id"]]
    assert [report(admin, new, 0), report(admin, old, 5)] == [5, 6]
    assert post(admin, "Nice try", id=1)["decision_id"] == old["decision_id"]
    assert [record(admin, each)["reports"] for each in (old, new)] == [6, 0]


def test_an_open_appeal_follows_an_edit_and_is_answered(admin):
    post(admin, RUDE[0], id=1)
    ok(admin.post("/appeals", json={"id": 1, "message": "It is a quotation."}))
    new = post(admin, f"{RUDE[0]}.", id=1)
    assert in_view(admin, "appealed") == [new["decision_id"]]
    assert case(admin, new)["appeal"]["message"] == "It is a quotation."
    judge(admin, new, "ok")
    [told] = ok(admin.get("/reversals"))["reversals"]
    assert (told["id"], told["action"], told["appeal"]) == ("1", "publish", "granted")


@pytest.mark.parametrize("path", ["/verdicts", "/feedback"])
def test_every_edit_of_a_removed_comment_waits_for_a_person(admin, path):
    judge(admin, post(admin, "lol ok", id=1), "toxic", path)
    for text in "lol ok.", KIND[0]:
        edit = post(admin, text, id=1)
        assert outcome(edit) == HELD
        assert in_view(admin, "held") == [edit["decision_id"]]
    assert "Your edit is not shown yet" in ok(admin.get("/statement?id=1"))["explanation"]
    judge(admin, edit, "ok")
    assert feed(admin)[-1] == ("1", "publish")
    assert outcome(post(admin, KIND[1], id=1)) == ("publish", "model", False)


def test_going_back_to_an_earlier_text_is_no_way_round_a_removal_or_a_ban(admin):
    for id in 1, 2:
        post(admin, KIND[0], id=id, author=f"member{id}")
    judge(admin, post(admin, KIND[1], id=1, author="member1"), "toxic")
    post(admin, KIND[2], id=2, author="member2")
    ok(admin.post("/rules/bans", json={"author": "member2"}))
    for id in 1, 2:
        assert outcome(post(admin, KIND[0], id=id, author=f"member{id}")) == HELD


def test_an_edit_after_an_undone_removal_is_judged_afresh(admin):
    made = post(admin, KIND[0], id=1)
    judge(admin, made, "toxic")
    ok(take_back(admin, made))
    assert post(admin, KIND[1], id=1)["action"] == "publish"


def test_a_verdict_that_crosses_an_edit_is_refused_with_the_new_text(admin):
    old, new = (post(admin, text, id=1) for text in KIND[:2])
    verdict = {"decision_id": old["decision_id"], "label": "toxic", "revision": 0}
    answer = admin.post("/verdicts", json=verdict)
    assert (answer.status_code, KIND[1] in answer.json()["detail"]) == (409, True)
    batch = ok(admin.post("/verdicts/batch", json={"verdicts": [verdict]}))
    assert batch["edited"] == {old["decision_id"]: new["decision_id"]}
    assert record(admin, old)["label"] is None

    ok(admin.post("/verdicts", json=verdict | {"superseded": True}))
    assert (record(admin, old)["label"], feed(admin)) == ("toxic", [])


def test_a_removal_without_a_revision_reaches_the_site_though_it_crosses_an_edit(admin):
    old, new = (post(admin, text, id=1) for text in KIND[:2])
    judge(admin, old, "toxic")
    assert feed(admin) == [("1", "withhold")]
    assert (queued(admin), record(admin, new)["review"]) == ([new["decision_id"]], True)
    assert outcome(post(admin, KIND[1], id=1)) == HELD


def test_an_edit_is_not_another_comment_in_the_counts(admin):
    for text in RUDE[:3]:
        made = post(admin, text, id=1)
    report(admin, made, "reader")
    post(admin, RUDE[3], id=1)
    total = ok(admin.get("/stats"))["total"]
    assert (total["decisions"], total["published"]) == (1, 0)
    counts = ok(admin.get("/transparency"))
    assert (counts["comments"], counts["withheld_automatically"], counts["reports"]) == (1, 1, 1)
