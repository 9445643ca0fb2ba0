"""The adviser's page and its reasons on cards, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.adviser import advising, by_the_word
from tests.service.browser import MARKUP, PHONE, assert_accessible, shoot
from tests.support import KIND, eventually, feed, ok, post

SALE = "Selling my old sofa, pick up only"


@pytest.fixture
def site(serve):
    with advising() as adviser:
        adviser.answer = lambda comment: by_the_word(comment) | {"reason": MARKUP}
        http = serve(admin_key="sesame", adviser_url=adviser.url)
        http.headers["Authorization"] = "Bearer sesame"
        http.adviser = adviser
        yield http


def test_guidelines_are_tried_saved_acted_on_and_changed(site, visit):
    post(site, KIND[0], id=0)
    post(site, SALE, id=1)
    page = visit("adviser", **PHONE)
    expect(page.get_by_text("Texts leave this server")).to_be_visible()
    page.get_by_role("textbox", name="Guidelines").fill("No selling.")
    page.get_by_role("button", name="Try on stored comments").dblclick()
    expect(page.locator(".tried .said")).to_have_text(
        [f"Breaks the guidelines. {MARKUP}", f"OK. {MARKUP}"]
    )
    assert ["No selling." in r["messages"][0]["content"] for r in site.adviser.requests] == [
        True
    ] * 2
    assert (feed(site), ok(site.get("/controls"))["guidelines"]) == ([], None)
    assert_accessible(page)
    shoot(page, "adviser-try")

    page.get_by_label("What it does").select_option("act")
    page.get_by_label("The largest share").fill("1")
    page.get_by_role("button", name="Save").click()
    eventually(lambda: ok(site.get("/adviser"))["weeks"][0]["calls"] == 4)
    page.goto("queue")
    card = page.locator("article", has_text=SALE)
    expect(card).to_contain_text("withheld by the adviser")
    expect(card.locator(".advice")).to_contain_text(MARKUP)
    shoot(page, "adviser-card")

    page.goto("adviser")
    page.get_by_role("textbox", name="Guidelines").fill("Anything goes.")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("2 answers came under earlier guidelines")).to_be_visible()
    expect(page.get_by_role("cell", name="400")).to_be_visible()
    assert_accessible(page)
    shoot(page, "adviser-changed")
    page.get_by_role("button", name="Retract the earlier answers").click()
    expect(page.get_by_text("came under earlier guidelines")).to_be_hidden()
    assert feed(site) == [("1", "withhold"), ("1", "publish")]
