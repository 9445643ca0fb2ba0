"""These fixtures open the console in Chromium. If SCREENSHOTS names a folder, pages are saved."""

import os
import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support import control

PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True}
MARKUP = (
    "</p><script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">{{7*7}}"
)


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=15_000)  # Other tests share the cores.
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("google-chrome")
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def site(serve):
    http = serve(admin_key="sesame")
    http.headers["Authorization"] = "Bearer sesame"
    control(http, exploring=False)
    return http


@pytest.fixture
def visit(browser, site):
    """Open a page by signing in. An error in it, or a call elsewhere, fails the test."""
    faults, contexts = [], []

    def opened(path, key="sesame", is_new=False, **device):
        seen = [] if is_new else [{"name": "aboutSeen", "value": "yes"}]  # the queue's introduction
        state = {"origins": [{"origin": str(site.base_url), "localStorage": seen}]}
        base_url = f"{site.base_url}/console/"
        contexts.append(browser.new_context(base_url=base_url, storage_state=state, **device))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(str(site.base_url)) or faults.append(r.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(path)
        page.get_by_label("Your key").fill(key)
        page.keyboard.press("Enter")
        page.wait_for_url(f"**/console/{path}*")
        return page

    yield opened
    for context in contexts:
        context.close()
    assert faults == []


def assert_accessible(page):
    found = Axe().run(page)
    assert found.violations_count == 0, found.generate_report()


def questions(page):
    """Return a list that gathers what the page asks before it acts."""
    asked = []
    page.on("dialog", lambda dialog: asked.append(dialog.message))
    return asked


def shoot(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)
