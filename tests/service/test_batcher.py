import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tactful.errors import Unavailable
from tactful.store.transactions import recording
from tests.support import KIND, eventually

HUGE = " ".join(KIND * 12)


@pytest.fixture
def held(policy, monkeypatch):
    """Yield an event. The policy does not read long comments until it is set."""
    go, read = threading.Event(), policy.read

    def reading(texts):
        assert HUGE not in texts or go.wait(60)
        return read(texts)

    monkeypatch.setattr(policy, "read", reading)
    yield go
    go.set()


def post(http, text):
    return http.post("/decide", json={"text": text})


def test_long_comments_neither_hold_up_short_ones_nor_take_their_places(serve, policy, held):
    count = policy.lanes + 1
    http = serve(queue_size=count * (1 + len(HUGE) // 256))
    with ThreadPoolExecutor(count) as pool:
        long = [pool.submit(post, http, HUGE) for _ in range(count)]
        eventually(lambda: http.replica.batcher.depth() == count)
        meanwhile = [post(http, text).status_code for text in (KIND[0], HUGE)]
        held.set()
    assert meanwhile == [200, 429]
    assert {each.result().status_code for each in long} == {200}


def test_stopping_answers_those_that_wait_and_takes_no_more(serve, held):
    http = serve()
    batcher = http.replica.batcher
    with ThreadPoolExecutor(2) as pool:
        waiting = pool.submit(post, http, HUGE)
        eventually(batcher.depth)
        pool.submit(batcher.stop)
        eventually(lambda: not batcher.alive)
        assert post(http, KIND[0]).status_code == 503
        held.set()
    assert waiting.result().status_code == 200


def test_what_is_decided_during_a_commit_shares_the_next_and_its_fate(serve, monkeypatch):
    http, go, sizes, record = serve(), threading.Event(), [], recording.record

    def slow_then_down(connection, rows):
        sizes.append(len(rows))
        if len(sizes) == 2:
            raise Unavailable("the disk is full")
        go.wait(60)
        return record(connection, rows)

    monkeypatch.setattr(recording, "record", slow_then_down)
    with ThreadPoolExecutor(len(KIND)) as pool:
        answers = [pool.submit(post, http, KIND[0])]
        eventually(lambda: sizes)
        answers += [pool.submit(post, http, text) for text in KIND[1:]]
        eventually(lambda: len(http.replica.batcher._decided) == 7)
        assert not answers[0].done()
        go.set()
    assert sizes == [1, 7]
    assert [each.result().status_code for each in answers] == [200, *[503] * 7]
    assert (post(http, KIND[1]).status_code, http.replica.batcher.depth()) == (200, 0)


def test_an_empty_batch_is_answered(http):
    assert http.post("/decide/batch", json={"comments": []}).json() == {"decisions": []}


def test_the_short_cut_answers_as_the_route_does(http):
    body = b'{"text": "Thanks!", "id": 7, "author": ""}'

    def count():
        labels = {"route": "/decide", "status": "200"}
        return http.replica.metrics.registry.get_sample_value("tactful_requests_total", labels) or 0

    before = count()
    # Only the route reads past a byte order mark.
    short, routed = (http.post("/decide", content=mark + body) for mark in (b"", b"\xef\xbb\xbf"))
    assert (short.status_code, short.json()) == (200, routed.json())
    assert short.headers["content-type"] == routed.headers["content-type"]
    eventually(lambda: count() == before + 2)
