"""In Chromium, each click does what it says."""

import re

import pytest
from playwright.sync_api import expect

from tests.service.browser import PHONE, assert_accessible, questions, shoot
from tests.service.test_queue_page import labels, moderator, press, shown, until
from tests.support import (
    KIND,
    ORDINARY,
    RUDE,
    bug_report,
    case,
    control,
    decide,
    eventually,
    feed,
    judge,
    label,
    new_key,
    ok,
    post,
)


@pytest.fixture(autouse=True)
def steady(site):
    control(site, audit_share=0, learning=False)


def test_undo_names_and_takes_back_the_last_verdict_from_any_page(site, visit):
    decide(site, ORDINARY[:3])
    page = visit("queue")
    first, second, _ = cards = shown(page)
    press(page, "t")
    eventually(lambda: label(site, first))
    page.keyboard.press("Enter")
    page.get_by_role("button", name="OK, publish").click()
    expect(page.get_by_text("published by a person")).to_be_visible()
    page.go_back()
    text = case(site, second)["decision"]["text"]
    expect(page.locator("#undo")).to_contain_text(f"Undo OK on \u201c{text[:30]}")
    press(page, "u")
    expect(page.get_by_role("status")).to_contain_text("Undone: OK on")
    assert labels(site, cards) == ["toxic", None, None]
    expect(page.locator("#undo")).to_contain_text("Undo toxic on")


def test_a_stale_tab_undoes_nothing_and_then_names_the_right_verdict(site, visit):
    decide(site, ORDINARY[:3])
    page = visit("queue")
    cards = shown(page)
    press(page, "t")
    expect(page.locator("#undo")).to_contain_text("toxic on \u201c")
    verdict = {"decision_id": cards[2]["decision_id"], "label": "ok"}
    csrf = {"X-CSRF-Token": page.locator("body").get_attribute("data-csrf")}
    assert page.request.post("../verdicts", data=verdict, headers=csrf).ok
    press(page, "u")
    expect(page.locator("#trouble")).to_contain_text("Nothing was undone")
    expect(page.locator("#undo")).to_contain_text("Undo OK on")
    assert labels(site, cards) == ["toxic", None, "ok"]
    assert cards[0] not in shown(page)


def test_after_an_undo_a_colleagues_verdict_is_not_overwritten(site, visit):
    [made] = decide(site, ORDINARY[:1])
    _, colleague = new_key(site, "moderate")
    page = visit("queue", moderator(site))
    press(page, "o")
    eventually(lambda: label(site, made))
    page.route("**/cards?*", lambda route: route.abort())
    press(page, "u")
    until(page, lambda: label(site, made) is None)
    judge(site, made, "ok", headers=colleague)
    press(page, "t")
    expect(page.locator("#trouble")).to_contain_text("labelled this comment ok")
    assert label(site, made) == "ok"
    page.unroute_all()


def test_held_copies_are_all_shown_on_one_card_and_get_one_verdict(site, visit):
    judge(site, post(site, bug_report("asdf"), author="troll"), "toxic")
    texts = [*ORDINARY[:3], ORDINARY[2]]
    honest = [post(site, bug_report(text), author=f"member{n}") for n, text in enumerate(texts)]
    page = visit("queue", **PHONE)
    assert len(shown(page)) == 1
    for words in (*texts, "also covers 3 held comments", "2 times", "looks harmless"):
        expect(page.locator("article")).to_contain_text(words)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert_accessible(page)
    shoot(page, "held-copies")
    page.get_by_role("button", name="OK, publish all").click()
    eventually(lambda: labels(site, honest) == ["ok"] * 4)
    page.get_by_role("button", name="Undo OK on 4 comments").click()
    eventually(lambda: labels(site, honest) == [None] * 4)


def test_a_key_covers_no_copy_that_is_off_the_screen_or_came_later(site, visit):
    judge(site, post(site, bug_report("asdf"), author="troll"), "toxic")
    first = [post(site, bug_report(ORDINARY[n]), author=n) for n in range(6)]
    page = visit("queue", **PHONE)
    late = post(site, bug_report(ORDINARY[9]), author="late")
    expect(page.get_by_role("link", name=re.compile("^Held"))).to_have_text("Held 7")
    press(page, "t")
    expect(page.get_by_role("status")).to_contain_text("Read all that it covers")
    assert labels(site, first) == [None] * 6
    page.get_by_role("button", name="Toxic, withhold all").click()
    expect(page.locator("article:visible")).to_contain_text(ORDINARY[9])
    assert labels(site, [*first, late]) == ["toxic"] * 6 + [None]


def test_a_verdict_can_be_for_one_comment_only(site, visit):
    made = decide(site, ORDINARY[:3])
    page = visit("queue")
    first, second, third = shown(page)
    page.locator("article").first.get_by_label("Learn from it").uncheck()
    page.get_by_role("button", name="Toxic").first.click()
    eventually(lambda: label(site, first))
    press(page, "t")
    eventually(lambda: label(site, second))
    page.goto(f"decision?id={third['decision_id']}")
    page.get_by_label("Learn from it").uncheck()
    page.get_by_role("button", name="Toxic").click()
    expect(page.get_by_text("only this comment")).to_be_visible()
    assert labels(site, made) == ["toxic"] * 3
    taught = [case(site, each)["history"][0]["teach"] for each in (first, second, third)]
    assert taught == [False, True, False]


@pytest.mark.parametrize("where", ["queue", "decision"])
def test_a_removal_that_crosses_an_edit_shows_the_new_text(site, visit, where):
    old = post(site, KIND[0], id=1)
    page = visit("queue" if where == "queue" else f"decision?id={old['decision_id']}")
    page.route("**/cards?*", lambda route: route.abort())
    post(site, KIND[1], id=1)
    page.get_by_role("button", name="Toxic").click()
    expect(page.locator(".notices")).to_contain_text(f"It now reads \u201c{KIND[1]}")
    assert label(site, old) is None
    page.unroute_all()
    shoot(page, f"edited-{where}")
    page.get_by_role("link", name="the new text").click()
    expect(page.locator("article")).to_contain_text(KIND[1])
    page.get_by_role("button", name="Toxic").click()
    expect(page.get_by_text("withheld by a person")).to_be_visible()
    assert feed(site) == [("1", "withhold")]


def test_go_live_offers_the_verdicts_of_shadow_mode(site, visit):
    control(site, shadow=True)
    judge(site, post(site, RUDE[0], id=1), "toxic")
    page = visit("start")
    asked = questions(page)
    expect(page.get_by_label("Also tell the site of your verdicts on 1 comment")).to_be_checked()
    assert feed(site) == []
    shoot(page, "go-live")
    page.get_by_role("button", name="Go live").click()
    expect(page.get_by_role("status")).to_contain_text("is live")
    assert (feed(site), len(asked)) == ([("1", "withhold")], 1)
    assert ok(site.get("/controls"))["shadow"] is False
