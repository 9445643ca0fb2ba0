"""Communities are created, found and deleted."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from tactful.store.transactions import privacy
from tests.support import KIND, RUDE, eventually, every_row, ok, post, risks, settled, teach

NAME = "Quillfeather's games/2 #1"


def test_deleting_a_community_leaves_no_row_of_it_and_its_name_starts_afresh(admin):
    statuses = [admin.post("/communities", json={"name": NAME}).status_code for _ in range(2)]
    assert statuses == [201, 200]
    assert ok(admin.get("/communities?q=QUILL"))["communities"] == [NAME]
    there, fresh = {"community": NAME}, risks(admin)
    rule = {"name": "Bikes", "when": {"words": ["bike"]}, "then": "withhold"}
    ok(admin.put("/rules", json={"rules": [rule]}, params=there))
    ok(admin.put("/notifications", json={"addresses": None}, params=there))
    made = teach(admin, NAME, ok=RUDE, toxic=KIND)
    post(admin, KIND[0], author="u1", **there)
    for path in ("/reports", "/appeals"):
        ok(admin.post(path, json={"decision_id": made[0]["decision_id"]}))
    ok(admin.post("/queue/leases", json={}, params=there))
    kept = post(admin, KIND[0])
    settled(admin, NAME)

    path = f"/communities/{quote(NAME, safe='')}"
    assert ok(admin.delete(f"{path}?dry_run=true")) == ok(admin.delete(path)) == {"decisions": 17}
    rows = every_row(admin.replica.database)
    assert [row.id for row in rows["decisions"]] == [kept["decision_id"]]
    assert "Quillfeather" not in repr(rows)
    assert made[0]["decision_id"] not in repr(rows)
    assert admin.delete(path).status_code == 404
    assert post(admin, "A nice bike", **there)["action"] == "publish"
    assert risks(admin, community=NAME) == pytest.approx(fresh)
    ok(admin.delete("/communities/default"))
    assert ok(admin.get("/model"))["version"] == 0


def test_a_replica_that_has_not_heard_of_a_deletion_loses_no_comment(admin):
    teach(admin, "games")
    assert settled(admin, "games")["version"] > 0
    with ThreadPoolExecutor(4) as pool:
        posts = [pool.submit(post, admin, KIND[0], community=c) for c in ["games", "default"] * 30]
        privacy.erase_community(admin.replica.database, "games")
        assert all(each.result()["action"] == "publish" for each in posts)
    eventually(lambda: post(admin, KIND[0], community="games")["model_version"] == 0)
