"""These tests use the service through real nginx, on each of the shipped configurations."""

import json
from urllib.parse import quote

import httpx
import pytest
from playwright.sync_api import expect

from tactful.store.transactions.uploads import PART_BYTES
from tactful_service.console.pages import ROUTERS
from tactful_service.http.bodies import MAX_BODY_BYTES
from tests.conftest import serving
from tests.deploy.nginx import shipped_nginx
from tests.service.browser import shoot
from tests.support import KIND, RUDE, eventually, label, ok, post

ADMIN = {"Authorization": "Bearer sesame"}
CONFIGURATIONS = ["own-host", "sub-path"]
under_a_sub_path = pytest.mark.parametrize("proxy", ["sub-path"], indirect=True)


@pytest.fixture(scope="module")
def service(policy, tmp_path_factory):
    with serving(policy, data_dir=tmp_path_factory.mktemp("data"), admin_key="sesame") as http:
        yield http


@pytest.fixture(scope="module", params=CONFIGURATIONS)
def proxy(request, service, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nginx")
    with shipped_nginx(request.param, folder, service.base_url.port) as running:
        yield running


@pytest.fixture
def through(proxy):
    with proxy.client(**ADMIN) as client:
        yield client


@pytest.fixture
def page(browser, proxy):
    """Yield a page. A failed request, or one that leaves Tactful's path, fails the test."""
    context = browser.new_context(base_url=f"{proxy.url}/console/", ignore_https_errors=True)
    opened, faults = context.new_page(), []
    opened.on("pageerror", faults.append)
    opened.on("request", lambda r: r.url.startswith((proxy.url, "data:")) or faults.append(r.url))
    opened.on("response", lambda r: r.status < 400 or faults.append((r.url, r.status)))
    yield opened
    context.close()
    assert faults == []


def sign_in(page):
    page.get_by_label("Your key").fill("sesame")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    page.wait_for_load_state()


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_a_service_without_a_key_refuses_what_comes_through_it(name, http, tmp_path):
    with (
        shipped_nginx(name, tmp_path, http.base_url.port) as proxy,
        proxy.client(Host="localhost") as client,
    ):
        answer = client.post("/keys", json={"name": "x", "scopes": ["admin"]})
    assert (answer.status_code, "forwarding header" in answer.text) == (403, True)


def test_the_largest_requests_pass_and_refusals_are_the_services_own(through):
    batch = json.dumps({"comments": [{"text": text} for text in KIND]})
    made = ok(through.post("/decide/batch", content=batch.ljust(MAX_BODY_BYTES)))
    assert len(made["decisions"]) == len(KIND)
    too_large = through.post("/decide/batch", content=batch.ljust(MAX_BODY_BYTES + 1))
    assert (too_large.status_code, "4 MiB" in too_large.json()["detail"]) == (413, True)
    upload = ok(through.post("/uploads", json={"name": "past.csv"}))
    ok(through.put(f"/uploads/{upload['id']}/parts/0", content=b"a" * PART_BYTES))
    ok(through.delete("/uploads"))


def test_the_longest_address_of_the_queue_passes_and_no_answer_is_cached(proxy, through):
    id = post(through, KIND[0])["decision_id"]
    longest = {"keep": [id] * 60, "skip": [id] * 100}
    assert through.get("/console/cards", params=longest).status_code == 200
    assert "expires" not in through.get(f"/decisions/{id}").headers
    with proxy.client() as visitor:
        assert visitor.get("/console/cards", params=longest).status_code == 303
        assert visitor.get(f"/decisions/{id}").status_code == 401


def test_a_name_in_a_path_arrives_as_it_was_sent(through):
    names = ["news/../games", "news//local", "50% off? é"]
    for name in [*names, "games", "news/local"]:
        post(through, KIND[0], community=name)
    for name in names:
        ok(through.delete(f"/communities/{quote(name, safe='')}"))
    for name, status in dict.fromkeys(names, 404).items() | {("games", 200), ("news/local", 200)}:
        assert through.get("/model", params={"community": name}).status_code == status, name


def test_links_and_redirects_keep_the_public_address(proxy, through):
    through.headers.update({"X-Forwarded-Host": "other.example", "X-Forwarded-Prefix": "/other"})
    assert ok(through.get("/$discovery/rest"))["rootUrl"] == f"{proxy.url}/"
    notifications = ok(through.put("/notifications", json={"addresses": None}))
    assert notifications["console_url"] == f"{proxy.url}/console/"
    assert f"curl {proxy.url}/decide " in through.get("/console/start").text
    redirects = {"": "/console/", "/console": "/console/", "/docs/": "/docs"}
    redirects |= {"/console/try/?community=default": "/console/try?community=default"}
    for asked, reached in redirects.items():
        answer = through.get(proxy.url + asked, follow_redirects=True)
        assert (answer.status_code, answer.url) == (200, proxy.url + reached)
    assert through.post("/decide/", json={"text": "hi"}, follow_redirects=True).json()["action"]


def test_a_key_in_the_query_works_and_is_in_no_access_log(proxy):
    body = {"comment": {"text": KIND[0]}, "requestedAttributes": {"TOXICITY": {}}}
    with proxy.client() as site:
        ok(site.post("/v1alpha1/comments:analyze?key=sesame", json=body))
        site.get(f"{proxy.origin}/the-last-request")

    def logs():
        return "".join(file.read_text() for file in proxy.folder.glob("*.log"))

    eventually(lambda: "the-last-request" in logs())
    assert "sesame" not in logs()


@pytest.mark.parametrize("proxy", ["own-host"], indirect=True)
def test_plain_http_is_sent_to_https(proxy):
    answer = httpx.get(f"http://127.0.0.1:{proxy.plain_port}/console/?community=a")
    assert answer.headers["location"] == "https://127.0.0.1/console/?community=a"


@under_a_sub_path
def test_the_cookie_stays_under_the_sub_path_and_ends_with_the_sign_out(proxy, page):
    page.goto("rules")
    sign_in(page)
    assert page.url.startswith(f"{proxy.url}/console/rules")
    [cookie] = page.context.cookies()
    assert (cookie["path"], cookie["secure"], cookie["httpOnly"]) == ("/tactful", True, True)
    forum = page.context.new_page()
    assert forum.goto(f"{proxy.origin}/tactful-news").text() == "The forum got the cookies []"
    with page.expect_event("load"):
        page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Your key")).to_be_visible()
    assert page.context.cookies() == []


@under_a_sub_path
def test_every_page_works_under_the_sub_path_and_links_stay_there(proxy, through, page):
    made = post(through, RUDE[0], author="ann")
    queries = dict.fromkeys(["decision", "copies", "alike"], f"?id={made['decision_id']}")
    queries["author"] = "?name=ann"
    names = {route.path.removeprefix("/console/") for each in ROUTERS for route in each.routes}
    page.goto(proxy.url)
    sign_in(page)
    bare = {"cards", "import-report", "manual-figure"}  # These have no links or files.
    for name in sorted(names - bare):
        page.goto(f"./{name}{queries.get(name, '')}")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        links = page.locator("a[href]").evaluate_all("links => links.map((link) => link.href)")
        assert [link for link in links if not link.startswith(f"{proxy.url}/")] == []
        shoot(page, f"sub-path-{name or 'landing'}")
    page.goto(f"decision{queries['decision']}")
    with page.expect_event("load"):
        page.get_by_role("button", name="Toxic, withhold").click()
    assert label(through, made) == "toxic"


@under_a_sub_path
def test_the_reference_sends_its_calls_under_the_sub_path(proxy, page):
    def with_one_route(request):  # The page takes many seconds to work through them all.
        whole = request.fetch().json()
        paths = {"/healthz": whole["paths"]["/healthz"]}
        request.fulfill(json=whole | {"paths": paths, "components": {}})

    page.route("**/openapi.json", with_one_route)
    page.goto(f"{proxy.url}/docs/")
    page.locator('[data-path="/healthz"]').click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/healthz") as sent:
        page.get_by_role("button", name="Execute").click()
    assert (sent.value.url, sent.value.status) == (f"{proxy.url}/healthz", 200)
    shoot(page, "sub-path-docs")


def test_behind_another_proxy_the_sub_path_comes_from_the_page_or_the_setting(serve):
    http = serve(admin_key="sesame", public_url="https://forum.example/mod/")
    for headers, path in [
        ({}, "/mod"),
        ({"Referer": "https://forum.example/latest"}, "/mod"),
        ({"Referer": "https://forum.example/a/b/console/sign-in?to=x/console/"}, "/a/b"),
        ({"Referer": "http://localhost:8000/console/sign-in"}, ""),
        ({"X-Forwarded-Prefix": "/"}, ""),
        ({"X-Forwarded-Prefix": "//a; Domain=b/"}, "/a%3B%20Domain=b"),
    ]:
        http.cookies.clear()
        cookie = http.post("/console/session", headers=ADMIN | headers).headers["set-cookie"]
        assert f"Path={path or '/'};" in cookie
        servers = ok(http.get("/openapi.json", headers=headers)).get("servers")
        assert servers == ([{"url": path}] if path else None)
    assert (
        "curl https://forum.example/mod/decide " in http.get("/console/start", headers=ADMIN).text
    )
