import json
import re

import httpx
import pytest

from tactful_service.console import pages
from tests.conftest import serving
from tests.servers import refused, tactful
from tests.support import KIND, decide, eventually, new_key, ok

SCOPES = ("decide", "feedback", "moderate", "rules", "erase", "admin")
ANY, ADMIN, MODERATE = set(SCOPES), {"admin"}, {"moderate", "admin"}
DECIDE, FEEDBACK = {"decide", "admin"}, {"feedback", "admin"}
RULES = {"rules", "admin"}
TEXT, ONE = {"text": "hi", "community": "ours"}, {"decision_id": "{id}"}
LABEL = ONE | {"label": "ok"}
TABLE = {"published_ok": 1, "published_toxic": -1, "withheld": 0}
SCORED, SCORES = {"comment": {"text": "hi"}}, {"TOXICITY": {"summaryScore": {"value": 0}}}

# Each route has the scopes that may call it, the status for another community's key, and a body.
ROUTES = {
    "POST /decide": (DECIDE, 403, TEXT),
    "POST /decide/batch": (DECIDE, 403, {"comments": [TEXT]}),
    "POST /feedback": (FEEDBACK, 404, LABEL),
    "POST /feedback/batch": (FEEDBACK, 404, {"feedback": [LABEL]}),
    "POST /reports": (FEEDBACK, 404, ONE),
    "POST /appeals": (FEEDBACK, 404, ONE),
    "GET /reversals": (DECIDE | MODERATE, 403, None),
    "GET /reversals/unsent": (MODERATE, 403, None),
    "POST /reversals/unsent": (ADMIN, 403, None),
    "GET /model": (ANY, 403, None),
    "GET /metrics": (ANY, 403, None),
    "GET /queue": (MODERATE, 403, None),
    "GET /queue/counts": (MODERATE, 403, None),
    "POST /queue/leases": (MODERATE, 403, {}),
    "DELETE /queue/leases": (MODERATE, 403, None),
    "GET /authors": (MODERATE, 403, None),
    "GET /decisions/{id}/copies": (MODERATE, 404, None),
    "POST /verdicts/batch": (MODERATE, 202, {"verdicts": [LABEL]}),
    "POST /verdicts/undo/batch": (MODERATE, 200, {"verdicts": [ONE]}),
    "GET /transparency": (MODERATE, 403, None),
    "GET /transparency.csv": (MODERATE, 403, None),
    "GET /statement": (DECIDE | MODERATE, 403, None),
    "GET /platforms": (ADMIN, 403, None),
    "GET /platforms/wordpress.zip": (ADMIN, 200, None),
    "PUT /platforms/coral": (ADMIN, 403, {"secret": "s"}),
    "DELETE /platforms/coral": (ADMIN, 403, None),
    "PUT /platforms/discourse": (
        ADMIN,
        403,
        {"url": "http://127.0.0.1:9", "secret": "s" * 12, "api_key": "k"},
    ),
    "DELETE /platforms/discourse": (ADMIN, 403, None),
    "POST /coral/phase": (DECIDE, 403, {}),
    "POST /discourse/webhook": (ADMIN, 403, {}),  # It needs both `decide` and `feedback`.
    "POST /uploads": (ADMIN, 403, {"name": "past.csv"}),
    "PUT /uploads/{id}/parts/{number}": (ADMIN, 403, {}),
    "POST /uploads/{id}/tasks": (ADMIN, 403, {"task": "preview"}),
    "GET /uploads": (ADMIN, 403, None),
    "DELETE /uploads": (ADMIN, 403, None),
    "GET /console/import": (ADMIN, 403, None),
    "GET /console/import-report": (ADMIN, 403, None),
    "GET /retention": (ADMIN, 403, None),
    "GET /notifications": (ADMIN, 403, None),
    "PUT /notifications": (ADMIN, 403, {"addresses": None}),
    "POST /notifications/test": (ADMIN, 403, None),
    "POST /communities": (ADMIN, 403, {"name": "ours"}),
    "DELETE /communities/{name}": (ADMIN, 403, None),
    "GET /console/start": (ADMIN, 403, None),
    **{
        f"GET /console/{page}": (MODERATE, 403, None)
        for page in ("cards", "author", "copies", "alike", "communities", "transparency")
    },
    "GET /decisions": (MODERATE, 403, None),
    "GET /decisions/{id}": (MODERATE, 404, None),
    "GET /decisions/{id}/statement": (DECIDE | MODERATE, 404, None),
    "POST /verdicts": (MODERATE, 404, LABEL),
    "POST /verdicts/undo": (MODERATE, 404, ONE),
    "POST /try": (MODERATE, 403, {"text": "hi"}),
    "GET /rules": (MODERATE | RULES, 403, None),
    "PUT /rules": (RULES, 403, {"rules": []}),
    "POST /rules/try": (MODERATE, 403, {"rules": []}),
    "POST /rules/check": (MODERATE, 403, {"rules": []}),
    "POST /rules/read-list": (MODERATE | RULES, 403, {"text": "a"}),
    "POST /rules/read-file": (RULES, 403, {"name": "a", "content": "YWJj"}),
    "POST /rules/bans": (RULES, 403, {"author": "nobody"}),
    "POST /rules/bans/lift": (RULES, 403, {"author": "nobody"}),
    "POST /rules/lockdown": (RULES, 403, {"minutes": 0}),
    "POST /rules/starters": (RULES, 403, {"starters": ["Trust staff"]}),
    "POST /preview": (DECIDE, 403, TEXT),
    "DELETE /warnings": (MODERATE, 403, None),
    "GET /console/surge": (MODERATE, 403, None),
    "GET /progress": (MODERATE, 403, None),
    "GET /console/progress": (MODERATE, 403, None),
    "GET /console/manual": (MODERATE, 403, None),
    "GET /console/manual-figure": (MODERATE, 403, None),
    "GET /adviser": (MODERATE, 403, None),
    "POST /adviser/try": (ADMIN, 403, ONE),
    "GET /console/adviser": (MODERATE, 403, None),
    "GET /rules/hits": (MODERATE | RULES, 403, None),
    "GET /rules/versions": (MODERATE | RULES, 403, None),
    "GET /console/rules": (MODERATE, 403, None),
    "GET /console/upgrade": (ADMIN, 403, None),
    "GET /model/upgrade": (ADMIN, 403, None),
    "POST /model/upgrade": (ADMIN, 403, {}),
    "GET /stats": (MODERATE, 403, None),
    "GET /alerts": (MODERATE, 403, None),
    "GET /warnings": (MODERATE, 403, None),
    "GET /acts": (MODERATE, 403, None),
    "DELETE /acts/{id}": (MODERATE, 403, None),
    "DELETE /alerts": (ADMIN, 403, None),
    "GET /communities": (ANY, 200, None),
    "GET /rewards": (ANY, 403, None),
    "PUT /rewards": (ADMIN, 403, TABLE),
    "GET /controls": (MODERATE, 403, None),
    "PATCH /controls": (ADMIN, 403, {}),
    "GET /webhook": (ADMIN, 403, None),
    "PUT /webhook": (ADMIN, 403, {"url": None}),
    "GET /versions": (MODERATE, 403, None),
    "POST /rollback": (ADMIN, 403, {"version": 0}),
    "POST /retractions": (ADMIN, 403, {"key": "local"}),
    "POST /erasures": ({"erase", "admin"}, 403, {"author": "nobody"}),
    "GET /sharing": (MODERATE, 403, None),
    "PUT /sharing": (ADMIN, 403, {"tunes_encoder": False}),
    "GET /tunings": (ADMIN, 403, None),
    "POST /tunings": (ADMIN, 403, None),
    "GET /keys": (ADMIN, 403, None),
    "POST /keys": (ADMIN, 403, {"name": "more", "scopes": ["decide"]}),
    "DELETE /keys/{id}": (ADMIN, 403, None),
    **{
        f"GET /console/{page}": (MODERATE, 403, None)
        for page in ("", "queue", "search", "decision", "try", "dashboard", "history", "settings")
    },
    "POST /v1alpha1/comments:analyze": (DECIDE, 403, SCORED | {"requestedAttributes": SCORES}),
    "POST /v1alpha1/comments:suggestscore": (FEEDBACK, 403, SCORED | {"attributeScores": SCORES}),
    "POST /v1/moderations": (DECIDE, 403, {"input": "hi"}),
    "GET /console/keys": (ADMIN, 403, None),
}
# A key that is let in may still find nothing to do.
NEEDLESS = re.compile(
    "200 labels|no adviser|on the new model|no address|secret is not|no (upload|report|comment)"
)
# These routes need a key for all communities, even for the key's own community.
OPERATORS = re.compile(
    "/(webhook$(?<!discourse/webhook)|platforms/discourse|notifications|tunings|keys|metrics)"
)


@pytest.fixture(scope="module")
def site(policy, tmp_path_factory):
    with serving(policy, data_dir=tmp_path_factory.mktemp("keys"), admin_key="sesame") as http:
        http.headers["Authorization"] = "Bearer sesame"
        yield http


def test_the_walk_has_every_route(site):
    paths = ok(site.get("/openapi.json"))["paths"]
    routes = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    routes |= {f"GET {route.path}" for router in pages.ROUTERS for route in router.routes}
    assert routes - {"GET /healthz", "GET /readyz", "GET /$discovery/rest", "POST /batch"} == set(
        ROUTES
    )


@pytest.mark.parametrize("scope", SCOPES)
def test_every_route_for_a_scope_and_a_foreign_community(site, scope):
    id = decide(site, KIND[:1], "ours")[0]["decision_id"]
    spare, _ = new_key(site, "decide")
    reaches = {"all": None, "own": ["ours"], "foreign": ["theirs"]}
    keys = {name: new_key(site, scope, communities=own)[1] for name, own in reaches.items()}
    for route, (scopes, foreign, body) in ROUTES.items():
        method, path = route.replace("{id}", spare if "/keys" in route else id).split()
        path = path.replace("{name}", "ours").replace("{number}", "0")
        content = body is not None and json.dumps(body).replace("{id}", id)
        for name, key in keys.items():
            to_undo = {"decision_id": id, "label": "toxic"}
            site.post("/verdicts", json=to_undo, headers=key)
            query = {"community": "ours", "id": id, "name": "u1", "days": 7, "dry_run": True}
            query["kind"] = "raid"
            asked = {"params": query, "content": content or None}
            answer = site.request(method, path, headers=key, **asked)
            if scope not in scopes or (name != "all" and OPERATORS.search(route)):
                assert answer.status_code == 403, (route, name)
            elif name == "foreign":
                assert answer.status_code == foreign, (route, name)
                assert foreign >= 400 or "/verdicts" not in route or id in answer.json()["refused"]
            else:
                needless = NEEDLESS.search(answer.text)
                assert answer.is_success or needless, (route, name, answer.text)
            assert name != "foreign" or KIND[0] not in answer.text
    if scope in MODERATE:
        assert site.get(f"/console/decision?id={id}", headers=keys["foreign"]).status_code == 404
    assert ok(site.get("/communities", headers=keys["foreign"]))["communities"] == ["theirs"]


def test_a_key_for_one_community_acts_on_it_and_one_for_two_must_name_it(site):
    one, two = (new_key(site, "decide", communities=own)[1] for own in (["a"], ["a", "b"]))
    ok(site.post("/decide", json={"text": "hi"}, headers=one))
    assert ok(site.get("/model", headers=one))["community"] == "a"
    assert "'default'" in site.post("/decide", json={"text": "hi"}, headers=two).json()["detail"]


def test_a_rate_limit_counts_the_items_of_a_batch(site):
    _, key = new_key(site, "decide", per_minute=3)
    ok(site.post("/decide/batch", json={"comments": [{"text": "hi"}] * 4}, headers=key))
    answer = site.post("/decide", json={"text": "hi"}, headers=key)
    assert (answer.status_code, "3 a minute" in answer.text) == (429, True)
    assert 20 < int(answer.headers["retry-after"]) <= 40
    ok(site.post("/decide", json={"text": "hi"}))


def test_a_session_needs_its_token_to_change_anything_and_ends_with_its_key(site):
    id, key = new_key(site, "moderate")
    with httpx.Client(base_url=site.base_url) as browser:
        assert browser.get("/console/try").headers["location"].startswith("sign-in?to=try")
        assert (
            browser.post("/console/session", headers=new_key(site, "decide")[1]).status_code == 403
        )
        cookie = browser.post("/console/session", headers=key | {"Origin": "https://forum.example"})
        assert all(
            flag in cookie.headers["set-cookie"] for flag in ("HttpOnly", "Secure", "SameSite")
        )
        ok(browser.post("/console/session", headers=key))
        token = re.search(r'data-csrf="(\w+)"', browser.get("/console/try").text)[1]
        for sent, status in ({}, 403), ({"X-CSRF-Token": "0"}, 403), ({"X-CSRF-Token": token}, 200):
            assert browser.post("/try", json={"text": "hi"}, headers=sent).status_code == status
        ok(site.delete(f"/keys/{id}"))
        assert browser.get("/queue").status_code == 401
        assert browser.get("/queue", headers=key).status_code == 401


def test_keys_from_the_command_lock_a_running_service_and_are_stored_hashed(serve, tmp_path):
    http = serve()
    assert "first key" in http.post("/keys", json={"name": "x", "scopes": ["decide"]}).text

    def keys(*arguments):
        return tactful("keys", *arguments, "--data-dir", tmp_path)

    secret = keys("create", "forum", "--scopes", "Decide, feedback").stdout.strip()
    eventually(lambda: http.get("/model").status_code == 401)
    ok(http.get("/model", headers={"Authorization": f"Bearer {secret}"}))
    assert not any(secret.encode() in file.read_bytes() for file in tmp_path.glob("tactful.db*"))
    keys("revoke", secret.split("_")[1])
    [listed] = json.loads(keys("list", "--json").stdout)
    assert (listed["scopes"], bool(listed["revoked_at"])) == (["decide", "feedback"], True)
    refused(keys("create", "x", "--scopes", "root"), "scopes")
