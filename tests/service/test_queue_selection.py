"""In Chromium, the queue labels the comments that the moderator means, and says what that did."""

import pytest
from playwright.sync_api import expect

from tests.service.browser import PHONE, assert_accessible, questions, shoot
from tests.service.test_queue_page import labels, moderator, press, shown
from tests.support import (
    DISTRESS,
    ORDINARY,
    RUDE,
    control,
    decide,
    eventually,
    judge,
    ok,
    post,
    record,
    report,
)


@pytest.fixture(autouse=True)
def steady(site):
    control(site, audit_share=0, learning=False)


def test_a_key_labels_the_selected_comments_and_no_other(site, visit):
    decide(site, ORDINARY[:4])
    page = visit("queue")
    cards, asked = shown(page), questions(page)
    press(page, "xjxjxjt")
    eventually(lambda: labels(site, cards) == ["toxic"] * 3 + [None])
    assert asked == ["Withhold 3 comments in “default”?"]


def test_a_key_in_the_list_of_categories_keeps_the_category(site, visit):
    made = post(site, RUDE[0])
    page = visit("queue")
    page.get_by_label("Category").first.select_option("spam")
    page.get_by_label("Category").first.focus()
    press(page, "t")
    assert eventually(lambda: record(site, made)["label"]) == "toxic"
    assert record(site, made)["category"] == "spam"


def test_a_skipped_comment_stays_away_after_back(site, visit):
    decide(site, ORDINARY[:3])
    page = visit("queue")
    _, *others = shown(page)
    press(page, "s")
    page.keyboard.press("Enter")
    page.wait_for_url("**/decision?id=*")
    page.go_back()
    expect(page.locator("article:focus")).to_have_attribute("data-id", others[0]["decision_id"])
    assert shown(page) == others


def test_a_report_rises_in_an_open_queue_and_keeps_the_chosen_category(site, visit):
    decide(site, ORDINARY[:3])
    page = visit("queue")
    last = shown(page)[-1]
    page.locator("article").last.get_by_label("Category").select_option("spam")
    page.locator("article").first.focus()
    report(site, last)
    expect(page.locator("article").first).to_contain_text("1 report")
    expect(page.locator("article").first.get_by_label("Category")).to_have_value("spam")
    assert shown(page)[0] == last


def test_an_appealed_comment_is_published_from_a_list(site, visit):
    made = post(site, RUDE[0])
    ok(site.post("/appeals", json={"decision_id": made["decision_id"], "message": "A joke!"}))
    page = visit("search")
    expect(page.get_by_text("A joke!")).to_be_visible()
    page.get_by_label("Select", exact=True).check()
    page.get_by_role("button", name="Publish all").click()
    expect(page.get_by_role("status")).to_contain_text("The site is being told to publish it.")
    assert record(site, made)["appeal"] == "granted"


def test_a_verdict_says_what_it_did(site, visit):
    offer = "My old blue kayak and its paddles are for sale, pick up only"
    post(site, RUDE[0])
    page = visit("queue")
    press(page, "t")
    expect(page.get_by_role("status")).to_have_text("Saved. The site has it withheld already.")
    judge(site, post(site, offer, author="first"), "toxic")
    for author in "abcd":
        post(site, offer, author=author)
    page.reload()
    press(page, "o")
    said = "The site is being told to publish 4 comments. 3 copies were published with it."
    expect(page.get_by_role("status")).to_contain_text(said)


def test_the_introduction_is_open_until_it_is_closed_and_leads_to_the_manual(site, visit):
    post(site, RUDE[0], id="post-17")
    page = visit("queue", moderator(site), is_new=True, **PHONE)
    expect(page.get_by_text("Tactful reads each new comment")).to_be_in_viewport()
    expect(page.locator("article")).to_contain_text("id post-17")
    assert_accessible(page)
    shoot(page, "phone-introduction")
    page.get_by_role("link", name="More in the manual").click()
    expect(page.get_by_role("heading", name="The queue", exact=True)).to_be_in_viewport()
    page.go_back()
    page.get_by_text("What is this page?").click()
    page.wait_for_function("() => localStorage.aboutSeen")
    page.reload()
    expect(page.get_by_text("Tactful reads each new comment")).to_be_hidden()


def test_the_menu_shows_urgent_comments_in_the_other_communities_of_a_key(site, visit):
    for community in ("games", "games", "news"):
        post(site, DISTRESS, community=community, author=community)
    page = visit("queue", moderator(site, communities=["default", "news"]))
    page.get_by_text("1 urgent elsewhere").click()
    assert "games" not in page.content()
    page.get_by_role("link", name="news 1 urgent").click()
    expect(page.locator("article")).to_contain_text(DISTRESS)


def test_on_a_phone_undo_and_revoke_are_within_reach(site, visit):
    decide(site, ORDINARY[:10])
    moderator(site, communities=["default", "a-community-with-a-long-name"])
    page = visit("queue", **PHONE)
    page.get_by_role("button", name="OK, publish").last.tap()
    expect(page.get_by_role("button", name="Undo")).to_be_in_viewport(ratio=1)
    page.goto("keys")
    expect(page.get_by_role("button", name="Revoke").first).to_be_in_viewport(ratio=1)
    shoot(page, "phone-keys")


def test_what_is_chosen_on_a_selected_card_holds(site, visit):
    decide(site, RUDE[:2])
    page = visit("queue")
    cards, first = shown(page), page.locator("article").first
    first.get_by_label("Category").select_option("spam")
    first.get_by_label("Learn from it").uncheck()
    first.focus()
    with page.expect_request("**/verdicts/batch*") as sent:
        press(page, "xjxt")
    chosen = [(each["category"], each["teach"]) for each in sent.value.post_data_json["verdicts"]]
    assert chosen == [("spam", False), (None, True)]
    eventually(lambda: labels(site, cards) == ["toxic"] * 2)
