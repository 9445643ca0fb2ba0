"""A store of 0.1.0 stays on its model until an admin moves it."""

import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tactful import policies
from tactful.settings import Settings
from tests.conftest import serving
from tests.releases import RELEASES
from tests.servers import refused, tactful
from tests.support import RUDE, decide, judge, ok, rebuilt, risks, settled

RELEASE = RELEASES[0]
TOLD = json.loads((RELEASE / "told.json").read_text())
SEEN = TOLD["answers"]["/model"]["feedback_seen"]


@pytest.fixture
def store(tmp_path):
    """Copy the release's store, and return a function that changes it as 0.1.0 might have."""
    shutil.copy(RELEASE / "store.db", tmp_path / "tactful.db")

    def change(*statements):
        with closing(sqlite3.connect(tmp_path / "tactful.db")) as connection, connection:
            for statement in statements:
                connection.execute(statement)

    change("UPDATE feeds SET url = NULL")  # its receiver is long gone
    return change


def signed_in(http):
    http.headers.update(TOLD["key"])
    return http


def on_earlier(http, community="default"):
    return rebuilt(http, community)["earlier_model"]


def test_it_starts_and_rebuilds_on_its_own_model_where_the_texts_are_gone(store, serve):
    store("UPDATE decisions SET text = ''")
    http = signed_in(serve())
    assert risks(http) == pytest.approx(TOLD["risks"], abs=0.05)
    [old], [new] = decide(http, RUDE[:1]), decide(http, RUDE[:1], "founded today")
    assert old["scores"] is None
    assert new["scores"]["insult"] > 0.5
    judge(http, old, "toxic")
    settled(http)
    ok(http.post("/erasures", json={"decision_id": old["decision_id"]}))
    assert on_earlier(http)
    assert rebuilt(http)["feedback_seen"] == SEEN
    assert risks(http) == pytest.approx(TOLD["risks"], abs=0.05)

    assert ok(http.get("/model/upgrade"))["labels_without_text"] > 0
    refusal = http.post("/model/upgrade", json={})
    assert (refusal.status_code, on_earlier(http)) == (409, True)
    assert "texts are gone" in refusal.json()["detail"]
    ok(http.post("/model/upgrade", json={"accept_text_loss": True}))
    assert not on_earlier(http)


def test_a_move_fails_no_decision_keeps_the_labels_and_outlasts_a_restart(store, policy, tmp_path):
    with serving(policy, data_dir=tmp_path) as http:
        found = ok(signed_in(http).get("/model/upgrade"))
        assert min(found["toxic"], found["ok"], found["recent"]) > 0
        assert found["new"]["toxic_withheld"] > found["new"]["ok_withheld"]
        assert on_earlier(http)
        with ThreadPoolExecutor(2) as pool:  # a double click
            clicks = pool.map(lambda _: http.post("/model/upgrade", json={}).status_code, range(2))
        assert list(clicks) == [202, 202]
        while decide(http, RUDE[:1])[0]["scores"] is None:
            pass
        assert (rebuilt(http)["feedback_seen"], on_earlier(http)) == (SEEN, False)
        assert http.get("/model/upgrade").status_code == 409
        assert ok(http.get("/model?community=games"))["earlier_model"]
        moved = risks(http)
    with serving(policy, data_dir=tmp_path) as http:
        assert risks(signed_in(http)) == pytest.approx(moved, abs=0.01)


def test_a_community_without_labels_stays_too_and_can_move(store, serve):
    store(
        "DELETE FROM feedback",
        "DELETE FROM snapshots",
        "DELETE FROM versions",
        "UPDATE communities SET version = 0, feedback_seen = 0, fingerprint = NULL",
        "UPDATE communities SET tuning = NULL, next_tuning = NULL, rebuild_at = NULL",
    )
    http = signed_in(serve())
    assert on_earlier(http)
    ok(http.post("/model/upgrade", json={}))
    assert not on_earlier(http)
    assert decide(http, RUDE[:1])[0]["category"] == "insult"


def test_the_earlier_prior_can_be_chosen_again_with_no_rebuild(store, policy, tmp_path):
    store("UPDATE decisions SET text = ''")
    for each in (policy, policies.load(Settings(prior="0.1.0", device="cpu")), policy):
        with serving(each, data_dir=tmp_path) as http:
            assert (
                ok(signed_in(http).get("/model"))["version"] == TOLD["answers"]["/model"]["version"]
            )
            assert risks(http) == pytest.approx(TOLD["risks"], abs=0.05)


def test_the_command_compares_and_then_moves(store, serve, newest, tmp_path):
    def upgrade(*flags):
        return tactful("upgrade", "--data-dir", tmp_path, *flags)

    http = signed_in(serve(newest))
    shown = upgrade("--dry-run").stdout
    assert all(words in shown for words in ("default", "games", " -> ", "Nothing has changed"))
    assert on_earlier(http)
    refused(upgrade("--community", "nowhere"), "no community 'nowhere'")
    assert "Moving 1." in upgrade("--community", "default", "--yes").stdout
    assert not on_earlier(http)
    assert "Nothing to do" in upgrade("--community", "default", "--yes").stdout


def test_a_dry_run_leaves_an_earlier_releases_store_alone(store, tmp_path):
    refused(tactful("upgrade", "--data-dir", tmp_path, "--dry-run"), "still an earlier release's")
    with closing(sqlite3.connect(tmp_path / "tactful.db")) as connection:
        assert connection.execute("SELECT * FROM alembic_version").fetchall() == [("0004",)]
    refused(tactful("upgrade", "--data-dir", tmp_path, "--prior", "0.2"), "0.1.0, 0.2.0")
