"""These tests cover one queue for many: views, leases, verdicts in bulk, and reports."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tactful.store.transactions import leases
from tests.support import (
    DISTRESS,
    KIND,
    ORDINARY,
    RUDE,
    SPAM,
    THREAT,
    case,
    clock_ahead,
    control,
    decide,
    feed,
    judge,
    label,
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


def ids(answer):
    return [each["decision_id"] for each in ok(answer)["decisions"]]


def report(http, made, **more):
    return ok(http.post("/reports", json={"decision_id": made["decision_id"], **more}))


def test_urgent_comments_lead_whatever_their_action_and_no_audit_comes_between(site):
    control(site, audit_share=1, shadow=True)
    for made in decide(site, ORDINARY[:20]):
        report(site, made)
    urgent = decide(site, [DISTRESS, THREAT] * 3)
    assert {made["action"] for made in urgent} == {"publish"}
    ok(site.post("/feedback", json={"decision_id": urgent[0]["decision_id"], "reward": 1}))
    assert set(queued(site)[:6]) == {made["decision_id"] for made in urgent}


def test_each_view_has_its_comments_and_its_count(site):
    rule = {"name": "Links", "when": {"has": ["link"]}, "then": "review"}
    ok(site.put("/rules", json={"rules": [rule]}))
    texts = [THREAT, "See https://example.org/a", KIND[0], RUDE[0], RUDE[1], KIND[1]]
    threat, link, reported, appealed, rude, kind = (post(site, text) for text in texts)
    control(site, audit_share=1)
    audit = post(site, KIND[2])
    report(site, reported)
    ok(site.post("/appeals", json={"decision_id": appealed["decision_id"]}))
    views = {
        "urgent": [threat],
        "held": [threat, link],
        "reported": [reported],
        "appealed": [appealed],
        "withheld": [threat, link, appealed, rude],
        "teaching": [rude, kind, audit],
        "audits": [audit],
    }
    for view, wanted in views.items():
        assert set(ids(site.get(f"/queue?view={view}"))) == {d["decision_id"] for d in wanted}, view
    assert ok(site.get("/queue/counts")) == {"all": 7} | {v: len(d) for v, d in views.items()}


def test_the_site_hears_the_verdict_on_an_urgent_comment_that_it_was_told_to_hold(site):
    made = post(site, THREAT, id=1)
    assert made["review"]
    judge(site, made, "toxic")
    assert feed(site) == [("1", "withhold")]


def test_moderators_who_ask_at_once_get_different_comments_until_their_leases_end(site):
    decide(site, ORDINARY[:25])
    keys = [new_key(site, "moderate")[1] for _ in range(4)]

    def lease(key, **wanted):
        return ids(site.post("/queue/leases", json={"limit": 8, **wanted}, headers=key))

    with ThreadPoolExecutor() as pool:
        shares = dict(enumerate(pool.map(lease, keys)))
    assert sorted(map(len, shares.values())) == [1, 8, 8, 8]
    assert len({id for share in shares.values() for id in share}) == 25
    n = next(n for n, share in shares.items() if len(share) == 8)
    urgent = post(site, DISTRESS)["decision_id"]
    assert lease(keys[n], keep=shares[n]) == [urgent, *shares[n]]
    assert lease(keys[n], keep=shares[n], skip=[urgent]) == shares[n]
    assert ok(site.post("/queue/leases", json={}))["with_others"] == 25
    ok(site.delete("/queue/leases", headers=keys[n]))
    assert set(lease(None, limit=50)) == {urgent, *shares[n]}
    with clock_ahead(leases.LEASE_S + 1):
        assert len(lease(keys[n], limit=50)) == 26


def test_a_batch_of_verdicts_leaves_what_a_colleague_judged_and_can_be_undone(site):
    run = [post(site, f"{SPAM[2]} now, number {n}", author="bot") for n in range(4)]
    post(site, KIND[0], author="bot")
    copies = ok(site.get(f"/decisions/{run[0]['decision_id']}/copies"))["revisions"]
    assert copies == {made["decision_id"]: 0 for made in run[1:]}
    judge(site, run[1], "ok", headers=new_key(site, "moderate")[1])
    toxic = {"label": "toxic", "revision": 0, "category": "sexual"}
    verdicts = [{"decision_id": id, **toxic} for id in [*copies, "gone"]]
    for _ in range(2):  # A retry answers the same.
        answer = ok(site.post("/verdicts/batch", json={"verdicts": verdicts}))
        assert set(answer["refused"]) == {run[1]["decision_id"], "gone"}
        assert [each["revision"] for each in answer["verdicts"]] == [1, 1]
    assert [label(site, made) for made in run] == [None, "ok", "toxic", "toxic"]
    assert case(site, run[2])["decision"]["category"] == "sexual"
    record = {"comments": 5, "withheld": 1, "removed": 2, "approved": 1, "reported": 0}
    assert ok(site.get("/authors?name=bot")) == record

    undos = [{"decision_id": made["decision_id"], "revision": 1} for made in run[2:]]
    for _ in range(2):
        undone = ok(site.post("/verdicts/undo/batch", json={"verdicts": undos}))
        assert (list(undone["revisions"].values()), undone["refused"]) == ([2, 2], {})
    assert case(site, run[2])["decision"]["category"] == "spam"
    assert [label(site, made) for made in run] == [None, "ok", None, None]


def test_three_new_reports_reopen_a_labelled_comment_until_a_moderator_answers(site):
    made = post(site, KIND[0])
    report(site, made, reporter="early")
    judge(site, made, "ok", "/feedback")
    judge(site, made, "ok")
    reasons = ["", "It says\n\nterrible things", "x" * 5000]
    for n, reason in enumerate(reasons):
        assert queued(site) == []
        report(site, made, reporter=n, reason=reason)
        report(site, made, reporter=n)
    assert ids(site.get("/queue?view=reported")) == [made["decision_id"]]
    assert case(site, made)["report_reasons"] == reasons[1:]
    judge(site, made, "ok", "/feedback")  # The site's retry is no answer.
    assert queued(site) == [made["decision_id"]]
    judge(site, made, "ok")
    report(site, made)
    assert queued(site) == []
    ok(take_back(site, made))
    assert (queued(site), label(site, made)) == ([made["decision_id"]], "ok")
