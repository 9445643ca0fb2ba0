import pytest

from tactful.bus import redis_streams
from tactful.errors import TactfulError
from tactful.settings import Settings
from tactful.store.db.database import Database
from tactful_service.cli import doctor
from tests.support import ROOT


@pytest.mark.parametrize(
    ("server", "reported", "shown"),
    [
        ("PostgreSQL", "10.0", "PostgreSQL 10.0"),
        ("PostgreSQL", "18beta1", "PostgreSQL 18"),
        ("PostgreSQL", "15.4 (Debian 15.4-1)", "PostgreSQL 15.4"),
        ("Redis", "6.2.0", "Redis 6.2.0"),
        ("Redis", "6.10.1", "Redis 6.10.1"),
    ],
)
def test_a_version_that_works_is_named(server, reported, shown):
    assert doctor.check_version(server, reported) == shown


@pytest.mark.parametrize(
    ("server", "reported", "cause"),
    [
        ("PostgreSQL", "9.6.24", "PostgreSQL 9.6.24 is too old: Tactful needs 10 or later"),
        ("Redis", "6.0.16", "Redis 6.0.16 is too old: Tactful needs 6.2 or later"),
        ("Redis", "unstable", "'unstable', which is no number"),
    ],
)
def test_any_other_is_refused_with_the_cause(server, reported, cause):
    with pytest.raises(TactfulError, match=cause):
        doctor.check_version(server, reported)


def test_the_real_servers_pass(postgres, redis_server):
    database = Database(Settings(database_url=postgres.url("postgres")), migrate=False)
    [(own,)] = postgres.execute("SHOW server_version")
    shown = doctor.check_version("PostgreSQL", database.server_version())
    assert shown == f"PostgreSQL {own.split()[0]}"
    assert doctor.check_version("Redis", redis_streams.server_version(redis_server.url))
    database.close()


def test_the_manual_states_the_same_versions():
    page = (ROOT / "docs/operate/databases.md").read_text()
    for server, oldest in doctor.OLDEST.items():
        assert f"| {server} | {'.'.join(map(str, oldest))} |" in page
