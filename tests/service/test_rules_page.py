"""These tests use the rules page in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from tests.service.browser import MARKUP, PHONE, assert_accessible, questions, shoot
from tests.support import KIND, decide, judge, new_key, ok, post, put_rules

FRUIT = {"name": "No fruit", "when": {"words": ["pineapple"]}, "then": "withhold"}


def stored(site):
    return ok(site.get("/rules"))["rules"]


def press(page, name, rule=None):
    within = page.locator("article", has_text=rule) if rule else page
    with page.expect_navigation():
        within.get_by_role("button", name=name, exact=True).click()


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_rules_are_tried_added_ordered_and_switched_off(site, visit, device):
    made = decide(site, [f"Pineapple is good {MARKUP}", "A ripe mango, please", KIND[0]])
    judge(site, made[0], "ok")
    page, size = visit("rules", **device), "phone" if device else "desktop"
    page.get_by_role("button", name="Add a rule").click()
    page.get_by_role("textbox", name="Name A statement").fill(MARKUP)
    page.get_by_label("Words or phrases").fill("pineapple, mango\r\n\n  passion fruit \npineapple")
    page.get_by_label("Patterns").fill("(a")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#refusal")).to_contain_text(
        "Patterns, number 1: This is not an RE2 pattern"
    )
    page.get_by_label("Patterns").fill("")
    page.get_by_role("button", name="Try on stored comments").click()
    expect(page.locator("#trial")).to_contain_text("caught 2, and changed the action on 2")
    expect(page.locator("#trial li").first).to_have_text(f"approved Pineapple is good {MARKUP}")
    shoot(page, f"{size}-rules-editor")
    assert stored(site) == []
    page.get_by_role("button", name="Save", exact=True).dblclick()
    with page.expect_navigation():
        page.get_by_role("button", name="Save them all").dblclick()
    words = ["pineapple", "mango", "passion fruit"]
    assert stored(site) == [{"name": MARKUP, "when": {"words": words}, "then": "review"}]

    judge(site, post(site, "One more mango for me"), "ok")
    for starter in ("Hold newcomers' links", "Trust staff", "Allow swearing"):
        press(page, starter)
    press(page, "Up", "Links from newcomers")
    press(page, "Switch off", "Swearing is allowed")
    assert [(rule["name"], rule.get("enabled", True)) for rule in stored(site)] == [
        ("Swearing is allowed", False),
        ("Staff are trusted", True),
        ("Links from newcomers", True),
        (MARKUP, True),
    ]
    expect(page.locator("article").nth(3)).to_contain_text("1 hit; 1 overturned, of 1")
    assert page.locator("main img, main script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate("innerWidth") == page.viewport_size["width"]
    shoot(page, f"{size}-rules")


def test_editing_keeps_what_was_not_touched_and_a_colleagues_change(site, visit):
    when = {"words": ["a, b"], "pattern": " x ", "scores_over": {"spam": 0.35}, "has": ["link"]}
    when |= {"like": ["Two\nlines"], "authors": ["u 1"], "approved_under": 0, "roles": ["staff"]}
    whole = {"name": "Whole", "when": when, "then": "publish", "urgent": True, "enabled": False}
    ok(site.put("/rules", json={"rules": [whole]}))
    page, other = visit("rules"), visit("rules")
    page.get_by_role("button", name="Edit").click()
    page.get_by_role("textbox", name="Name A statement").fill("Renamed")
    press(other, "No swearing")
    press(page, "Save")
    assert [rule["name"] for rule in stored(site)] == ["Renamed", "No swearing", "Profanity"]
    assert stored(site)[0] == whole | {"name": "Renamed"}

    press(other, "Delete", "Whole")  # That page is out of date.
    expect(other.get_by_role("status")).to_contain_text("Your change was not stored")
    page.locator("article", has_text="No swearing").get_by_role("button", name="Edit").click()
    page.get_by_label("Words or phrases").fill("heck")
    press(other, "Switch off", "No swearing")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#refusal")).to_contain_text(
        "KEY has changed this rule. It is switched off"
    )
    asked = questions(page)
    press(page, "Save")
    assert "Replace that by your version?" in asked[0]
    assert (stored(site)[1]["when"], stored(site)[1]["enabled"]) == ({"words": ["heck"]}, False)


def test_rules_go_to_a_file_and_back_and_to_an_earlier_version(site, visit, tmp_path):
    ok(site.put("/rules", json={"rules": [FRUIT]}))
    page = visit("rules")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save to a file").click()
    saved = download.value.path().read_text()
    assert json.loads(saved) == {"rules": [FRUIT]}
    press(page, "Delete")
    (tmp_path / "other.json").write_text('{"pineapple": "mango"}')
    page.get_by_label("Load from a file").set_input_files(tmp_path / "other.json")
    expect(page.get_by_role("status")).to_contain_text("not a file of rules")
    (tmp_path / "rules.json").write_text(saved, "utf-8-sig")
    with page.expect_navigation():
        page.get_by_label("Load from a file").set_input_files(tmp_path / "rules.json")
    assert stored(site) == [FRUIT]
    with page.expect_navigation():
        page.locator(".change", has_text="deleted “No fruit”").get_by_role("button").click()
    assert stored(site) == []


def test_a_comment_shows_its_context_and_leads_to_bans_and_a_rule(site, visit):
    text = "Cheap watches at\nhttps://shop.watches.co.uk/x"
    context = {"parent_text": MARKUP, "thread": MARKUP, "url": 'https://a.org/"><b>'}
    path = f"decision?id={post(site, text, author=MARKUP, **context)['decision_id']}"
    secrets = [
        new_key(site, *scopes)[1]["Authorization"].removeprefix("Bearer ")
        for scopes in (["moderate"], ["moderate", "rules"])
    ]
    plain, page = (visit(path, secret, **PHONE) for secret in secrets)
    assert plain.get_by_role("button", name="Ban").count() == 0
    plain.goto("rules")
    assert plain.get_by_role("button", name="Add a rule").count() == 0

    expect(page.locator("blockquote bdi")).to_have_text(MARKUP)
    expect(page.locator("p.context a")).to_have_attribute("href", context["url"])
    shoot(page, "phone-decision-context")
    press(page, "Ban the author")
    press(page, "Ban watches.co.uk")
    assert post(site, "See watches.co.uk")["rule"] == "Banned domains"
    assert post(site, KIND[0], author=MARKUP)["rule"] == "Banned authors"
    press(page, "Start a rule from it")
    page.get_by_role("textbox", name="Name A statement").fill("No selling")
    press(page, "Save")
    assert stored(site)[-1]["when"] == {"like": [text.replace("\n", " ")]}


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_a_pasted_list_is_shown_and_its_broad_entries_can_be_left_out(site, visit, device):
    judge(site, post(site, f"A ripe quince {MARKUP}"), "ok")
    page = visit("rules", **device)
    page.get_by_role("button", name="Add a rule").click()
    page.get_by_role("textbox", name="Name A statement").fill("List")
    page.get_by_label("Words or phrases").fill('1. "zorblax"\n2. the | quince\n3. --and\n4. *')
    understood = page.locator("[data-understood=words]")
    expect(understood.locator("li")).to_have_text(["zorblax", "the", "quince", "--and"])
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#check")).to_contain_text("2 of the 4 new entries would hit good comments")
    expect(page.locator("#check")).to_contain_text("'*' has nothing to look for")
    assert stored(site) == [] and page.locator("main img, main script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert_accessible(page)
    shoot(page, f"{'phone' if device else 'desktop'}-rules-check")
    page.get_by_label("quince hits 1 approved comment").uncheck()
    put_rules(site, FRUIT)  # A colleague saves meanwhile.
    with page.expect_navigation():
        page.get_by_role("button", name="Save without the ticked ones").dblclick()
    assert [rule["when"]["words"] for rule in stored(site)] == [
        ["pineapple"],
        ["zorblax", "quince", "--and"],
    ]

    made = post(site, "> Is it a zorblax?\n\nNo, a QUINCE. See https://youtube.com/@pears")
    page = visit(f"decision?id={made['decision_id']}", **device)
    expect(page.locator(".why")).to_have_text("It comes under the rule “List”. It matches quince.")
    expect(page.locator(".quoted")).to_have_text("> Is it a zorblax?")
    bans = page.locator(".bans button")
    expect(bans).to_contain_text(["Ban youtube.com/@pears", "Ban youtube.com"])
    shoot(page, f"{'phone' if device else 'desktop'}-quotation")


def test_another_tools_file_is_added_once_and_says_what_was_left_out(site, visit, tmp_path):
    put_rules(site, FRUIT)
    file = tmp_path / "automod.yaml"
    file.write_text(
        "---\nbody: [zorblax]\naction: remove\n---\nreports: 2\naction: filter\n"
        "---\nbody: the\naction: spam"
    )
    page = visit("rules")
    page.get_by_label("Load from a file").set_input_files(file)
    expect(page.locator("#check")).to_contain_text("All of rule 2: Tactful has no condition like")
    shoot(page, "desktop-rules-file")
    press(page, "Save without the ticked ones")
    assert [rule["name"] for rule in stored(site)] == ["No fruit", "AutoModerator's rule 1"]
    file.write_text("body: [zorblax]\naction: remove")
    page.get_by_label("Load from a file").set_input_files(file)
    expect(page.get_by_role("status")).to_contain_text("here already")
