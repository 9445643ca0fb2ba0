"""A site is told nothing about a text that it has replaced, and all the rest on request."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.releases import RELEASES
from tests.support import (
    KIND,
    RUDE,
    case,
    control,
    feed,
    judge,
    new_key,
    ok,
    post,
    queued,
    take_back,
)


def superseded(http, *made):
    return [case(http, each)["decision"]["superseded"] for each in made]


def unsent(http):
    found = ok(http.get("/reversals/unsent"))
    assert found["count"] == len(found["decisions"])
    return sorted((each["id"], each["told"], each["stands"]) for each in found["decisions"])


def test_a_superseded_text_is_marked_leaves_the_queue_and_makes_no_reversal(admin):
    control(admin, audit_share=1)
    old, new = (post(admin, text, id=7) for text in RUDE[:2])
    elsewhere = post(admin, RUDE[2], id=7, community="games")
    assert superseded(admin, old, new, elsewhere) == [True, False, False]
    assert queued(admin) == [new["decision_id"]]
    judge(admin, new, "toxic")
    assert ok(admin.get("/stats"))["total"]["clean_withheld"]["audits"] == 1
    judge(admin, old, "ok")
    ok(take_back(admin, old))
    judge(admin, old, "ok")
    ok(admin.post("/reports", json={"decision_id": old["decision_id"]}))
    assert (feed(admin), unsent(admin), queued(admin)) == ([], [], [])


def test_a_reversal_that_the_site_has_not_fetched_ends_with_its_text(admin):
    old = post(admin, RUDE[0], id=7)
    judge(admin, old, "ok")
    assert feed(admin) == [("7", "publish")]
    new = post(admin, RUDE[1], id=7)
    judge(admin, old, "toxic")
    assert feed(admin) == []

    assert post(admin, RUDE[0], id=7)["action"] == "withhold"  # The author edits it back.
    assert (superseded(admin, old, new), feed(admin)) == ([False, True], [])
    judge(admin, old, "ok")
    assert feed(admin) == [("7", "publish")]


def test_one_text_is_current_after_edits_in_a_batch_or_on_two_replicas(serve, database_url):
    replicas = [serve(database_url=database_url) for _ in range(2)]
    batch = {"comments": [{"text": text, "id": "a"} for text in (*KIND[:3], KIND[1])]}
    made = ok(replicas[0].post("/decide/batch", json=batch))["decisions"]
    assert superseded(replicas[0], *made) == [True, False, True, False]
    with ThreadPoolExecutor(2) as pool:
        for id in range(15):
            calls = [pool.submit(post, replicas[n], KIND[n], id=id) for n in range(2)]
            assert sum(superseded(replicas[0], *(call.result() for call in calls))) == 1


def test_edits_that_an_earlier_release_stored_are_marked(serve, tmp_path):
    shutil.copy(RELEASES[0] / "store.db", tmp_path / "tactful.db")
    with closing(sqlite3.connect(tmp_path / "tactful.db")) as old, old:
        games = "SELECT id FROM decisions WHERE community = 'games' ORDER BY created_at"
        made = [{"decision_id": id} for (id,) in old.execute(games)][:3]
        edit = "UPDATE decisions SET external_id = 'x', text_hash = CAST(id AS BLOB) WHERE id = ?"
        old.executemany(edit, [[each["decision_id"]] for each in made])
    http = serve(admin_key="sesame")
    http.headers["Authorization"] = "Bearer sesame"
    assert superseded(http, *made) == [True, True, False]


def test_what_a_quiet_retraction_changed_is_shown_and_can_be_sent_later(admin):
    id, rogue = new_key(admin, "moderate")
    for n in range(3):
        judge(admin, post(admin, KIND[n], id=n), "toxic", headers=rogue)
    for tell in ("/retractions", {"key": id, "tell_site": True}), ("/reversals/unsent", None):
        feed(admin)
        assert unsent(admin) == []
        ok(admin.post("/retractions", json={"key": id, "tell_site": False}))
        assert unsent(admin) == [(n, "withhold", "publish") for n in "012"]
        before = len(feed(admin))
        for _ in range(2):
            ok(admin.post(tell[0], json=tell[1]))
        assert (sorted(feed(admin)[before:]), unsent(admin)) == (
            [(n, "publish") for n in "012"],
            [],
        )
        for n in range(3):
            judge(admin, post(admin, KIND[n], id=n), "toxic", headers=rogue)

    feed(admin)
    ok(admin.post("/retractions", json={"key": id, "tell_site": False}))
    assert post(admin, KIND[0], id=0)["action"] == "publish"  # An answer tells the site too.
    assert [each[0] for each in unsent(admin)] == ["1", "2"]
