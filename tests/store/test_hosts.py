"""A database URL with several hosts."""

import contextlib

import pytest
import sqlalchemy as sa

from tactful.errors import TactfulError, Unavailable
from tactful.settings import Settings
from tactful.store.db import engines
from tactful.store.db.database import Database
from tests.faults.deployments import paused
from tests.servers import Postgres, url_of_all


def url_of(text):
    return engines.url_of(Settings(database_url=text))


@pytest.mark.parametrize(
    ("listed", "hosts", "ports"),
    [
        ("a:5432,b:5433", "a,b", "5432,5433"),
        ("a,b:5433", "a,b", ",5433"),
        ("a,b", "a,b", ","),
        ("[::1]:5432,%2Frun%2Fpg:5433", "::1,/run/pg", "5432,5433"),
    ],
)
def test_a_list_is_read_as_libpq_reads_it(listed, hosts, ports):
    url = url_of(f"postgres://user:a,b/c%40@{listed}/db?sslmode=require")
    assert (url.username, url.password, url.database) == ("user", "a,b/c@", "db")
    assert url.query == {"host": hosts, "port": ports, "sslmode": "require"}
    assert engines.place_of(url).startswith(f"postgresql://user:***@/db?host={hosts}&")


def test_a_comma_in_a_password_makes_no_list():
    url = url_of("postgresql://user:a,b/c@host:5433/db")
    assert (url.password, url.host, url.port, url.query) == ("a,b/c", "host", 5433, {})


@pytest.mark.parametrize("listed", ["a:1,b:x", "a,", ",", "[::1,b"])
def test_a_malformed_list_is_refused_without_its_password(listed):
    with pytest.raises(TactfulError, match="is not a URL like") as caught:
        url_of(f"postgresql://user:hunter2@{listed}/db")
    assert "hunter2" not in str(caught.value)


def port_of(database):
    with database.read() as connection:
        return connection.scalar(sa.func.inet_server_port().select())


def test_it_finds_the_primary_leaves_it_when_it_freezes_and_does_not_go_back():
    with contextlib.ExitStack() as stack:
        primary = stack.enter_context(contextlib.closing(Postgres()))
        standby = stack.enter_context(contextlib.closing(Postgres(standby_of=primary)))
        databases = [
            Database(Settings(database_url=f"{url_of_all(servers)}?connect_timeout=2"))
            for servers in ([standby, primary], [primary, standby])
        ]
        assert [port_of(each) for each in databases] == [primary.port] * 2
        database, written = databases[1], databases[0].secret("before")
        with paused([primary.pid]):
            with pytest.raises(Unavailable, match=r"does not answer; .*: session is read-only"):
                database.ping()
            standby.promote()
            assert database.secret("before") == written
        database.close()
        assert port_of(database) == standby.port
        for each in databases:
            each.close()


def test_a_connection_that_can_no_longer_write_is_dropped(postgres_url):
    database = Database(Settings(database_url=postgres_url))
    with database.write() as connection:
        connection.exec_driver_sql("SET default_transaction_read_only = on")
    with pytest.raises(Unavailable, match="read-only"):
        database.secret("name")
    assert database.secret("name", "value") == "value"
    database.close()
