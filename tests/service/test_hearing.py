"""The site counts as told only of what it has received."""

import pytest

from tactful.settings import Settings
from tactful.store import backups
from tactful.store.transactions import reversals
from tests.conftest import serving
from tests.servers import mock_server
from tests.support import (
    KIND,
    ORDINARY,
    RUDE,
    clock_ahead,
    control,
    eventually,
    feed,
    judge,
    new_key,
    ok,
    post,
    record,
    settled,
    take_back,
)


def remove(http, id, **more):
    made = post(http, ORDINARY[id], id=id, **more)
    judge(http, made, "toxic")
    return made


def unheard(http):
    return ok(http.get("/reversals/unsent"))["count"]


def warnings(http):
    return [each["kind"] for each in ok(http.get("/warnings"))["warnings"]]


def test_a_verdict_is_told_once_the_site_has_fetched_it(admin):
    made = remove(admin, 0)
    _, moderator = new_key(admin, "moderate")
    ok(admin.get("/reversals", headers=moderator))
    assert (record(admin, made)["told"], unheard(admin)) == ("publish", 1)
    assert "has not fetched" not in admin.get("/console/queue").text
    with clock_ahead(reversals.OVERDUE_S + 1):
        assert "has not fetched" in admin.get("/console/queue").text
    assert feed(admin) == [("0", "withhold")]
    assert (record(admin, made)["told"], unheard(admin)) == ("withhold", 0)


def test_the_first_webhook_gets_all_that_waited(admin):
    control(admin, learning=False)
    for id in range(51):
        remove(admin, id)
    posted = []
    with mock_server(lambda _: (204, {}, b""), posted) as url:
        ok(admin.put("/webhook", json={"url": url}))
        eventually(lambda: unheard(admin) == 0)
    assert len(posted) == 51


def test_a_dead_webhook_raises_a_warning_until_it_delivers(admin):
    status = [500]
    with mock_server(lambda _: (status[0], {}, b""), []) as url:
        ok(admin.put("/webhook", json={"url": url}))
        made = remove(admin, 0)
        eventually(lambda: warnings(admin) == ["delivery"])
        assert (
            "has not heard of 1 change: the site answered 500" in admin.get("/console/queue").text
        )
        assert (record(admin, made)["told"], unheard(admin)) == ("publish", 1)
        status[0] = 204
        eventually(lambda: unheard(admin) == 0)
    assert (warnings(admin), record(admin, made)["told"]) == ([], "withhold")


def after(http, cursor, community="default"):
    page = ok(http.get("/reversals", params={"after": cursor, "community": community}))
    assert all(each["number"] > cursor for each in page["reversals"])
    return [each["id"] for each in page["reversals"]], page["next"]


def test_a_cursor_from_before_a_deletion_skips_nothing(admin):
    for id in range(3):
        remove(admin, id, community="games")
    _, cursor = after(admin, 0, "games")
    ok(admin.delete("/communities/games"))
    remove(admin, 9, community="games")
    assert after(admin, cursor, "games")[0] == ["9"]


def test_a_cursor_from_before_a_restore_skips_nothing(policy, database_url, tmp_path):
    where = {"database_url": database_url, "data_dir": tmp_path}
    with serving(policy, **where) as http:
        remove(http, 0)
        after(http, 0)
        backups.back_up(Settings(**where), tmp_path / "backup")
        for id in 1, 2, 3:
            remove(http, id)
        _, cursor = after(http, 0)
    backups.restore(Settings(data_dir=tmp_path / "new"), tmp_path / "backup", replace=False)
    with serving(policy, data_dir=tmp_path / "new") as http:
        remove(http, 9)
        assert after(http, cursor)[0] == ["9"]


@pytest.mark.parametrize(
    ("path", "body"), [("/retractions", {"key": "admin"}), ("/rollback", {"version": 0})]
)
def test_a_retraction_or_a_rollback_tells_the_site(admin, path, body):
    judge(admin, post(admin, RUDE[0], id=1), "ok")
    settled(admin)
    ok(admin.post(path, json=body))
    assert feed(admin) == [("1", "publish"), ("1", "withhold")]


def test_shadow_mode_sends_nothing_until_it_is_asked_to(admin):
    control(admin, shadow=True, audit_share=1)
    made = [post(admin, text, id=n) for n, text in enumerate([RUDE[0], KIND[0], RUDE[1]])]
    for each, label in zip(made, ("toxic", "toxic", "ok"), strict=True):
        judge(admin, each, label)
    assert (feed(admin), unheard(admin)) == ([], 2)
    assert post(admin, RUDE[0], id=0)["action"] == "publish"
    assert ok(admin.get("/statement?id=0"))["action"] == "publish"
    control(admin, shadow=False)
    assert feed(admin) == []
    assert ok(admin.post("/reversals/unsent")) == {"decisions": 2}
    assert sorted(feed(admin)) == [("0", "withhold"), ("1", "withhold")]


def test_a_removal_in_shadow_mode_is_still_offered_after_an_edit(admin):
    control(admin, shadow=True)
    judge(admin, post(admin, KIND[0], id=1), "toxic")
    assert [post(admin, KIND[1], id=1)["action"] for _ in range(2)] == ["publish"] * 2
    control(admin, shadow=False)
    assert ok(admin.post("/reversals/unsent")) == {"decisions": 1}
    assert feed(admin) == [("1", "withhold")]


def test_a_site_that_comes_late_does_not_publish_what_was_approved_and_undone(admin):
    made = post(admin, RUDE[0], id=1)
    judge(admin, made, "ok")
    ok(take_back(admin, made))
    assert unheard(admin) == 0
    with clock_ahead(reversals.OVERTAKEN_S + 1):
        assert feed(admin) == [("1", "withhold")]


def test_a_statement_names_no_category_that_the_moderator_did_not(admin):
    judge(admin, post(admin, "Selling my old bike, message me about it", id=1), "toxic")
    assert "rules do not allow" in ok(admin.get("/statement?id=1"))["explanation"]


def test_shadow_mode_keeps_the_ground_of_what_it_would_do(admin):
    rule = {"name": "Guides", "when": {"words": ["guide"]}, "then": "review"}
    ok(admin.put("/rules", json={"rules": [rule]}))
    control(admin, shadow=True)
    shown = record(admin, post(admin, KIND[0]))
    assert (shown["ground"], shown["review"]) == ("shadow", False)
    assert "Otherwise it would be held for a moderator under" in shown["why"]
