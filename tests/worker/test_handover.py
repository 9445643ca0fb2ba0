"""The start and the end of a rolling upgrade. The fault suite runs one on the real 0.1.0."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from tactful.settings import Settings
from tactful.store.db import overlap, schema
from tactful.store.db.database import Database
from tactful_worker import handover
from tests.support import KIND, ORDINARY, RUDE, eventually, every_row, judge, ok, post, settled


@pytest.fixture
def earlier(postgres_url):
    """A connection that has the name of 0.1.0, to a database in that release's format."""
    database = Database(Settings(database_url=postgres_url), migrate=False)
    with database.write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "tactful.store:migrations")
        command.upgrade(config, "0004")
    database.close()
    with psycopg.connect(postgres_url, application_name=overlap.EARLIER_APPLICATION) as connection:
        yield connection


def test_a_migration_gives_way_to_a_transaction_that_it_would_deadlock_with(earlier, postgres_url):
    earlier.execute("SELECT * FROM feedback")
    with ThreadPoolExecutor(1) as pool:
        opening = pool.submit(Database, Settings(database_url=postgres_url))
        eventually(lambda: earlier.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall())
        earlier.execute("SELECT * FROM decisions")
        earlier.commit()
    with opening.result().read() as connection:
        assert schema.found(connection) == schema.CURRENT
        assert overlap.since(connection)


def test_there_is_no_overlap_if_the_old_processes_have_stopped(earlier, postgres_url):
    earlier.close()
    with Database(Settings(database_url=postgres_url)).read() as connection:
        assert overlap.since(connection) is None


def test_training_waits_for_the_last_old_process(earlier, serve, postgres_url, monkeypatch):
    monkeypatch.setattr(handover, "QUIET_S", 0)
    warnings = []
    monkeypatch.setattr(handover, "REMIND_S", 0)
    monkeypatch.setattr(handover.log, "warning", lambda *_, **more: warnings.append(more))
    http = serve(database_url=postgres_url)
    judge(http, post(http, RUDE[0]), "toxic")
    warnings.clear()
    eventually(lambda: len(warnings) >= 3)
    assert ok(http.get("/model"))["pending"] == 1
    earlier.close()
    assert settled(http)["feedback_seen"] == 1
    assert http.replica.read(overlap.since) is None


def test_what_the_old_release_left_out_is_derived(admin):
    database = admin.replica.database
    post(admin, KIND[0], id="edited", author="ann")
    post(admin, KIND[1], id="edited", author="ann")
    post(admin, KIND[2], author="ben")
    judge(admin, post(admin, ORDINARY[0]), "ok")
    ok(admin.post("/reports", json={"decision_id": post(admin, KIND[3])["decision_id"]}))
    settled(admin)

    def derived():
        rows = every_row(database)
        marks = [(row.id, row.superseded, row.flagged_at) for row in rows["decisions"]]
        return marks, [rows[name] for name in ("authors", "precedents", "other_authors")]

    expected = derived()
    assert all(expected[1][:2])
    with database.write() as connection:
        for statement in (
            "UPDATE decisions SET superseded = false, flagged_at = NULL",
            "DELETE FROM precedents",
            "DELETE FROM authors WHERE author = 'ben'",
            "INSERT INTO authors VALUES ('default', 'erased', 2)",
            "INSERT INTO other_authors VALUES ('gone', 'erased', 'default')",
        ):
            connection.execute(sa.text(statement))
        overlap.begin(connection)
    for _ in range(2):
        handover.make_up_for_earlier_release(database, 0)
        assert derived() == expected
