"""Before the first key, a caller with no key may do only what a site may."""

import json
import re

import httpx
import pytest
from playwright.sync_api import expect

from tactful.process import loopback
from tests.servers import tactful
from tests.service.browser import assert_accessible, shoot
from tests.support import KIND, ok


@pytest.fixture
def keyless(serve):
    with httpx.Client(base_url=serve().base_url) as http:
        yield http


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer guessed"}])
def test_the_readmes_calls_work_and_nothing_of_a_moderator_or_admin(keyless, headers):
    keyless.headers.update(headers)
    made = ok(keyless.post("/decide", json={"text": KIND[0], "id": 1}))
    about = {"decision_id": made["decision_id"], "label": "ok"}
    ok(keyless.post("/feedback", json=about))
    ok(keyless.get("/reversals"))
    for method, path, body in [
        ("POST", "/keys", {"name": "mine", "scopes": ["admin"]}),
        ("POST", "/verdicts", about),
        ("GET", "/decisions", None),
        ("PUT", "/webhook", {"url": "http://127.0.0.1:1/"}),
        ("PATCH", "/controls", {"shadow": True}),
        ("POST", "/erasures", {"id": 1}),
    ]:
        answer = keyless.request(method, path, json=body)
        assert (answer.status_code, "tactful keys create" in answer.text) == (403, True), path
    assert keyless.post("/console/session").status_code == 401
    page = keyless.get("/console/queue", follow_redirects=True)
    assert (page.url.path, "There is no key yet" in page.text) == ("/console/sign-in", True)


def test_the_printed_link_makes_one_key_and_signs_in(launch, browser):
    service = launch("serve").ready()
    lines = [json.loads(line) for line in service.log.read_text().splitlines()]
    [link] = re.findall(r"http://\S+#\w+", " ".join(str(list(line.values())) for line in lines))
    page = browser.new_page()
    page.goto(link[:-1])
    page.get_by_label("Your name").fill("Ada")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("This link does not work")
    page.goto(link)
    assert_accessible(page)
    shoot(page, "first-key")
    page.get_by_role("button", name="Create my key").dblclick()
    expect(page.get_by_role("heading", name="Get started")).to_be_visible()
    secret = page.locator(".secret code").inner_text()
    keys = ok(service.http.get("/keys", headers={"Authorization": f"Bearer {secret}"}))["keys"]
    assert [(key["name"], key["scopes"]) for key in keys] == [("Ada", ["admin"])]
    assert service.http.get("/keys").status_code == 401
    page.goto(link)
    expect(page.get_by_role("heading", name="This link is used up")).to_be_visible()
    page.close()


def test_a_command_of_the_same_user_finds_the_token_and_nobody_else_can(launch, tmp_path):
    service = launch("serve").ready()
    file = loopback.token_file(service.http.base_url.port)
    assert file.stat().st_mode & 0o777 == 0o600
    assert loopback.find_token(service.http.base_url.copy_with(host="forum.example")) is None
    rows = [f'"{text}",{n % 2}' for n, text in enumerate(KIND)]
    (tmp_path / "few.csv").write_text("\n".join(["text,label", *rows]))
    result = tactful("replay", tmp_path / "few.csv", "--url", service.url, "--steps", 1)
    assert result.returncode == 0, result.stderr
    assert ok(service.http.get("/communities"))["communities"] == ["default"]
