import asyncio
import contextlib
import json
import socket
import subprocess
import sys
import threading

import httpx
import pytest

from tactful.client import AsyncClient, Client, Comment, Refused, Unreachable
from tests.servers import free_port, listening, mock_server
from tests.support import KIND, ROOT, RUDE, eventually, judge, ok


class Blocking:
    def __init__(self, runner, client):
        self._runner, self._client = runner, client

    def __getattr__(self, name):
        return lambda *a, **k: self._runner.run(getattr(self._client, name)(*a, **k))


@pytest.fixture(params=["sync", "async"])
def connect(request):
    with asyncio.Runner() as runner, contextlib.ExitStack() as stack:

        def made(url, **options):
            options = {"when_down": "withhold", "deadline": 30, **options}
            client = (Client if request.param == "sync" else AsyncClient)(str(url), **options)
            client = client if request.param == "sync" else Blocking(runner, client)
            stack.callback(client.close)
            return client

        yield made


def test_every_call_on_a_live_service(http, connect, request):
    client = connect(http.base_url, community=request.node.name)
    kind = client.decide(KIND[0], id=0, author="u1")
    again, rude = client.decide_many([Comment(KIND[0], 0), Comment(RUDE[0])])
    assert (kind.publish, kind.fallback, again, rude.action) == (True, False, kind, "withhold")
    assert client.feedback(kind.decision_id, reward=1) == "accepted"
    assert [client.report(kind.decision_id, who) for who in (1, 1, None)] == [1, 1, 2]
    judge(http, vars(kind), "toxic")
    [reversal] = client.reversals()
    assert (reversal.id, reversal.action, client.reversals(reversal.number)) == (
        "0",
        "withhold",
        [],
    )
    with pytest.raises(Refused, match="blank") as caught:
        client.decide(" ")
    assert caught.value.status == 422


def test_a_request_reaches_any_route(http, connect, request):
    name = request.node.name
    client = connect(http.base_url, key=http.replica.keyring.local_token, community=name)
    verdict = {"decision_id": client.decide(KIND[0]).decision_id, "label": "ok"}
    listed = client.request("GET", "/decisions", params={"community": name})["decisions"]
    assert [each["decision_id"] for each in listed] == [verdict["decision_id"]]
    assert client.request("POST", "/verdicts", json=verdict)["status"] == "accepted"
    undo = {"decision_id": verdict["decision_id"]}
    assert client.request("POST", "/verdicts/undo", json=undo) is None
    with pytest.raises(Refused) as caught:
        client.request("POST", "/verdicts", json=verdict | {"label": "maybe"})
    assert (caught.value.status, "label" in caught.value.detail) == (422, True)


@pytest.mark.parametrize(("retry_for", "is_retried"), [(0, False), (1, True)])
def test_retries_end_before_the_deadline_where_asked(connect, retry_for, is_retried):
    posted, busy = [], (503, {}, json.dumps({"detail": "busy"}).encode())
    with mock_server(lambda _: busy, posted) as url, pytest.raises(Unreachable) as caught:
        connect(url).request("POST", "/keys", json={}, retry_for=retry_for)
    assert (caught.value.status, caught.value.detail) == (503, "busy")
    assert (len(posted) > 1, len(posted) < 10) == (is_retried, True)


def test_a_retry_after_a_lost_answer_decides_once(http, connect, request):
    posted, name = [], request.node.name

    def proxy(path):
        answer = http.post(path, content=posted[-1][1])
        return (502, {}, b"Bad Gateway") if len(posted) < 3 else (200, {}, answer.content)

    with mock_server(proxy, posted) as url:
        decision = connect(url, community=name).decide(KIND[0])
    listed = ok(http.get("/decisions", params={"community": name}))["decisions"]
    assert (len(posted), [each["decision_id"] for each in listed]) == (3, [decision.decision_id])


@pytest.mark.parametrize("action", ["publish", "withhold"])
def test_a_service_that_is_down_gives_the_chosen_action_and_loses_no_feedback_silently(
    connect, action
):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        client = connect(
            f"http://127.0.0.1:{closed.getsockname()[1]}", when_down=action, deadline=0.2
        )
        decision = client.decide("hi")
        assert (decision.action, decision.fallback, decision.decision_id) == (action, True, None)
        with pytest.raises(Unreachable):
            client.feedback("1", "ok")


def test_the_deadline_holds_against_an_answer_that_never_ends(connect):
    done = threading.Event()

    def drip(server):
        with contextlib.suppress(OSError), server.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not done.wait(0.05):
                connection.sendall(b"x")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=drip, args=[server], daemon=True).start()
        assert (
            connect(f"http://127.0.0.1:{server.getsockname()[1]}", deadline=0.3)
            .decide("hi")
            .fallback
        )
        done.set()


def test_a_wait_past_the_deadline_is_not_begun(connect):
    posted, full = [], (429, {"Retry-After": "3600"}, json.dumps({"detail": "full"}).encode())
    with mock_server(lambda _: full, posted) as url, pytest.raises(Unreachable, match="429: full"):
        connect(url).feedback("1", "ok")
    assert len(posted) == 1


def test_it_imports_nothing_heavy():
    code = "import sys, tactful.client; print({'torch', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_example_form_follows_the_moderators(serve):
    http, port = serve(), free_port()
    command = [sys.executable, ROOT / "examples/comment_form.py", str(http.base_url), str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as form:
        try:
            eventually(lambda: listening(port))
            url = f"http://127.0.0.1:{port}"
            assert "&lt;3" in httpx.post(url, data={"text": "Thank you <3"}).text
            assert "would not be shown" in httpx.post(url, data={"text": RUDE[0]}).text
            assert ok(http.get("/decisions?q=idiot"))["decisions"] == []
            assert "idiot" not in httpx.post(url, data={"text": RUDE[0], "warned_of": RUDE[0]}).text
            judge(http, ok(http.get("/decisions?q=idiot"))["decisions"][0], "ok")
            assert "idiot" in httpx.get(url).text
        finally:
            form.kill()
