"""Neither a frozen database nor a silent caller holds anything for long."""

import contextlib
import select
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from tactful.errors import Unavailable
from tactful.settings import Settings
from tactful.store.db import engines, watchdog
from tactful.store.db.database import Database
from tactful_service.http import protocol
from tests.faults.deployments import paused
from tests.support import KIND, eventually, ok, post, settled, teach

POST = b"POST /decide HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
GET = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


def test_with_postgresql_frozen_every_route_answers(serve, postgres, postgres_url):
    http = serve(database_url=postgres_url)
    made = post(http, KIND[0])
    calls = [
        ("POST", "/decide", {"text": KIND[1]}, 503),
        ("POST", "/feedback", {"decision_id": made["decision_id"], "label": "ok"}, 503),
        *(("GET", path, None, 503) for path in ("/readyz", "/model", "/console/queue")),
        *(("GET", path, None, 200) for path in ("/metrics", "/healthz")),
    ] * 12  # That is more than there are connections, or threads for the routes.
    with paused([postgres.pid]), ThreadPoolExecutor(len(calls)) as pool:
        answers = pool.map(lambda call: http.request(*call[:2], json=call[2]), calls)
        assert [answer.status_code for answer in answers] == [call[3] for call in calls]
    eventually(lambda: http.get("/readyz").is_success)
    teach(http)
    assert settled(http)["feedback_seen"] >= 16


def test_a_slow_statement_ends_only_at_the_limit_unless_it_is_patient(postgres_url, monkeypatch):
    monkeypatch.setattr(watchdog, "SUSPECT_S", 0.1)
    database, sleep = Database(Settings(database_url=postgres_url)), sa.func.pg_sleep(1).select()
    with database.read() as connection:
        connection.execute(sleep)
    monkeypatch.setattr(watchdog, "LONGEST_S", 0.3)
    with database.read() as connection:
        engines.disable_timeouts(connection)
        connection.execute(sleep)
    with pytest.raises(Unavailable, match="did not answer within"), database.read() as connection:
        connection.execute(sleep)
    monkeypatch.undo()
    database.ping()
    database.close()


@pytest.fixture
def connect(http):
    with contextlib.ExitStack() as stack:
        address = http.base_url.host, http.base_url.port
        yield lambda: stack.enter_context(socket.create_connection(address, timeout=60))


def all_of(connection):
    """Read until the service closes the connection."""
    received = b""
    with contextlib.suppress(ConnectionError):
        while part := connection.recv(65536):
            received += part
    return received


@pytest.mark.parametrize(
    ("sent", "statuses"),
    [
        (b"", []),
        (b"GET /healthz HT", [408]),
        (POST % 100 + b'{"text"', [408]),
        (GET + b"GET /hea", [200, 408]),
    ],
)
def test_a_silent_connection_is_closed(connect, monkeypatch, sent, statuses):
    monkeypatch.setattr(protocol, "SILENT_S", 0.3)
    connection = connect()
    connection.sendall(sent)
    assert [int(part[:3]) for part in all_of(connection).split(b"HTTP/1.1 ")[1:]] == statuses


@pytest.mark.parametrize(("start", "drop"), [(POST % 10**6, b" "), (GET, b"\r\n")])
def test_a_request_that_drips_is_ended(connect, monkeypatch, start, drop):
    monkeypatch.setattr(protocol, "WHOLE_S", 0.5)
    connection, received = connect(), b""
    connection.sendall(start)
    with contextlib.suppress(ConnectionError):
        for _ in range(1000):
            if not select.select([connection], [], [], 0.05)[0]:
                connection.sendall(drop)
            elif b" 408 " in (received := received + connection.recv(65536)):
                break
    assert b" 408 " in received


def test_a_connection_between_requests_stays_open(connect, monkeypatch):
    monkeypatch.setattr(protocol, "SILENT_S", 0.5)
    kept, silent = connect(), connect()
    kept.sendall(GET)
    assert all_of(silent) == b""
    kept.sendall(GET.replace(b"\r\n\r\n", b"\r\nConnection: close\r\n\r\n"))
    assert all_of(kept).count(b" 200 OK") == 2


def test_the_oldest_unfinished_bodies_make_room_for_new_ones(http, connect, monkeypatch):
    monkeypatch.setattr(protocol, "MAX_UNFINISHED_BYTES", 500_000)
    monkeypatch.setattr(protocol, "SILENT_S", 200)
    holders = [connect() for _ in range(6)]
    for each in holders:
        each.sendall(POST % 4_000_000 + b" " * 200_000)
    eventually(lambda: len(select.select(holders, [], [], 0)[0]) == 4)
    assert b" 503 " in all_of(select.select(holders, [], [], 0)[0][0])
    ok(http.post("/decide", content=b" " * 400_000 + b'{"text": "hi"}'))
