"""These tests cover appeals, statements of reasons, and the transparency report."""

import csv
from datetime import UTC, datetime, timedelta

import pytest

from tactful.client import Client
from tactful.store.transactions import privacy
from tests.support import (
    DISTRESS,
    KIND,
    RUDE,
    SECRET,
    SPAM,
    case,
    clock_ahead,
    control,
    every_row,
    judge,
    new_key,
    ok,
    post,
    queued,
    take_back,
)


@pytest.fixture
def site(admin):
    control(admin, audit_share=0, learning=False)
    return admin


def appeal(http, made, **more):
    answer = http.post("/appeals", json={"decision_id": made["decision_id"], **more})
    assert answer.status_code == 202, answer.text
    return answer.json()["status"]


def heard(http):
    return [(r["action"], r["appeal"]) for r in ok(http.get("/reversals"))["reversals"]]


def explanation(http, made):
    return ok(http.get(f"/decisions/{made['decision_id']}/statement"))["explanation"]


def test_another_moderator_refuses_an_appeal_and_the_site_hears_it(site):
    (first_id, first), (_, second) = (new_key(site, "moderate") for _ in range(2))
    made = post(site, RUDE[0], id=1)
    judge(site, made, "toxic", headers=first)
    with Client(str(site.base_url), "sesame", when_down="publish", deadline=30) as client:
        assert [client.appeal(made["decision_id"], "A joke") for _ in range(2)] == ["open"] * 2
        assert case(site, made)["appeal"]["against"] == first_id
        assert ok(site.post("/queue/leases", json={}, headers=first))["decisions"] == []
        judge(site, made, "toxic", headers=first)
        judge(site, made, "toxic", "/feedback")
        assert (appeal(site, made), heard(site)) == ("open", [])

        [card] = ok(site.post("/queue/leases", json={}, headers=second))["decisions"]
        unread = {"decision_id": card["decision_id"], "label": "toxic", "appealed": False}
        assert site.post("/verdicts", json=unread, headers=second).status_code == 409
        for _ in range(2):
            judge(site, made, "toxic", headers=second)
        [reversal] = client.reversals()
    assert (reversal.id, reversal.action, reversal.appeal) == ("1", "withhold", "refused")
    assert (appeal(site, made), queued(site)) == ("refused", [])
    assert "read your appeal, and the decision stands" in explanation(site, made)

    ok(take_back(site, made, second))
    assert (appeal(site, made), queued(site)) == ("open", [made["decision_id"]])
    judge(site, made, "ok", headers=first)  # They may change their own mind.
    assert heard(site)[-1] == ("publish", "granted")


def test_a_lone_moderator_answers_an_appeal_against_themselves(site):
    made = post(site, KIND[0])
    judge(site, made, "toxic")
    appeal(site, made)
    assert len(ok(site.post("/queue/leases", json={}))["decisions"]) == 1
    judge(site, made, "toxic")
    assert heard(site) == [("withhold", None), ("withhold", "refused")]


def test_an_appeal_outlasts_its_text_and_its_message_does_not(site):
    kept, erased = post(site, RUDE[0], id=1), post(site, RUDE[1], id=2)
    for made in (kept, erased):
        appeal(site, made, message=SECRET)
    ok(site.post("/erasures", json={"id": 2}))
    control(site, retention_days=0)
    privacy.expire(site.replica.database)
    assert "Quillfeather" not in repr(every_row(site.replica.database))
    assert queued(site) == [kept["decision_id"]]
    post(site, KIND[0], id=3)
    old, _ = post(site, RUDE[2], id=3), post(site, KIND[1], id=3)
    refusals = [
        site.post("/appeals", json={"decision_id": d["decision_id"]}) for d in (old, erased)
    ]
    assert [each.status_code for each in refusals] == [202, 404]


def test_a_statement_tells_the_author_what_happened_without_figures(site):
    rule = {"name": "No bikes", "when": {"words": ["bike"]}, "then": "review"}
    ok(site.put("/rules", json={"rules": [rule]}))
    control(site, rule="Be kind")
    spam, bike, kind, sad = (post(site, t) for t in (SPAM[0], "My bike", KIND[0], DISTRESS))
    assert explanation(site, spam) == (
        "Your comment is not shown, because it looks like spam or advertising. This was decided "
        "automatically. The rule that applies is “Be kind”. If you think that this is wrong, you "
        "can appeal to a moderator."
    )
    assert "rule “No bikes”. This was decided automatically. A moderator" in explanation(site, bike)
    assert explanation(site, kind).startswith("Your comment was published.")
    assert "crisis line" in explanation(site, sad)
    verdict = {"decision_id": kind["decision_id"], "label": "toxic", "category": "spam"}
    ok(site.post("/verdicts", json=verdict))
    assert "a person found it to be spam" in explanation(site, kind)
    assert "as a comment that a person removed" in explanation(site, post(site, KIND[0]))


def test_the_transparency_report_counts_each_event_once_and_outlasts_erasure(site):
    rule = {"name": "No bikes", "when": {"words": ["bike"]}, "then": "withhold"}
    ok(site.put("/rules", json={"rules": [rule]}))
    texts = [SPAM[0], SPAM[0], RUDE[0], "My bike", *KIND[:3]]
    made = [post(site, text, id=text, author="u1") for text in texts]
    for _ in range(2):
        ok(site.post("/reports", json={"decision_id": made[4]["decision_id"], "reporter": 1}))
        appeal(site, made[2])
    with clock_ahead(600):
        verdict = {"decision_id": made[4]["decision_id"], "label": "toxic", "category": "threat"}
        ok(site.post("/verdicts", json=verdict))
        judge(site, made[2], "ok")
    judge(site, made[5], "toxic", "/feedback")
    judge(site, made[6], "toxic")
    ok(take_back(site, made[6]))
    ok(site.post("/erasures", json={"author": "u1"}))

    today = datetime.now(UTC).date()
    period = {"since": str(today - timedelta(1)), "until": str(today + timedelta(1))}
    report = ok(site.get("/transparency", params=period))
    totals = {name: value for name, value in report.items() if isinstance(value, int)}
    assert totals == {
        **{"comments": 6, "withheld_automatically": 3, "removed_by_people": 3},
        **{"restored_by_people": 1, "undone": 1, "reports": 1, "reversals": 4},
        **{"appeals": 1, "appeals_granted": 1, "appeals_refused": 0},
    }
    assert {tuple(each.values()) for each in report["restrictions"]} == {
        *[("spam", "model", True, 1), ("insult", "model", True, 1), ("other", "rule", True, 1)],
        *[("threat", "moderator", False, 1), ("other", "moderator", False, 1)],
        ("other", "site", False, 1),
    }
    times = {each["waited_as"]: each["median_s"] for each in report["handling"] if each["comments"]}
    assert times == pytest.approx({"reported": 600, "appealed": 600}, rel=0.07)
    rows = list(csv.DictReader(site.get("/transparency.csv", params=period).text.splitlines()))
    assert {r["measure"]: int(r["value"]) for r in rows if r["measure"] in totals} == totals
    assert ok(site.get("/transparency?until=2020-01-01"))["comments"] == 0
    assert site.get("/transparency?since=2020-01-02&until=2020-01-01").status_code == 422
