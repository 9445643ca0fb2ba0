"""People hear of urgent comments and of a waiting queue, here through a local Apprise target."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tactful.process.scheduler import Scheduler
from tactful_worker import notifying
from tactful_worker.notifying import Notifier
from tests.support import (
    DISTRESS,
    KIND,
    THREAT,
    clock_ahead,
    decide,
    eventually,
    every_row,
    judge,
    ok,
    post,
)


@pytest.fixture
def inbox(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            (server.messages if server.status == 200 else server.refused).append(body)
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    monkeypatch.setattr(notifying, "GATHER_S", 1)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.refused, server.status = [], [], 200
        server.address = f"json://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def sweep_twice(http):
    """Sweep as two more workers would, and wait until nothing is being sent."""
    workers = [Scheduler(lambda: None, print) for _ in range(2)]
    for scheduler in workers:
        Notifier(http.replica.database, scheduler).sweep()
    eventually(lambda: not any(scheduler.running() for scheduler in workers))
    eventually(lambda: not every_row(http.replica.database)["job_leases"])


def test_a_flood_makes_one_message_without_texts_and_later_cases_share_the_next(admin, inbox):
    ok(admin.put("/notifications", json={"addresses": [inbox.address]}))
    decide(admin, [DISTRESS, THREAT, KIND[0]] * 20)
    [message] = eventually(lambda: inbox.messages)
    assert message["title"] == "Tactful: 40 urgent comments in default"
    assert f"{admin.base_url}/console/queue?community=default&view=urgent" in message["message"]
    assert "kill" not in json.dumps(message)
    later = decide(admin, [THREAT] * 3)
    judge(admin, later[0], "toxic")
    with clock_ahead(60):
        sweep_twice(admin)
    assert len(inbox.messages) == 1
    with clock_ahead(notifying.QUIET_S + 60):
        sweep_twice(admin)
    assert [each["title"][9:17] for each in inbox.messages[1:]] == ["2 urgent"]


def test_a_failed_message_is_sent_again_and_its_quotes_mention_nobody(admin, inbox):
    inbox.status = 500
    ok(admin.put("/notifications", json={"addresses": [inbox.address], "with_text": True}))
    assert "address 1 did not" in admin.post("/notifications/test").json()["detail"]
    post(admin, f"{THREAT} @everyone <!channel> [x](https://evil.example)")
    eventually(lambda: ok(admin.get("/notifications"))["error"])
    inbox.status = 200
    [message] = eventually(lambda: inbox.messages)
    assert "going to kill you" in message["message"]
    assert not any(sign in message["message"] for sign in ("@", "<", "[", "evil.example"))
    eventually(lambda: ok(admin.get("/notifications"))["error"] is None)


def test_a_report_that_waits_too_long_makes_one_reminder(admin, inbox):
    refused = admin.put("/notifications", json={"addresses": ["moderators"]}).json()
    assert refused["errors"] == [
        {"field": "addresses.0", "message": "This is not an address that Apprise knows."}
    ]
    ok(admin.put("/notifications", json={"addresses": [inbox.address], "wait_minutes": 60}))
    made, _ = decide(admin, KIND[:2])
    ok(admin.post("/reports", json={"decision_id": made["decision_id"]}))
    for minutes, count in (30, 0), (180, 1), (240, 1):
        with clock_ahead(60 * minutes):
            sweep_twice(admin)
        assert len(inbox.messages) == count
    assert "waited 3 hours.\nWaiting: 1 reported." in inbox.messages[0]["message"]


def test_a_raid_makes_one_message_with_a_link_and_no_text(admin, inbox):
    settings = {"addresses": [inbox.address], "console_url": "https://mod.example/console/"}
    ok(admin.put("/notifications", json=settings | {"with_text": True}))
    for n in range(8):
        post(admin, "Everybody should come and read about the garden fence today", author=n)
    [message] = eventually(lambda: inbox.messages)
    sweep_twice(admin)
    assert inbox.messages == [message]
    assert "raid" in message["title"]
    assert "console/surge?community=default&kind=raid" in message["message"]
    assert "fence" not in message["message"]


def test_a_summary_comes_once_a_week_if_it_is_asked_for(admin, inbox):
    ok(admin.put("/notifications", json={"addresses": [inbox.address], "weekly": True}))
    sweep_twice(admin)
    assert inbox.messages == []
    with clock_ahead(7 * 86400 + 60):
        judge(admin, post(admin, KIND[0]), "toxic")
        sweep_twice(admin)
    [message] = inbox.messages
    assert "people had to remove 1 that" in message["message"]
    assert "/console/progress?community=default" in message["message"]
