"""Mutes, raids, starters and the parts of a comment, in a real browser."""

from playwright.sync_api import expect

from tests.service.browser import MARKUP, PHONE, assert_accessible, shoot
from tests.support import KIND, eventually, feed, ok, post

SLOGAN = "Everybody should come and read the new thread about the garden fence today"


def rules(site):
    return ok(site.get("/rules"))["rules"]


def test_an_author_is_muted_banned_and_let_back_from_their_page(site, visit):
    post(site, KIND[0], author="ann")
    page = visit("author?name=ann", **PHONE)
    page.get_by_label("How long").select_option("1")
    page.get_by_role("button", name="Mute the author").dblclick()
    expect(page.get_by_text("Muted until")).to_be_visible()
    assert post(site, KIND[1], author="ann")["action"] == "withhold"
    assert_accessible(page)
    shoot(page, "author-muted")
    page.get_by_role("button", name="Ban the author").click()
    expect(page.get_by_text("Banned, by the rule")).to_be_visible()
    page.get_by_role("button", name="Lift the ban").click()
    expect(page.get_by_role("button", name="Ban the author")).to_be_visible()
    assert (rules(site), post(site, KIND[2], author="ann")["action"]) == ([], "publish")


def test_a_raid_is_locked_down_and_judged_at_once_from_its_warning(site, visit):
    for n in range(7):
        post(site, SLOGAN, author=n, id=n)
    eventually(lambda: [w for w in ok(site.get("/warnings"))["warnings"] if w["decision_ids"][6:]])
    page = visit("queue")
    page.get_by_role("button", name="Hold newcomers for an hour").click()
    expect(page.get_by_text("Lockdown until")).to_be_visible()
    page.get_by_role("link", name="Judge them together").click()
    page.get_by_role("button", name="Select all 7").click()
    assert_accessible(page)
    shoot(page, "raid")
    page.get_by_role("button", name="Withhold all").click()
    expect(page.get_by_text("No comment of a raid is waiting")).to_be_visible()
    assert sorted(feed(site)) == [(str(n), "withhold") for n in range(7)]
    assert post(site, KIND[0], author="new")["review"]
    page.get_by_role("button", name="End it now").click()
    expect(page.get_by_text("Lockdown until")).to_be_hidden()
    assert rules(site) == []


def test_the_first_visit_offers_the_starters_ticked(site, visit):
    page = visit("start")
    expect(page.get_by_label("Hold floods")).to_be_checked()
    page.goto("rules")
    shoot(page, "starters")
    page.get_by_label("Three strikes").uncheck()
    page.get_by_role("button", name="Add the ticked rules").click()
    expect(page.get_by_role("heading", name="Too many comments at once")).to_be_visible()
    expect(page.get_by_role("button", name="Add the ticked rules")).to_be_hidden()
    assert len(rules(site)) == 5
    page.get_by_role("button", name="Three strikes").click()
    expect(
        page.get_by_text("removed at least 3 of its author's comments in 7 days")
    ).to_be_visible()


def test_the_editor_keeps_counts_languages_and_an_end(site, visit):
    page = visit("rules")
    page.get_by_role("button", name="Add a rule").click()
    page.locator("#editor [name=name]").fill("Slow down")
    page.get_by_text("Floods, copies and strikes").click()
    page.get_by_label("The author's comments: more than").fill("3")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#refusal")).to_have_text(
        "Those comments within, in seconds: This is needed too."
    )
    page.get_by_label("Those comments within").fill("60")
    page.locator("summary", has_text="Language").click()
    page.get_by_label("It is in none of").fill("en, de")
    page.get_by_label("Ends at").fill("2099-01-02T03:04")
    assert_accessible(page)
    shoot(page, "rule-counts")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("until 2099-01-02 03:04:00 UTC")).to_be_visible()
    when = {"posts_over": {"count": 3, "seconds": 60}, "not_languages": ["en", "de"]}
    saved = {"name": "Slow down", "when": when, "then": "review", "until": "2099-01-02T03:04:00Z"}
    assert rules(site) == [saved]
    page.get_by_role("button", name="Edit").click()
    page.locator("#editor [name=name]").fill("Slower")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("heading", name="Slower")).to_be_visible()
    assert rules(site) == [saved | {"name": "Slower"}]


def test_a_card_shows_each_part_as_text_and_marks_the_one_that_decided(site, visit):
    images = ['https://img.example/a.png?"><b>']
    made = post(site, "", title=MARKUP, author_name="BuyCheapViagra", images=images)
    post(site, KIND[0], title="A question", author_name="BuyCheapViagra", author_url="jo.example")
    page = visit("queue", **PHONE)
    card = page.locator("article", has_text="A question")
    expect(card.locator("mark")).to_have_text("BuyCheapViagra")
    expect(card).to_contain_text("The author's name looks like spam")
    shoot(page, "parts")
    page.goto(f"decision?id={made['decision_id']}")
    expect(page.locator(".title")).to_contain_text(MARKUP)
    expect(page.get_by_text("It has no text.")).to_be_visible()
    assert_accessible(page)
