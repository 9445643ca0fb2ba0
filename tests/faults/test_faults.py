"""A short run of the fault suite, and the faults that it would seldom hit by chance."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tactful.settings import Settings
from tactful.store.db import engines, tables
from tactful.store.db.database import Database
from tactful.store.queries import communities
from tests.faults import schedule
from tests.faults.checker import Checker
from tests.faults.deployments import Embedded, Production
from tests.faults.failover import Failover
from tests.support import KIND, decide, eventually, settled, teach

PRODUCTION = [
    ({"workers": "kill the first of", "Redis": "flush"}, 1),
    ({"replica 1": "kill", "PostgreSQL": "corrupt snapshots in"}, 3),
    ({"replica 2": "pause", "workers": "pause the second of"}, 2),
    ({"workers": "kill", "Redis": "kill"}, 1),
    ({"PostgreSQL": "crash", "Redis": "pause"}, 1),
    ({"PostgreSQL": "pause"}, 1),
]
FAILOVER = [({"the primary": "isolate and crash"}, 0)]
EMBEDDED = [
    ({"the disk": "fill"}, 3),
    ({"the service": "kill"}, 0),
    ({"the service": "kill", "the disk": "fill"}, 1),
]


def play(deployment, folder, policy, planned, module="tactful"):
    with deployment:
        deployment.start(folder, module)
        history, rounds = schedule.run(deployment, planned, seed=0)
        schedule.settle(deployment)
        return Checker(deployment, policy, history, rounds).violations(), history


@pytest.mark.parametrize(("kind", "planned"), [(Production, PRODUCTION), (Embedded, EMBEDDED)])
def test_nothing_is_lost(tmp_path, newest, kind, planned):
    violations, history = play(kind(), tmp_path, newest, planned)
    assert violations == {}
    assert {200, 202, 503} <= {call.status for call in history}


def test_nothing_is_lost_in_a_failover(tmp_path, newest):
    violations, history = play(Failover(), tmp_path, newest, FAILOVER)
    assert violations == {}
    assert {200, 202, 503} <= {call.status for call in history}


def test_the_checker_finds_planted_bugs(tmp_path, newest):
    unfound = {
        "decisions_are_recorded",
        "feedback_is_in_the_ledger_once",
        "the_highest_giver_stands",
        "the_last_text_is_current",
        "bans_hold_and_hit_nobody_else",
        "reports_are_on_the_current_text",
        "edits_of_removed_comments_are_held",
        "models_are_those_of_the_ledger",
        "stand_ins_are_unlabelled_and_count_once",
        "no_snapshot_is_torn",
        "no_replica_goes_back",
    }
    for run in range(8):  # On a busy machine, the clients of one run may never meet a bug.
        (folder := tmp_path / str(run)).mkdir()
        violations, _ = play(Embedded(), folder, newest, [({}, 20)], "tests.faults.planted")
        if not (unfound := unfound - violations.keys()):
            break
    assert not unfound


def test_sigterm_answers_what_it_has_taken(launch, tmp_path):
    service = launch("serve", TACTFUL_FEATURE_MEMORY_MB="0").ready()
    with ThreadPoolExecutor(3) as pool:
        texts = [f"{number}. {' '.join(KIND) * 2}" for number in range(32)]
        calls = [pool.submit(decide, service.http, texts) for _ in range(3)]
        eventually(lambda: "tactful_queue_depth 96.0" in service.http.get("/metrics").text)
        service.process.terminate()
    answered = {made["decision_id"] for call in calls for made in call.result()}
    assert service.process.wait(60) in (0, -signal.SIGTERM)
    with Database(Settings(data_dir=tmp_path / "data")).read() as connection:
        assert {row.id for row in connection.execute(tables.decisions.select())} == answered
    assert len(answered) == 96


def test_a_process_that_freezes_with_a_lock_holds_up_nobody(serve, postgres_url, monkeypatch):
    monkeypatch.setattr(engines, "FROZEN_S", 1)
    frozen = Database(Settings(database_url=postgres_url)).engine.connect()
    monkeypatch.undo()
    http = serve(database_url=postgres_url)
    communities.lock(frozen, "default")
    teach(http)
    assert settled(http)["feedback_seen"] == 16
    frozen.invalidate()
