"""These tests cover bad input, overload, failing components and callers who are refused."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import eventually, settled, teach


def assert_problem(answer, status, cause):
    assert answer.status_code == answer.json()["status"] == status
    assert answer.headers["content-type"] == "application/problem+json"
    assert cause in answer.json()["detail"]


BAD = [
    ("/decide", b"", 422, "required"),
    ("/decide", b'{"text": ', 422, "not valid JSON"),
    ("/decide", b'{"text": "\xff"}', 422, "not valid JSON"),
    ("/decide", b"[" * 100_000, 422, "recursion"),
    ("/decide", b'{"text": "a\\ud800"}', 422, "surrogate"),
    ("/decide", b'{"text": "\\udc00", "\\ud800": 1}', 422, "surrogate"),
    ("/decide", b'{"text": NaN}', 422, "text"),
    ("/decide", b'{"text": "a", "id": ' + b"9" * 5000 + b"}", 422, ""),
    ("/decide", ["text"], 422, "body"),
    ("/decide", {"text": 5}, 422, "text: Input should be a valid string"),
    ("/decide", {"text": " \n\u3000"}, 422, "blank"),
    ("/decide", {"text": "a\x00b"}, 422, "NUL"),
    ("/decide", {"text": "a", "id": "a\x00"}, 422, "id: contains NUL"),
    ("/decide", {"text": "a", "author": True}, 422, "author"),
    ("/decide", {"text": "a", "community": ""}, 422, "community"),
    ("/decide", {"text": "a", "community": "x" * 129}, 422, "128"),
    ("/decide", {"text": "a", "comunity": "forum"}, 422, "comunity"),
    ("/decide", {"text": "é" * 32_769}, 413, "64 KiB"),
    ("/decide", {"text": "a" * 5_000_000}, 413, "4 MiB"),
    ("/decide/batch", {"comments": [{"text": "a"}] * 257}, 422, "256"),
    ("/decide/batch", {"comments": [{"text": ""}, {"text": "a" * 65_537}]}, 413, "comments.1.text"),
    ("/feedback", {"decision_id": "nope", "label": "ok"}, 404, "no decision 'nope'"),
    ("/feedback", {"decision_id": "a\x00", "label": "ok"}, 422, "NUL"),
    ("/feedback", {"decision_id": "a"}, 422, "either"),
    ("/feedback", {"decision_id": "a", "label": "ok", "reward": 1}, 422, "either"),
    ("/feedback", {"decision_id": "a", "label": "spam"}, 422, "'ok' or 'toxic'"),
    ("/feedback", {"decision_id": "a", "reward": True}, 422, "reward"),
    ("/feedback", {"decision_id": "a", "reward": float("nan")}, 422, "finite"),
    ("/feedback", {"decision_id": "a", "reward": 10**400}, 422, "reward"),
    ("/nowhere", {}, 404, "Not Found"),
    ("/model", {}, 405, "Not Allowed"),
]


@pytest.mark.parametrize(("path", "body", "status", "cause"), BAD, ids=range(len(BAD)))
def test_bad_input_is_named(http, path, body, status, cause):
    content = body if isinstance(body, bytes) else json.dumps(body)
    assert_problem(http.post(path, content=content), status, cause)


def test_an_unknown_or_impossible_community(http):
    assert_problem(http.get("/model?community=nope"), 404, "no community")
    assert_problem(http.get("/model?community=a%00"), 422, "NUL")


def test_a_body_with_no_length_is_limited_while_it_streams(http):
    assert_problem(http.post("/decide", content=iter([b" " * 2**20] * 5)), 413, "4 MiB")


def test_what_is_within_the_limits_is_taken(serve, small):
    http = serve(small)
    form = {"content-type": "application/x-www-form-urlencoded"}
    assert (
        http.post("/decide", content=b'\xef\xbb\xbf{"text": "hi"}', headers=form).status_code == 200
    )
    for text in ["x" * 65_536, '\\",]}' * 12_000, "\u200b", "\x07"]:
        assert http.post("/decide", json={"text": text}).status_code == 200
    assert http.post("/decide/batch", json={"comments": []}).json() == {"decisions": []}
    assert http.post("/feedback/batch", json={"feedback": []}).status_code == 202


KEYS = st.sampled_from(
    ["text", "id", "community", "author", "comments", "feedback", "decision_id", "label", "reward"]
)
ATOMS = st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters())
JSON = st.recursive(
    ATOMS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=6
)


@settings(max_examples=200)
@given(
    st.sampled_from(["/decide", "/decide/batch", "/feedback", "/feedback/batch"]),
    st.dictionaries(KEYS, JSON, max_size=3),
)
def test_no_json_gives_a_server_error(http, path, body):
    assert http.post(path, content=json.dumps(body)).status_code < 500


def test_a_full_queue_answers_429_and_the_event_loop_goes_on(serve, policy, monkeypatch):
    http, go = serve(queue_size=2), threading.Event()
    read = policy.read
    monkeypatch.setattr(policy, "read", lambda texts: go.wait(60) and read(texts))
    with ThreadPoolExecutor(2) as pool:
        waiting = [pool.submit(http.post, "/decide", json={"text": "hi"}) for _ in range(2)]
        eventually(lambda: http.replica.batcher.depth() == 2)
        refused, alive = http.post("/decide", json={"text": "hi"}), http.get("/healthz")
        go.set()
    assert_problem(refused, 429, "full")
    assert (refused.headers["retry-after"], alive.status_code) == ("1", 200)
    assert [each.result().status_code for each in waiting] == [200, 200]


@pytest.mark.parametrize(("failure", "survives"), [(RuntimeError, True), (SystemExit, False)])
def test_a_failing_model_fails_its_waiters_and_a_dead_thread_fails_readyz(
    serve, policy, monkeypatch, failure, survives
):
    def read(texts):
        raise failure(texts)

    http = serve()
    with monkeypatch.context() as patch:
        patch.setattr(policy, "read", read)
        answer = http.post("/decide", json={"text": "private words"})
    assert answer.status_code == 503
    assert "private" not in answer.text
    after = [http.get("/readyz"), http.post("/decide", json={"text": "hi"})]
    assert [each.status_code for each in after] == [200 if survives else 503] * 2


def test_a_database_that_is_down_gives_503_until_it_is_back(serve, postgres, postgres_url):
    http = serve(database_url=postgres_url)
    id = teach(http)[0]["decision_id"]
    postgres.stop()
    try:
        answers = [
            http.post("/decide", json={"text": "hi"}),
            http.post("/feedback", json={"decision_id": id, "label": "toxic"}),
            http.get("/model"),
            http.get("/readyz"),
        ]
        assert http.get("/healthz").status_code == 200
    finally:
        postgres.start()
    for answer in answers:
        assert_problem(answer, 503, "database is not available")
    teach(http)
    assert settled(http)["feedback_seen"] == 32


@pytest.mark.parametrize(
    ("header", "value", "cause"),
    [
        ("Host", "forum.example", "Host"),
        ("Host", "localhost.forum.example", "Host"),
        ("Host", "[", "Host"),
        ("X-Forwarded-For", "127.0.0.1", "forwarding"),
        ("Forwarded", "for=unknown", "forwarding"),
        ("Origin", "https://forum.example", "Origin"),
        ("Origin", "null", "Origin"),
        ("Referer", "https://forum.example/console/queue", "Referer"),
        ("CDN-Loop", "cloudflare", "forwarding"),
    ],
)
def test_without_a_key_only_direct_local_callers_are_answered(http, header, value, cause):
    assert_problem(http.get("/model", headers={header: value}), 403, cause)
    assert http.get("/model", headers={"Host": "[::1]:80", "Origin": "http://localhost"}).is_success


def test_with_a_key_every_route_but_probes_and_descriptions_takes_it(serve):
    http, open_paths = serve(admin_key="sesame"), {"/healthz", "/readyz", "/$discovery/rest"}
    for path, methods in http.get("/openapi.json").json()["paths"].items():
        for method in methods:
            for sent in [b"x", b"Bearer wrong", b"Basic sesame", b"Bearer s\xe9same"]:
                answer = http.request(method, path, headers={"Authorization": sent})
                # Perspective's routes refuse with Google's statuses.
                refusals = (400, 403) if "alpha" in path or path == "/batch" else (401,)
                if path.startswith(("/coral/", "/discourse/")):  # They take the key as those do.
                    refusals = (401, 403)
                assert answer.status_code in ((200,) if path in open_paths else refusals), path
    proxied = {"Authorization": "bearer sesame", "Host": "forum.example", "Via": "proxy"}
    assert http.get("/metrics", headers=proxied).is_success
    assert http.get("/docs").is_success
