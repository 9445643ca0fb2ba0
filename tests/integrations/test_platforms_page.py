"""The console's card of platforms, in Chromium."""

import zipfile

from playwright.sync_api import expect

from tests.integrations.discourse import Discourse
from tests.service.browser import assert_accessible, shoot
from tests.support import ROOT, eventually, ok


def test_the_plugin_is_offered(visit):
    page = visit("settings")
    page.get_by_text("WordPress", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the plugin").click()
    folder = ROOT / "integrations/wordpress"
    files = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    with zipfile.ZipFile(download.value.path()) as plugin:
        assert set(plugin.namelist()) == files


def test_a_forum_is_joined_and_changed_without_its_secrets(site, visit):
    with Discourse(webhook=None) as forum:
        page = visit("settings")
        page.get_by_text("Discourse", exact=True).click()
        page.get_by_label("The forum's URL").fill(forum.url)
        page.get_by_label("The webhook's secret").fill("short")
        page.get_by_label("An API key").fill(forum.READ_ONLY_KEY)
        page.get_by_role("button", name="Join the forum").click()
        expect(page.locator("small.error")).to_contain_text("12 characters")
        page.get_by_label("The webhook's secret").fill(forum.SECRET)
        page.get_by_role("button", name="Join the forum").click()
        save = page.get_by_role("button", name="Save the forum's settings")
        expect(save).to_be_visible()
        eventually(lambda: ok(site.get("/warnings"))["warnings"], 20)
        page.get_by_label("Private categories").fill("3\n12")
        with page.expect_navigation():
            save.click()
        expect(page.get_by_text("may only read")).to_be_visible()
        expect(page.get_by_label("Private categories")).to_have_value("3\n12")
        assert ok(site.get("/platforms"))["discourse_private_categories"] == [3, 12]
        page.get_by_text("WordPress", exact=True).click()
        assert_accessible(page)
        shoot(page, "platforms")
        with page.expect_navigation():
            page.get_by_role("button", name="Leave the forum").click()
        assert ok(site.get("/warnings"))["warnings"] == []
        forum.shutdown()
