"""These tests use an admin's pages in Chromium, from the first visit on."""

import sqlalchemy as sa
from playwright.sync_api import expect

from tactful.store.db import tables
from tactful.store.queries import communities
from tests.service.browser import assert_accessible, questions, shoot
from tests.support import (
    KIND,
    ORDINARY,
    RUDE,
    control,
    decide,
    eventually,
    judge,
    new_key,
    ok,
    post,
)


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def test_a_first_visit_leads_from_an_empty_store_to_going_live(browser, serve):
    http, page = serve(), browser.new_page()
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{http.base_url}/console/first-key#{http.replica.keyring.local_token}")
    page.get_by_label("Your name").fill("Admin")
    page.get_by_role("button", name="Create my key").dblclick(delay=60)
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    press(page, "Create the site's key")
    own, sites = page.locator(".secret code").all_text_contents()
    http.headers["Authorization"] = f"Bearer {own}"
    assert len(ok(http.get("/keys"))["keys"]) == 2
    press(page, "Send it")
    press(page, "Switch shadow mode on")
    expect(page.get_by_text("label 50 more audits of published comments and 20")).to_be_visible()
    assert_accessible(page)
    shoot(page, "start")

    control(http, learning=False, exploring=False)
    post_as_site = {"headers": {"Authorization": f"Bearer {sites}"}, "json": {"text": RUDE[0]}}
    assert ok(http.post("/decide", **post_as_site))["action"] == "publish"
    for n, made in enumerate(decide(http, ORDINARY + KIND * 2 + RUDE * 3)):
        if n != 3:  # One is skipped.
            judge(http, made, "toxic" if made["shadow_action"] == "withhold" and n % 8 else "ok")
    page.get_by_role("link", name="Dashboard").click()
    expect(page.locator("#evidence")).to_contain_text("There is enough evidence: of 100 comments")
    expect(page.get_by_role("link", name="1 audit waiting")).to_have_count(2)
    expect(page.get_by_text("after people withheld 0 and published 3")).to_be_visible()
    shoot(page, "dashboard")
    page.get_by_role("link", name="Go live").click()
    press(page, "Go live")
    assert (
        ok(http.post("/decide", **post_as_site | {"json": {"text": "You idiot"}}))["action"]
        == "withhold"
    )
    assert ok(http.get("/controls"))["audit_share"] == 0.02
    page.close()


def test_keys_take_commas_and_the_only_admins_is_not_revoked_unwarned(browser, serve):
    http, page = serve(), browser.new_page()
    for name in ("games", "quiet"):
        ok(http.post("/communities", json={"name": name}))
    asked = questions(page)
    page.on("dialog", lambda dialog: dialog.dismiss())
    page.goto(f"{http.base_url}/console/first-key#{http.replica.keyring.local_token}")
    page.get_by_label("Your name").fill("Admin")
    press(page, "Create my key")
    page.get_by_role("link", name="Keys", exact=True).click()
    page.get_by_label("Name").fill("Night shift")
    page.get_by_role("button", name="Create").click()
    expect(page.get_by_role("status")).to_contain_text("Choose at least 1")
    page.get_by_label("moderate").check()
    page.get_by_role("textbox", name="Communities").fill("games, quiet")
    press(page, "Create")
    page.get_by_role("button", name="Revoke").first.click()
    assert ["only admin's key" in question for question in asked] == [True]
    assert http.replica.keyring.listed()[1].communities == ["games", "quiet"]
    page.close()


def test_the_switch_finds_one_of_10000_and_erasing_names_the_community_on_the_page(site, visit):
    with site.replica.database.write() as connection:
        [row] = connection.execute(tables.communities.select()).mappings()
        many = [{**row, "name": f"forum {n:05}"} for n in range(10_000)]
        connection.execute(sa.insert(tables.communities), many)
    post(site, KIND[0], author="u1")
    page = visit("history")
    asked = questions(page)
    assert len(page.content()) < 20_000
    page.get_by_text("Community:").click()
    page.get_by_role("link", name="forum 00001").click()
    page.go_back()
    expect(page.locator(".where summary")).to_have_text("Community: default")
    page.get_by_label("Author").fill("u1")
    press(page, "Erase")

    page.goto("communities")
    expect(page.get_by_text("the first 50 of 10,001")).to_be_visible()
    page.get_by_label("Find a community").fill("09876")
    press(page, "Find")
    expect(page.get_by_role("listitem")).to_have_text(["forum 09876"])
    page.get_by_label("Name").fill("a/b #{count}")
    press(page, "Create")
    post(site, KIND[0], community="a/b #{count}")
    page.get_by_role("link", name="Settings").click()
    page.get_by_label("Type its name").fill("default")
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("status")).to_contain_text("Type “a/b")
    page.get_by_label("Type its name").fill("a/b #{count}")
    press(page, "Delete")
    assert site.replica.read(communities.find, ["a/b #{count}"]) == []
    assert asked[0].startswith("Erase this author's 1 comment in “default”")
    assert asked[1].startswith("Delete “a/b #{count}” for good, with its 1 comment,")


def test_saving_one_form_keeps_the_edits_of_another_and_only_a_shorter_retention_asks(site, visit):
    decide(site, KIND[:2])
    control(site, retention_days=30)
    page = visit("settings")
    asked = questions(page)
    page.get_by_label("Keep texts for").fill("60")
    page.get_by_label("Address", exact=False).first.fill("http://127.0.0.1:9/hook")
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("other changes on this page are not saved")
    page.get_by_label("Keep texts for").fill("0")
    press(page, "Save the address")
    assert (asked, ok(site.get("/webhook"))["url"]) == ([], "http://127.0.0.1:9/hook")
    press(page, "Save")
    assert asked == [
        "Delete the texts of 2 comments in “default” for good, and others as they age?"
    ]
    page.get_by_label("Where to notify").fill("somebody")
    page.get_by_role("button", name="Save the notifications").click()
    expect(page.locator(".error")).to_contain_text("not an address that Apprise knows")


def test_the_flood_banner_follows_the_flood_until_it_is_retracted(site, visit):
    control(site, "games", learning=False)
    id, rogue = new_key(site, "feedback")

    def flood(total):
        wrong = [
            {"decision_id": d["decision_id"], "label": "toxic"}
            for d in decide(site, KIND * 3, "games")
        ]
        ok(site.post("/feedback/batch", json={"feedback": wrong}, headers=rogue))
        eventually(lambda: total in [a["surprising"] for a in alerts()], 20)

    def alerts():
        return [
            a for a in ok(site.get("/alerts?community=games"))["alerts"] if a["kind"] == "flood"
        ]

    flood(24)
    flood(48)
    page = visit("queue")
    page.locator(".alarm").get_by_role("link", name="games").click()
    expect(page.get_by_role("alert")).to_contain_text("gave 48 of 48 labels")
    press(page, "Dismiss")
    assert alerts() == []
    flood(24)
    page.reload()
    page.get_by_role("link", name="Retract these labels").click()
    expect(page.locator("select[name=key]")).to_have_value(id)
    press(page, "Retract")
    expect(page.get_by_text("labels against the model")).to_have_count(0)


def test_a_comment_that_a_moderator_published_shows_as_published(site, visit):
    judge(site, post(site, RUDE[0]), "ok")
    page = visit("search")
    expect(page.locator(".state")).to_have_text("published by a person")
    page.get_by_label("Action").select_option("withhold")
    press(page, "Search")
    expect(page.get_by_text("Nothing was found")).to_be_visible()
    page.goto("transparency")
    shoot(page, "transparency")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download as CSV").click()
    assert ",restored_by_people,,,,1" in download.value.path().read_text()


def test_the_api_reference_loads_nothing_from_elsewhere(visit):
    page = visit("queue")
    page.goto("../docs")
    expect(page.get_by_text("/decide/batch")).to_be_visible()
