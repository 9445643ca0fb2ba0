"""These tests use the console in Chromium."""

import os
import shutil
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.releases import RELEASES
from tests.service.browser import MARKUP, PHONE, assert_accessible, shoot
from tests.support import (
    KIND,
    control,
    decide,
    feed,
    judge,
    label,
    mislabel,
    new_key,
    ok,
    post,
    rebuilt,
    settled,
    teach,
)


def test_every_page_fits_a_phone_and_shows_markup_as_text(site, visit):
    community = "<b>&forum"
    control(site, community, audit_share=1, shadow=True, rule=MARKUP)
    comment = {"text": MARKUP + "x" * 200, "author": MARKUP, "id": MARKUP, "community": community}
    made = ok(site.post("/decide", json=comment))
    ok(site.post("/reports", json={"decision_id": made["decision_id"], "reason": MARKUP}))
    ok(site.post("/appeals", json={"decision_id": made["decision_id"], "message": MARKUP}))
    ok(site.post("/keys", json={"name": MARKUP, "scopes": ["moderate"]}))
    page = visit("queue", **PHONE)
    page.locator(".where summary").tap()
    page.get_by_role("link", name=community).tap()
    expect(page.locator(".text")).to_have_text(comment["text"])

    def check(name):
        expect(page).to_have_title(f"{name} · Tactful")
        page.wait_for_load_state()
        assert page.locator("main img, main script, header bdi b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert_accessible(page)
        shoot(page, f"phone-{name.lower()}")

    check("Queue")
    page.get_by_role("button", name="Toxic").tap()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    for name in ("Try", "Rules", "Dashboard", "History", "Settings", "Keys", "Search"):
        with page.expect_navigation():
            page.get_by_role("link", name=name, exact=True).tap()
        check(name)
    page.locator(".details").tap()
    expect(page.locator(".marked")).to_have_text(comment["text"])
    check("Decision")
    page.locator(".who a").tap()
    check("Author")
    for name in ("Communities", "Transparency"):
        page.goto(f"{name.lower()}?{urlencode({'community': community})}")
        check(name)
    page.goto(f"copies?id={made['decision_id']}")
    check("Near-copies")
    page.goto("start")
    check("Get started")


def test_settings_keys_and_history_change_what_they_say(site, visit):
    made = teach(site)
    judge(site, made[0], "toxic")
    settled(site)
    page = visit("settings")

    def press(name):
        with page.expect_navigation():
            page.get_by_role("button", name=name, exact=True).click()

    control(site, audit_share=0.5)  # Someone else changes it meanwhile.
    page.get_by_label("One toxic comment").fill("4")
    page.get_by_role("checkbox", name="Shadow mode").check()
    press("Save")
    press("Stop learning")
    expect(page.get_by_text("Learning is stopped")).to_be_visible()
    now = ok(site.get("/controls"))
    assert [now[k] for k in ("toxic_cost", "shadow", "learning", "audit_share")] == [
        4,
        True,
        False,
        0.5,
    ]
    page.get_by_label("Risk ceiling").fill("7")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("status")).to_have_text("Not saved. Enter 1 or less.")
    expect(page.get_by_label("Risk ceiling")).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_label("Risk ceiling")).to_have_accessible_description("Enter 1 or less.")
    shoot(page, "settings")

    page.goto("history")
    page.get_by_label("To version").fill("0")
    press("Roll back")
    expect(page.get_by_role("status")).to_contain_text("on 16 comments")
    assert settled(site)["feedback_seen"] == 0

    page.goto("try")
    page.get_by_label("A comment").fill("Nice photo, you moron")
    page.get_by_role("button", name="Try it").click()
    expect(page.locator(".raises").last).to_have_text("moron")

    page.goto("keys")
    page.get_by_label("Name").fill("night shift")
    page.get_by_label("moderate").check()
    page.get_by_role("button", name="Create").click()
    expect(page.locator(".secret")).to_be_visible()
    page.wait_for_selector("td:text('night shift')")
    secret = page.locator(".secret code").text_content()
    press("Sign out")
    for key in ("wrong", secret):
        page.get_by_label("Your key").fill(key)
        page.keyboard.press("Enter")
        if key == "wrong":
            expect(page.get_by_role("status")).to_contain_text("That key is wrong")
    expect(page.get_by_role("heading")).to_have_text("This page cannot be shown")
    page.goto("settings")
    expect(page.get_by_role("button", name="Save", exact=True)).to_be_disabled()


def test_the_guards_banner_leads_back(site, visit):
    mislabel(site)
    page = visit("queue")
    banner = page.get_by_role("alert").filter(has_text="Learning has moved the withheld share")
    expect(banner).to_contain_text("40 toxic and 0 OK by TACTFUL_ADMIN_KEY")
    shoot(page, "guard")
    banner.get_by_role("button", name="Go back to before these labels").click()
    expect(page.locator("#message")).to_contain_text("Rolled back on 40 comments")
    assert rebuilt(site)["feedback_seen"] == 0
    page.reload()
    expect(page.get_by_text("Learning has moved")).to_have_count(0)


def test_of_two_moderators_the_second_is_told_of_the_first_and_overwrites_nothing(site, visit):
    made = decide(site, KIND[:2])
    first = ok(site.get("/queue"))["decisions"][0]
    queue, details = visit("queue"), visit(f"decision?id={first['decision_id']}")
    judge(site, first, "toxic", headers=new_key(site, "moderate")[1])
    queue.keyboard.press("o")
    details.get_by_role("button", name="OK, publish").click()
    for page in (queue, details):
        expect(page.get_by_label("Notices")).to_contain_text("labelled this comment toxic")
    expect(queue.locator("article:visible")).to_have_count(len(made) - 1)
    assert label(site, first) == "toxic"
    shoot(details, "conflict")

    # By now the page has seen the other moderator's verdict.
    details.get_by_role("button", name="OK, publish").click()
    expect(details.get_by_text("published by a person")).to_be_visible()
    details.get_by_role("button", name="Undo").last.click()
    expect(details.get_by_text("taken back by TACTFUL_ADMIN_KEY")).to_be_visible()
    assert label(site, first) == "toxic"
    shoot(details, "givers")


def test_an_admin_sees_what_the_site_has_not_heard_and_erases_an_author_everywhere(site, visit):
    id, key = new_key(site, "moderate")
    judge(site, post(site, KIND[0], id=1, author="u1"), "toxic", headers=key)
    post(site, KIND[1], author="u1", community="games")
    feed(site)
    ok(site.post("/retractions", json={"key": id, "tell_site": False}))
    page = visit("queue")
    page.get_by_role("link", name="See which").click()
    expect(page.get_by_role("link", name=KIND[0])).to_be_visible()
    shoot(page, "unsent")
    page.get_by_role("button", name="Tell the site").click()
    expect(page.get_by_role("status")).to_contain_text("told of 1")
    assert feed(site) == [("1", "withhold"), ("1", "publish")]

    asked = []
    page.on("dialog", lambda dialog: asked.append(dialog.message))
    form = page.locator("form", has_text="Erase an author")
    for everywhere in (False, True):
        form.get_by_label("Author").fill("u1")
        form.get_by_label("In all of your communities").set_checked(everywhere)
        with page.expect_navigation():
            form.get_by_role("button", name="Erase").click()
    assert ["1 comment in “default”" in asked[0], "(1 in games)" in asked[1]] == [True, True]
    assert ["This leaves 1 in games" in message for message in asked] == [True, False]
    assert ok(site.get("/decisions?community=games"))["decisions"] == []


def test_an_admin_compares_the_models_and_moves_a_community(browser, serve, tmp_path):
    shutil.copy(RELEASES[0] / "store.db", tmp_path / "tactful.db")
    http = serve(admin_key="sesame")
    http.headers["Authorization"] = "Bearer sesame"
    page = browser.new_page(base_url=f"{http.base_url}/console/")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("settings")
    page.get_by_label("Your key").fill("sesame")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Compare with the new model").click()
    expect(page.get_by_role("row", name="Toxic comments caught")).to_contain_text(
        " of ", timeout=60_000
    )
    assert ok(http.get("/model"))["earlier_model"]
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/upgrade.png")
    page.get_by_role("button", name="Move to the new model").dblclick()
    page.wait_for_url("**/console/settings*")
    expect(page.get_by_role("button", name="Compare with the new model")).to_have_count(0)
    assert not rebuilt(http)["earlier_model"]
    page.close()
