"""Only a request that stores something creates a community, and each key has a limit."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tactful.store.queries import communities, site_warnings
from tactful_service.console import pages
from tests.service.test_keys import ROUTES
from tests.support import KIND, RUDE, every_row, new_key, ok, risks

ANALYZE = "/v1alpha1/comments:analyze"
SCORE = {"comment": {"text": RUDE[0]}, "requestedAttributes": {"TOXICITY": {}, "INSULT": {}}}
RULE = {"name": "Links", "when": {"has": ["link"]}, "then": "withhold"}
SUGGESTED = {"TOXICITY": {"summaryScore": {"value": 1}}}
FORUM = {"url": "http://127.0.0.1:1", "secret": "s" * 12, "api_key": "k"}
CREATING = {
    "POST /rules/starters": {"starters": ["Trust staff"]},
    "POST /decide": {"text": KIND[0]},
    "POST /decide/batch": {"comments": [{"text": KIND[0]}]},
    "POST /v1/moderations": {"input": KIND[0]},
    f"POST {ANALYZE}": SCORE,
    "POST /v1alpha1/comments:suggestscore": {
        "comment": {"text": "a"},
        "attributeScores": SUGGESTED,
    },
    "POST /communities": {"name": "new"},
    "PUT /rewards": {"published_ok": 1, "published_toxic": -1, "withheld": 0},
    "PATCH /controls": {"shadow": True},
    "PUT /webhook": {"url": None},
    "PUT /sharing": {"tunes_encoder": False},
    "PUT /notifications": {"addresses": None},
    "PUT /rules": {"rules": []},
    "POST /rules/bans": {"author": "u1"},
    "PUT /platforms/coral": {"secret": "s"},
    "PUT /platforms/discourse": FORUM,
    "POST /uploads": {"name": "a.csv"},
}


def names(http):
    return http.replica.read(communities.names)


def test_a_request_that_stores_nothing_creates_no_community(http):
    there, before = {"community": "unknown"}, every_row(http.replica.database)
    assert risks(http, community="unknown") == pytest.approx(risks(http))
    unstored = SCORE | {"doNotStore": True, "spanAnnotations": True}
    scores = ok(http.post(ANALYZE, json=unstored, params=there))["attributeScores"]
    assert scores.keys() == {"TOXICITY", "INSULT"}
    ok(http.post("/rules/try", json={"rules": [RULE]}, params=there))
    described = ok(http.get("/openapi.json"))["paths"]
    paths = [path for path, methods in described.items() if "get" in methods]
    paths += [route.path for router in pages.ROUTERS for route in router.routes]
    for path in paths:
        assert http.get(re.sub("{.*?}", "1", path), params=there).status_code < 500
    assert every_row(http.replica.database) == before
    there["kind"] = "raid"
    for route, (_, _, body) in ROUTES.items():  # Nor does a change of something that is not there.
        method, path = route.split()
        if method == "GET" or route in (*CREATING, "POST /keys"):
            continue
        answer = http.request(method, re.sub("{.*?}", "1", path), json=body, params=there)
        assert "errors" not in answer.text, route  # The body was valid, so the route has run.
        assert names(http) == ["default"], route


def test_refused_calls_are_reported_without_filling_the_store(admin, monkeypatch):
    monkeypatch.setattr(site_warnings, "MOST_STRAYS", 3)
    unknown = SCORE | {"requestedAttributes": {"WIT": {}}, "doNotStore": True}
    for name in ("default", *"abcde"):
        assert admin.post(ANALYZE, json=unknown, params={"community": name}).status_code == 400
    warned = sorted(each.community for each in admin.replica.read(site_warnings.open_ones))
    assert (warned, names(admin)) == (["c", "d", "default", "e"], ["default"])


def test_every_way_to_create_a_community_counts_against_the_limit(serve):
    http = serve(communities_per_key=1)
    for route, body in CREATING.items():
        method, path = route.split()
        ok(http.request(method, path, json=body, params={"community": "new"}))
        other = {"name": "other"} if path == "/communities" else body
        refused = http.request(method, path, json=other, params={"community": "other"})
        assert refused.status_code == 403, route
        assert "cannot create the community 'other'" in refused.text
        assert "TACTFUL_COMMUNITIES_PER_KEY" in refused.text
        assert names(http) == ["default", "new"]
        ok(http.delete("/communities/new"))


def test_the_limit_holds_across_replicas_and_restarts_for_each_key(serve, database_url):
    def start():
        http = serve(database_url=database_url, admin_key="sesame", communities_per_key=5)
        http.headers["Authorization"] = "Bearer sesame"
        return http

    def send(http, *wanted, headers=None):
        comments = [{"text": KIND[0], "community": name} for name in wanted]
        return http.post("/decide/batch", json={"comments": comments}, headers=headers).status_code

    first = start()
    _, site = new_key(first, "decide")
    second = start()
    assert send(first, *"abcdef", headers=site) == 403  # A batch creates all or none.
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda http: send(http, "a", headers=site), [first, second] * 4)) == {
            200
        }
        sent = pool.map(lambda n: send((first, second)[n % 2], f"c{n}", headers=site), range(16))
        assert sorted(sent) == [200] * 4 + [403] * 12
    restarted = start()
    assert send(restarted, "z", headers=site) == 403
    assert send(restarted, "z") == send(restarted, "z", "a", "default", headers=site) == 200
    assert len(names(restarted)) == 7
