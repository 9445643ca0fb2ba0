"""Tactful behind the real PgBouncer, in transaction mode."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import sqlalchemy as sa

from tactful.errors import TactfulError, Unavailable
from tactful.settings import Settings
from tactful.store import backups
from tactful.store.db import engines, postgresql, watchdog
from tactful.store.db.database import Database
from tactful.store.queries import communities
from tactful_service.cli.doctor import Doctor
from tests.conftest import serving
from tests.faults.deployments import paused
from tests.servers import PgBouncer
from tests.support import KIND, decide, eventually, every_row, ok, settled, teach

POOL_SIZE = 3
LIMITS = "SELECT current_setting('idle_in_transaction_session_timeout'), "
LIMITS += "current_setting('lock_timeout')"


@pytest.fixture
def pooler(postgres):
    with contextlib.closing(PgBouncer(postgres, POOL_SIZE)) as server:
        yield server


@pytest.fixture
def pooled(pooler, postgres_url):
    return Settings(database_url=pooler.url(postgres_url.rpartition("/")[2]))


def test_it_migrates_serves_learns_backs_up_and_restores(
    policy, postgres, pooler, pooled, tmp_path, monkeypatch
):
    monkeypatch.setattr(postgresql, "WATCH_S", 0.7)
    url = pooled.database_url.get_secret_value()
    with serving(policy, database_url=url) as http, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: decide(http, [f"{KIND[0]} {n}"]), range(40)))
        teach(http)
        assert settled(http)["feedback_seen"] == 16
        assert len(ok(http.get("/decisions", params={"q": "garden"}))["decisions"]) == 1
        backups.back_up(pooled, tmp_path / "file")
        with pytest.raises(TactfulError, match="in use"):
            backups.restore(pooled, tmp_path / "file", replace=False)
    assert {found.state for found in Doctor(pooled).examine() if found.check == "database"} == {
        "ok"
    }

    # The pooler keeps the connections of a process that has ended, which must not count as use.
    postgres.execute(f"CREATE DATABASE {(name := f'restored_{pooler.port}')}")
    target = Settings(database_url=pooler.url(name))
    with contextlib.closing(Database(target)) as ended, ended.read() as a, ended.read() as b:
        assert len({each.scalar(sa.func.pg_backend_pid().select()) for each in (a, b)}) == 2
    backups.restore(target, tmp_path / "file", replace=False)
    assert every_row(Database(target))["decisions"] == every_row(Database(pooled))["decisions"]


def test_every_transaction_has_the_limits_and_leaves_nothing_behind(pooled):
    database = Database(pooled)
    for _ in range(10):  # psycopg would prepare a statement at its sixth use
        with database.write() as a, database.write() as b:
            assert [tuple(each.exec_driver_sql(LIMITS).one()) for each in (a, b)] == [
                ("5s", "10s")
            ] * 2
    with contextlib.ExitStack() as stack:
        for _ in range(POOL_SIZE):
            other = stack.enter_context(psycopg.connect(pooled.database_url.get_secret_value()))
            assert other.execute(LIMITS).fetchone() == ("0", "0")
            assert other.execute("SELECT * FROM pg_prepared_statements").fetchall() == []


def test_a_direct_connection_still_prepares_statements(postgres_url):
    with Database(Settings(database_url=postgres_url)).read() as connection:
        for _ in range(10):
            assert tuple(connection.exec_driver_sql(LIMITS).one()) == ("5s", "10s")
        assert connection.exec_driver_sql("SELECT * FROM pg_prepared_statements").all()


def test_times_come_back_exactly_from_a_server_that_would_round(postgres, postgres_url, pooled):
    name = postgres_url.rpartition("/")[2]
    postgres.execute(f"ALTER DATABASE {name} SET extra_float_digits = 0")  # as before version 12
    query = sa.text("SELECT CAST('1767016384.1234567' AS float8)")
    for settings in (pooled, Settings(database_url=postgres_url)):
        with Database(settings, migrate=False).read() as connection:
            assert connection.scalar(query) == 1767016384.1234567


def test_a_process_that_freezes_loses_its_lock(pooled, monkeypatch):
    database = Database(pooled)
    with database.write() as connection:
        communities.create(connection, "forum")
    monkeypatch.setattr(engines, "FROZEN_S", 1)
    with pytest.raises(Unavailable), Database(pooled).write() as frozen:
        communities.lock(frozen, "forum")
        with database.write() as connection:
            communities.set_controls(connection, "forum", {"exploring": False})
    with database.read() as connection:
        assert not communities.get(connection, "forum").controls.exploring


@pytest.fixture
def quick_watchdog(monkeypatch):
    monkeypatch.setattr(watchdog, "SUSPECT_S", 0.2)
    monkeypatch.setattr(watchdog, "PROBE_S", 0.5)


def test_a_frozen_server_is_noticed_though_the_pooler_answers(postgres, pooled, request):
    database = Database(pooled)
    request.getfixturevalue("quick_watchdog")
    with paused([postgres.pid]), pytest.raises(Unavailable, match="does not answer"):
        database.ping()

    def answers():
        with contextlib.suppress(Unavailable):
            return database.secret("name")

    eventually(answers)


def test_a_full_pool_does_not_end_a_patient_transaction(pooled, request):
    database = Database(pooled)
    with contextlib.ExitStack() as stack:
        holders = [stack.enter_context(database.read()) for _ in range(POOL_SIZE)]
        for connection in holders:
            engines.disable_timeouts(connection)
        request.getfixturevalue("quick_watchdog")
        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(database.ping)
            slept = holders[0].scalar(sa.text("SELECT 1 FROM pg_sleep(1.5)"))
            assert (slept, type(waiting.exception())) == (1, Unavailable)
