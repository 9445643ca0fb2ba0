import contextlib
import socketserver
import threading
import time
from email.utils import formatdate

import pytest
from standardwebhooks import Webhook

from tactful.store.queries import feeds
from tactful_worker import webhook_request
from tests.servers import mock_server
from tests.support import KIND, RUDE, control, decide, eventually, judge, ok, post


@pytest.fixture
def site(serve, database_url):
    http = serve(database_url=database_url)
    control(http, exploring=False)
    return http


def test_the_feed_has_what_the_site_does_not_know(site):
    kind, rude = decide(site, [KIND[0], RUDE[0]])
    judge(site, rude, "toxic")  # as decided
    judge(site, kind, "toxic", "/feedback")  # the site's own label
    assert ok(site.get("/reversals")) == {"reversals": [], "next": 0, "last": 0}
    judge(site, kind, "ok")
    judge(site, rude, "ok")
    ok(site.post("/verdicts/undo", json={"decision_id": rude["decision_id"]}))
    first = ok(site.get("/reversals?limit=2"))
    rest = ok(site.get("/reversals", params={"after": first["next"]}))
    told = [(r["decision_id"], r["action"]) for r in first["reversals"] + rest["reversals"]]
    ids = kind["decision_id"], rude["decision_id"]
    assert told == [(ids[0], "publish"), (ids[1], "publish"), (ids[1], "withhold")]


def test_deliveries_are_signed_in_order_and_retried_without_following_a_redirect(site):
    posted, paths = [], []

    def answer(path):
        paths.append(path)
        return (307, {"Location": "/elsewhere"}, b"") if len(paths) == 1 else (204, {}, b"")

    with mock_server(answer, posted) as url:
        secret = ok(site.put("/webhook", json={"url": f"{url}/hook"}))["secret"]
        for n in range(2):
            judge(site, ok(site.post("/decide", json={"text": KIND[n], "id": n})), "toxic")
        assert "307" in eventually(lambda: ok(site.get("/webhook"))["error"])
        eventually(lambda: ok(site.get("/webhook"))["undelivered"] == 0)
    events = [Webhook(secret).verify(body, headers)["data"] for headers, body in posted]
    assert [(event["id"], event["action"]) for event in events] == [(n, "withhold") for n in "001"]
    assert posted[0][0]["webhook-id"] == posted[1][0]["webhook-id"]
    assert set(paths) == {"/hook"}


def test_only_a_web_address_is_taken(http):
    answer = http.put("/webhook", json={"url": "forum.example/hook"})
    assert (answer.status_code, "url" in answer.json()["detail"]) == (422, True)


def reverse(http, id, community="default"):
    judge(http, post(http, KIND[id], id=id, community=community), "toxic")


def hook(http, **changes):
    return ok(http.put("/webhook", json=changes) if changes else http.get("/webhook"))


@contextlib.contextmanager
def dripping():
    """Run a site that sends its answer's headers for ever, a byte at a time."""
    connected, stop = threading.Event(), threading.Event()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            connected.set()
            with contextlib.suppress(OSError):
                self.request.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
                while not stop.wait(0.05):
                    self.request.sendall(b"x")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}", connected
        finally:
            stop.set()
            server.shutdown()


def test_a_site_that_never_finishes_its_answer_holds_up_no_other(site, monkeypatch):
    monkeypatch.setattr(webhook_request, "TIMEOUT_S", 200)
    posted = []
    with dripping() as (slow, connected), mock_server(lambda _: (204, {}, b""), posted) as quick:
        ok(site.put("/webhook?community=slow", json={"url": slow}))
        hook(site, url=quick)
        reverse(site, 0, "slow")
        assert connected.wait(60)
        reverse(site, 1)
        eventually(lambda: posted)
        assert ok(site.get("/webhook?community=slow"))["error"] is None  # it is still under way


def test_the_time_limit_is_on_the_whole_attempt(site, monkeypatch):
    monkeypatch.setattr(webhook_request, "TIMEOUT_S", 0.5)
    with dripping() as (slow, _):
        hook(site, url=slow)
        reverse(site, 0)
        assert "did not answer within" in eventually(lambda: hook(site)["error"])


def test_410_and_a_blank_address_stop_deliveries_and_keep_the_backlog_and_secret(site):
    posted, statuses = [], [410]
    with mock_server(lambda _: (statuses.pop() if statuses else 204, {}, b""), posted) as url:
        secret = hook(site, url=url)["secret"]
        reverse(site, 0)
        assert "410" in eventually(lambda: hook(site)["error"])
        assert not site.replica.read(feeds.get, "default").is_due(time.time() + 10**6)
        hook(site, url=None)
        reverse(site, 1)
        assert hook(site) == {"url": None, "secret": secret, "undelivered": 2, "error": None}
        hook(site, url=url)
        eventually(lambda: hook(site)["undelivered"] == 0)
    assert [Webhook(secret).verify(body, head)["data"]["id"] for head, body in posted] == [*"001"]
    hook(site, url=None)
    reverse(site, 2)
    fresh = hook(site, url=None, new_secret=True, skip_backlog=True)
    assert (fresh["secret"] in (None, secret), fresh["undelivered"]) == (False, 0)


@pytest.mark.parametrize(
    ("header", "least", "most"),
    [("900", 900, 901), ("date", 890, 901), ("9" * 400, 86400, 86401), ("soon", 0, 60)],
    ids=["seconds", "date", "huge", "nonsense"],
)
def test_retry_after_is_followed(serve, header, least, most):
    http = serve()
    control(http, exploring=False)

    def answer(_):
        date = formatdate(time.time() + 900, usegmt=True)
        return 503, {"Retry-After": date if header == "date" else header}, b""

    with mock_server(answer, []) as url:
        hook(http, url=url)
        reverse(http, 0)
        eventually(lambda: hook(http)["error"])
    feed = http.replica.read(feeds.get, "default")
    assert least - 1 <= feed.due_at - feed.tried_at <= most


def test_waits_grow_and_have_jitter():
    waits = [{webhook_request.Failure("").wait_s(n) for _ in range(20)} for n in (0, 5, 10**6)]
    for own, base in zip(waits, (1, 32, 600), strict=True):
        assert len(own) == 20
        assert base <= min(own) < max(own) <= 1.25 * base
