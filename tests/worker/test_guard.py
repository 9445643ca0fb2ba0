"""A withheld share that learning has moved sharply, or that is most comments, is made known."""

import pytest

from tactful import policies
from tactful.settings import Settings
from tactful_service.cli.doctor import Doctor
from tests.support import (
    ORDINARY,
    RUDE,
    SPAM,
    control,
    decide,
    eventually,
    guard_alerts,
    judge,
    mislabel,
    ok,
    rebuilt,
    settled,
)


@pytest.fixture
def site(serve, database_url):
    http = serve(database_url=database_url)
    control(http, exploring=False)
    return http


def test_a_sharp_rise_is_told_everywhere_with_its_labels_and_a_way_back(
    site, database_url, policy, monkeypatch, caplog
):
    judge(site, decide(site, SPAM[:1])[0], "toxic")
    sound = settled(site)["version"]
    wrong = mislabel(site)
    [alert] = guard_alerts(site, "shift")
    assert alert["withheld_before"] < 0.1 < 0.25 < alert["withheld"]
    assert (alert["rollback_to"], alert["key"]) == (sound, "local")
    assert alert["decision_ids"] and {*alert["decision_ids"]} <= {d["decision_id"] for d in wrong}
    assert f"roll back to version {sound}" in alert["message"]
    assert alert["message"] in ok(site.get("/model"))["warnings"]
    eventually(lambda: alert["message"] in caplog.messages)
    eventually(lambda: "tactful_guard_alerts 1.0" in site.get("/metrics").text)
    monkeypatch.setattr(policies, "load", lambda _: policy)
    found = Doctor(Settings(database_url=database_url)).examine()
    assert any(f.state == "warning" and alert["message"] in f.detail for f in found)

    ok(site.post("/rollback", json={"version": alert["rollback_to"]}))
    assert (rebuilt(site)["warnings"], guard_alerts(site)) == ([], [])
    assert settled(site)["feedback_seen"] == 1


def test_a_dismissed_shift_does_not_come_back_with_the_next_label(site):
    mislabel(site)
    assert guard_alerts(site, "shift")
    ok(site.delete("/alerts"))
    judge(site, decide(site, RUDE[:1])[0], "toxic")
    assert (settled(site)["warnings"], guard_alerts(site)) == ([], [])


def test_withholding_most_comments_is_told_also_where_no_label_did_it(site):
    control(site, toxic_cost=99)
    decide(site, [f"What a stupid plan, number {n}." for n in range(len(ORDINARY))])
    [alert] = eventually(lambda: guard_alerts(site))
    assert (alert["kind"], alert["withheld"], alert["rollback_to"]) == ("withholding", 1, None)
    assert "lower the cost" in alert["message"]
    control(site, toxic_cost=2)
    decide(site, ORDINARY * 2)
    eventually(lambda: guard_alerts(site) == [])


def test_a_site_that_only_removes_spam_raises_no_alert(site):
    decide(site, ORDINARY)
    for made in decide(site, SPAM):
        judge(site, made, "toxic")
    assert (settled(site)["warnings"], guard_alerts(site)) == ([], [])
