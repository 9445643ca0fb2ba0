"""In Chromium, no work on a rule is lost, and the page says why a rule does nothing."""

import json

import pytest
from playwright.sync_api import expect

from tests.service.browser import questions
from tests.service.test_rules_page import FRUIT, press, stored
from tests.support import OFFERS, control, decide, ok, post, put_rules

SALES = {"name": "No sales", "when": {"like": OFFERS}, "then": "review"}


def go_back(page, change):
    with page.expect_navigation():
        page.locator(".change", has_text=change).get_by_role("button").click()


def test_examples_come_back_after_a_file_and_a_page_admits_those_that_cannot(site, visit):
    put_rules(site, SALES)
    page = visit("rules")
    file = {"name": "r.json", "mimeType": "", "buffer": json.dumps({"rules": [FRUIT]}).encode()}
    with page.expect_navigation():
        page.get_by_label("Load from a file").set_input_files(file)
    go_back(page, "added “No sales”")
    expect(page.get_by_role("status")).to_have_text("Restored.")
    assert stored(site) == [SALES]

    press(page, "Delete")
    with page.expect_navigation():
        page.locator(".change").last.get_by_role("button").click()
    expect(page.get_by_role("status")).to_contain_text("The examples of “No sales” were deleted")


def test_an_example_of_an_earlier_version_goes_with_its_erased_comment(site):
    post(site, OFFERS[0], author="seller")
    put_rules(site, SALES)
    ok(site.put("/rules", json={"rules": [FRUIT], "keep_examples": True}))
    ok(site.post("/erasures", json={"author": "seller"}))
    assert ok(site.get("/rules?version=1"))["rules"][0]["when"]["like"] == OFFERS[1:]


def test_a_draft_outlasts_a_starter_a_move_and_a_new_sign_in(site, visit):
    put_rules(site, FRUIT, FRUIT | {"name": "Still no fruit"})
    page = visit("rules")
    page.get_by_role("button", name="Add a rule").click()
    words = page.get_by_label("Words or phrases")
    words.fill("spoiler\nending")
    press(page, "Trust staff")
    press(page, "Up", "Still no fruit")
    expect(words).to_have_value("spoiler\nending")
    page.context.clear_cookies()
    page.reload()
    page.get_by_label("Your key").fill("sesame")
    page.keyboard.press("Enter")
    expect(words).to_have_value("spoiler\nending")

    asked = questions(page)
    page.get_by_role("button", name="Edit").last.click()
    assert asked == ["The rule in the editor is not saved. Discard it?"]
    expect(words).to_have_value("pineapple")


def test_a_trial_says_why_a_rule_caught_nothing(site, visit):
    decide(site, ["A pineapple", "One more pineapple"])
    put_rules(site, FRUIT, FRUIT | {"name": "Late"}, FRUIT | {"name": "Dormant", "enabled": False})
    page = visit("rules")
    page.get_by_role("button", name="Try them all").click()
    expect(page.locator("#trial")).to_contain_text(
        "Dormant would have caught 0. It is switched off"
    )
    page.locator("article", has_text="Dormant").get_by_role("button", name="Edit").click()
    page.get_by_role("button", name="Try on stored comments").click()
    why = "Dormant would have caught 0. It matches 2 comments, but the rule “No fruit” comes first."
    expect(page.locator("#trial")).to_contain_text(why)


def test_allowing_swearing_ends_the_ban_on_it(site, visit):
    page = visit("rules")
    press(page, "No swearing")
    assert post(site, "This is a fucking good soup")["action"] == "withhold"
    press(page, "Allow swearing")
    assert post(site, "This is a fucking good cake")["action"] == "publish"


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"rules": [{"name": "a", "when": ', "is damaged"), ("[1, 2]", "not a file of rules")],
)
def test_a_damaged_file_is_no_list_of_words(site, visit, content, cause):
    page = visit("rules")
    file = {"name": "rules.json", "mimeType": "", "buffer": content.encode()}
    page.get_by_label("Load from a file").set_input_files(file)
    expect(page.get_by_role("status")).to_contain_text(cause)


def test_a_colleagues_guidelines_are_shown_before_they_are_replaced(site, visit):
    page = visit("adviser")
    control(site, guidelines="No selling.")
    asked = questions(page)
    page.get_by_label("Guidelines").fill("No spoilers.")
    press(page, "Save")
    assert "changed the guidelines to:\n\nNo selling." in asked[0]
