"""These tests check that keys stay required, and that a rate limit counts all of a call's work."""

import threading

import httpx
import pytest

from tactful import policies
from tactful.settings import Settings
from tactful_service.cli.doctor import Doctor
from tactful_service.deciding.model_cache import ModelCache
from tests.conftest import serving
from tests.servers import bare_nginx, tactful
from tests.support import KIND, case, eventually, judge, new_key, ok, post


@pytest.fixture
def access(policy, tmp_path, monkeypatch):
    monkeypatch.setattr(policies, "load", lambda _: policy)
    doctor = Doctor(Settings(data_dir=tmp_path))
    return lambda: next(each for each in doctor.examine() if each.check == "access")


def test_revoking_the_last_key_leaves_it_locked_and_says_how_to_get_back_in(
    serve, tmp_path, access
):
    http = serve()
    id, key = new_key(http, "admin")
    ok(http.delete(f"/keys/{id}", headers=key))
    for replica in (http, serve()):
        for headers in (key, {}):
            answer = replica.post("/keys", json={"name": "x", "scopes": ["admin"]}, headers=headers)
            assert (answer.status_code, "tactful keys create" in answer.text) == (401, True)
    assert "<code>tactful keys create" in http.get("/console/sign-in").text
    assert "tactful keys create" in access().detail
    secret = tactful("keys", "create", "x", "--scopes", "admin", "--data-dir", tmp_path).stdout
    again = {"Authorization": f"Bearer {secret.strip()}"}
    eventually(lambda: http.get("/keys", headers=again).is_success)
    assert access().state == "ok"


def test_a_start_without_the_admin_key_that_it_once_had_is_locked(policy, serve, tmp_path):
    with serving(policy, data_dir=tmp_path, admin_key="sesame"):
        pass
    assert serve().get("/queue").status_code == 401


def test_without_keys_a_bare_proxy_is_refused_and_there_are_warnings(launch, tmp_path, access):
    service = launch("serve").ready()
    with bare_nginx(tmp_path, service.url) as proxy:
        assert "HTTP/1.0" in httpx.get(f"{proxy}/queue").json()["detail"]
        followed = {"Referer": "https://code.example/", "Sec-Fetch-Site": "cross-site"}
        page = httpx.get(f"{service.url}/console/", headers=followed, follow_redirects=True).text
        for place in (page, service.log.read_text(), access().detail):
            assert "There is no key" in place
        _, key = new_key(service.http, "admin")
        ok(httpx.get(f"{proxy}/queue", headers=key))
    assert "There is no key" not in service.http.get("/console/sign-in").text


def test_the_query_names_the_community_of_a_comment_unless_the_body_disagrees(http):
    comment = {"text": KIND[0]}
    one = ok(http.post("/decide?community=games", json=comment))
    both = {"comments": [comment, comment | {"community": "games"}]}
    batch = ok(http.post("/decide/batch?community=games", json=both))["decisions"]
    assert {case(http, made)["decision"]["community"] for made in (one, *batch)} == {"games"}
    for path, body in [
        ("/decide?community=news", both["comments"][1]),
        ("/decide/batch?community=news", both),
        ("/decide?community=news&community=games", comment),
    ]:
        answer = http.post(path, json=body)
        assert (answer.status_code, "community" in answer.json()["detail"]) == (422, True)
    assert "news" not in ok(http.get("/communities"))["communities"]


TEXT = " ".join(KIND)
SPANS = [{"begin": n, "end": n + 20, "score": {"value": 0}} for n in range(8)]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/try", {"text": TEXT}),
        (
            "/v1alpha1/comments:analyze",
            {"requestedAttributes": {"TOXICITY": {}}, "spanAnnotations": True},
        ),
        (
            "/v1alpha1/comments:suggestscore",
            {"attributeScores": {"TOXICITY": {"spanScores": SPANS}}},
        ),
    ],
)
def test_a_rate_limit_counts_every_text_that_a_call_has_read(serve, path, body):
    http = serve(admin_key="sesame")
    http.headers["Authorization"] = "Bearer sesame"
    _, key = new_key(http, "admin", per_minute=4)
    ok(
        http.post(
            path, json=body if "text" in body else body | {"comment": {"text": TEXT}}, headers=key
        )
    )
    assert http.get("/model", headers=key).status_code == 429


def test_a_revocation_does_not_wait_for_a_model_that_is_loading(serve, monkeypatch):
    loading, loaded = threading.Semaphore(0), threading.Event()

    def load_for_long(_):
        loading.release()
        loaded.wait(200)

    monkeypatch.setattr(ModelCache, "refresh", load_for_long)
    one, other = serve(admin_key="sesame"), serve(admin_key="sesame")
    one.headers["Authorization"] = "Bearer sesame"
    id, key = new_key(one, "decide")
    try:
        eventually(lambda: other.get("/model", headers=key).is_success)
        assert all(loading.acquire(timeout=60) for _ in range(2))
        ok(one.delete(f"/keys/{id}"))
        eventually(lambda: other.get("/model", headers=key).status_code == 401)
    finally:
        loaded.set()


def test_an_admin_of_one_community_sees_only_the_names_of_its_keys(admin):
    def key(name, **more):
        made = ok(admin.post("/keys", json={"name": name, "scopes": ["admin"], **more}))
        return {"Authorization": f"Bearer {made['secret']}"}

    ours = key("of-ours", communities=["ours"])
    key("of-theirs", communities=["theirs"])
    key("of-all-idle")
    judge(admin, post(admin, KIND[0], community="ours"), "ok", headers=key("of-all-at-work"))
    names = "of-ours", "of-all-at-work", "of-theirs", "of-all-idle"
    for headers, seen in (ours, names[:2]), (None, names):
        page = admin.get("/console/history?community=ours", headers=headers).text
        assert tuple(name for name in names if name in page) == seen
