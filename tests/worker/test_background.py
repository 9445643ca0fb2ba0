"""The scheduler, the leases of jobs, and the one list of warnings."""

import logging
import threading
import time

import pytest
import sqlalchemy as sa

from tactful import policies
from tactful.process import scheduler as scheduling
from tactful.process.scheduler import Scheduler
from tactful.settings import Settings
from tactful.store import usage
from tactful.store.queries import communities
from tactful.store.queries.job_leases import JobLease, LeaseLost
from tactful_service.cli.doctor import Doctor
from tests.support import KIND, clock_ahead, decide, eventually, every_row, ok, settled, teach


def test_an_idle_service_only_looks_for_a_change(serve, monkeypatch):
    monkeypatch.setattr(scheduling, "SETTLE_S", 0)
    monkeypatch.setattr(scheduling, "IDLE_S", 3600)
    monkeypatch.setattr("tactful_service.replica.TRIM_S", 0.5)
    monkeypatch.setattr("tactful_worker.trainer.SCHEDULE_S", 0.5)
    http = serve()
    teach(http)
    settled(http)
    statements = []
    sa.event.listen(
        http.replica.database.engine, "before_cursor_execute", lambda *a: statements.append(a[2])
    )
    eventually(lambda: statements[-10:] == ["PRAGMA data_version"] * 10)
    teach(http)
    assert settled(http)["feedback_seen"] == 32


def test_the_marker_changes_with_a_commit(database):
    before = database.change_marker()
    with database.write() as connection:
        communities.create(connection, "new")
    assert database.change_marker() != before


def test_a_job_runs_again_after_a_change_a_failure_or_its_own_wait(monkeypatch):
    monkeypatch.setattr(scheduling, "SETTLE_S", 0)
    monkeypatch.setattr(scheduling, "RETRY_S", 0)
    marker, errors, ran = [0], [], threading.Semaphore(0)
    outcomes = [ValueError(), 0.01, None, None]

    def job():
        outcome = outcomes.pop(0)
        ran.release()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    scheduler = Scheduler(lambda: marker[0], errors.append)
    scheduler.every(0, "job", job, "its kind")
    scheduler.start()
    assert all(ran.acquire(timeout=20) for _ in range(3))
    assert not ran.acquire(timeout=2 * scheduling.LOOK_S)
    marker[0] = 1
    assert ran.acquire(timeout=20)
    scheduler.stop()
    assert errors == ["its kind"]


def test_one_worker_has_a_lease_until_it_ends_or_runs_out(database):
    first, second = (JobLease(database, "job", 10) for _ in range(2))
    with first:
        with pytest.raises(LeaseLost), second:
            pass
        with JobLease(database, "another job", 10), first.write():
            pass
        with clock_ahead(11), second, pytest.raises(LeaseLost), first.write():
            pass
    assert every_row(database)["job_leases"] == []


def test_a_filling_disk_shows_in_every_place(serve, policy, tmp_path, monkeypatch, caplog):
    http = serve()
    assert ok(http.get("/warnings")) == {"warnings": []}
    monkeypatch.setattr(usage, "LOW_BYTES", 0)
    monkeypatch.setattr(usage, "free_bytes", lambda _: 5.5 * len(KIND) * usage.USUAL_BYTES)
    monkeypatch.setattr(policies, "load", lambda _: policy)
    decide(http, KIND)
    [warning] = ok(http.get("/warnings"))["warnings"]
    assert (warning["kind"], "full in about 5 days" in warning["message"]) == ("disk", True)
    assert "full in about 5 days" in http.get("/console/queue").text
    assert warning["message"] in [
        each.detail for each in Doctor(Settings(data_dir=tmp_path)).examine()
    ]
    eventually(lambda: 'tactful_warnings{kind="disk"} 1.0' in http.get("/metrics").text)
    time.sleep(0.1)
    assert [r.levelno for r in caplog.records if r.message == warning["message"]] == [
        logging.WARNING
    ]
