"""These tests work the queue in Chromium: as a team, with slow answers, and on a phone."""

import re

import pytest
from playwright.sync_api import expect

from tactful.store.db import tables
from tests.service.browser import PHONE, assert_accessible, questions, shoot
from tests.support import (
    DISTRESS,
    KIND,
    ORDINARY,
    RUDE,
    SPAM,
    control,
    decide,
    eventually,
    judge,
    label,
    new_key,
    ok,
    post,
)

VERDICTS, UNDOS = "**/verdicts/batch*", "**/acts/*"


@pytest.fixture(autouse=True)
def steady(site):
    control(site, audit_share=0, learning=False)


def moderator(site, **more):
    return new_key(site, "moderate", **more)[1]["Authorization"].split()[1]


def shown(page):
    ids = page.locator("article:visible").evaluate_all("cards => cards.map(c => c.dataset.id)")
    return [{"decision_id": id} for id in ids]


def labels(site, cards):
    return [label(site, card) for card in cards]


def press(page, keys):
    for key in keys:
        page.keyboard.press(key)
        page.wait_for_timeout(320 * (key in "ot"))


def until(page, check):
    """Wait while the browser goes on, since its routes run only inside Playwright's calls."""
    return eventually(lambda: page.wait_for_timeout(20) or check(), 20)


def held_back(page, pattern):
    """Hold the page's requests. The test answers them when it likes."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    return held


def test_the_queue_by_keyboard_with_undo_and_a_category(site, visit):
    decide(site, [KIND[0], *RUDE[:2]])
    page = visit("queue")
    cards = shown(page)
    press(page, "jtkuo")
    eventually(lambda: labels(site, cards) == [None, "ok", None])
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/decision?id={cards[2]['decision_id']}")
    page.go_back()
    page.get_by_label("Category").first.select_option("threat")
    page.locator("article").first.focus()
    press(page, "tt")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert labels(site, cards) == ["toxic", "ok", "toxic"]
    assert ok(site.get(f"/decisions/{cards[0]['decision_id']}"))["decision"]["category"] == "threat"
    page.reload()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("article:focus")).to_have_attribute("data-id", cards[2]["decision_id"])
    assert labels(site, cards) == ["toxic", "ok", None]


def test_two_moderators_get_different_comments_and_an_urgent_one_comes_by_itself(site, visit):
    decide(site, ORDINARY[:16])
    first, second = visit("queue", moderator(site)), visit("queue", moderator(site), **PHONE)
    assert [len(shown(first)), len(shown(second))] == [10, 6]
    assert not [card for card in shown(first) if card in shown(second)]
    expect(second.get_by_text("Your colleagues have 10 comments")).to_be_visible()
    second.close()
    reading, other = shown(first)[:2]
    urgent = post(site, DISTRESS)
    judge(site, other, "ok")
    expect(first.locator("article").first).to_contain_text(DISTRESS, timeout=15_000)
    expect(first.get_by_role("link", name="Urgent")).to_have_text("Urgent 1")
    assert other not in shown(first)
    press(first, "o")
    expect(first.locator("article:focus")).to_contain_text(DISTRESS)
    eventually(lambda: labels(site, [reading, urgent]) == ["ok", None])

    judge(site, urgent, "toxic")  # The card that is being read stays, and takes no verdict.
    expect(first.locator("article:focus")).to_contain_text("dealt with", timeout=15_000)
    press(first, "o")
    assert len(ok(site.get("/decisions?label=ok"))["decisions"]) == 2


def test_a_backlog_of_urgent_comments_is_not_announced_as_new(site, visit):
    rule = {"name": "All", "when": {"pattern": "."}, "then": "review", "urgent": True}
    ok(site.put("/rules", json={"rules": [rule]}))
    decide(site, ORDINARY[:12])
    page = visit("queue", moderator(site))
    waiting = shown(page)[1:]
    press(page, "o")
    eventually(lambda: shown(page)[:9] == waiting and len(shown(page)) == 10)
    expect(page.get_by_text("An urgent comment has come")).to_have_count(0)


def test_a_card_has_what_a_verdict_needs(site, visit):
    rule = {"name": "No bikes", "when": {"words": ["mountain bike"]}, "then": "review"}
    ok(site.put("/rules", json={"rules": [rule]}))
    post(site, "Which way did you go on Sunday?", id=1)
    judge(site, post(site, RUDE[1], author="rider"), "toxic")
    context = {"thread": "Sunday rides", "url": "https://forum.example/t/7#2", "parent_id": 1}
    bike = post(site, "Up the hill, on my M0UNTAIN  bike, as ever.", author="rider", **context)
    rude = post(site, "Nice photo, you moron", author="guest")
    post(site, DISTRESS, author="wren", thread="Off topic")
    ok(site.post("/reports", json={"decision_id": bike["decision_id"], "reason": "An\nadvert"}))
    ok(site.post("/appeals", json={"decision_id": rude["decision_id"], "message": "A joke!"}))
    page = visit("queue")
    card = page.locator(f"[data-id='{bike['decision_id']}']")
    for words in ("Which way did you go", "An advert", "2 comments: 1 removed", "“No bikes”"):
        expect(card).to_contain_text(words)
    expect(card.get_by_role("link", name="Sunday rides")).to_have_attribute("href", context["url"])
    expect(card.locator("mark")).to_have_text("M0UNTAIN  bike,")
    card = page.locator(f"[data-id='{rude['decision_id']}']")
    card.scroll_into_view_if_needed()
    expect(card).to_contain_text("It looks like an insult")
    expect(card).to_contain_text("Appeal: A joke!")
    expect(card.locator("mark").last).to_have_text("moron")
    assert_accessible(page)
    shoot(page, "queue")
    page.emulate_media(color_scheme="dark")
    assert_accessible(page)


@pytest.mark.parametrize("way", ["reload", "back", "scroll"])
def test_a_key_never_labels_a_card_that_is_off_the_screen(site, visit, way):
    decide(site, ORDINARY[:10])
    page = visit("queue")
    cards = shown(page)
    page.evaluate("scrollTo(0, 9999)")
    if way == "reload":
        page.reload()
    elif way == "back":
        page.locator(".details").last.click()
        page.go_back()
    else:
        press(page, "t")
    expect(page.locator("article:focus")).to_be_in_viewport()
    assert labels(site, cards) == [None] * 10


def test_a_double_tap_or_a_bouncing_key_labels_one_card(site, visit):
    decide(site, ORDINARY[:5])
    page = visit("queue", **PHONE)
    cards = shown(page)
    box = page.get_by_role("button", name="Toxic").first.bounding_box()
    for _ in range(2):
        page.touchscreen.tap(box["x"] + 20, box["y"] + 20)
    page.wait_for_timeout(700)
    page.locator("article:visible").first.focus()
    page.evaluate("""() => { for (const key of "oo")
        document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}))
    }""")
    eventually(lambda: labels(site, cards)[:2] == ["toxic", "ok"])
    assert shown(page) == cards[2:]


def test_with_slow_answers_u_then_o_is_for_the_undone_card_and_a_503_takes_no_focus(site, visit):
    decide(site, ORDINARY[:4])
    page = visit("queue")
    cards, held = shown(page), held_back(page, re.compile("/verdicts/|/acts/"))
    press(page, "tuoj")
    until(page, lambda: held).pop().fulfill(status=503, json={"detail": "the database is down"})
    expect(page.locator("#trouble")).to_contain_text("2 changes are not saved yet. The database")
    expect(page.locator("article:focus")).to_have_attribute("data-id", cards[2]["decision_id"])
    for _ in range(3):
        until(page, lambda: held).pop().continue_()
    expect(page.locator("#trouble")).to_be_empty()
    assert labels(site, cards) == ["ok", None, None, None]


def test_a_failed_undo_is_tried_again_and_the_next_person_has_nothing_to_undo(site, visit):
    decide(site, ORDINARY[:3])
    page = visit("queue", moderator(site))
    cards = shown(page)
    press(page, "tt")
    eventually(lambda: labels(site, cards) == ["toxic", "toxic", None])
    page.route(UNDOS, lambda route: route.fetch() and route.abort())  # Its answer is lost.
    press(page, "u")
    expect(page.get_by_role("button", name="Try now")).to_be_visible()
    page.unroute(UNDOS)
    expect(page.locator("#trouble")).to_be_empty(timeout=15_000)
    assert labels(site, cards) == ["toxic", None, None]
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Your key").fill("sesame")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()


def test_verdicts_outlast_a_hanging_server_and_an_expired_sign_in(site, visit):
    decide(site, ORDINARY[:3])
    page = visit("queue", key := moderator(site))
    cards = shown(page)
    held_back(page, VERDICTS)
    press(page, "to")
    expect(page.locator("#trouble")).to_contain_text("2 changes are not saved yet")
    expect(page.locator("#trouble")).to_contain_text("did not answer", timeout=15_000)
    shoot(page, "unsaved")
    with site.replica.database.write() as connection:
        connection.execute(tables.sessions.delete())
    page.unroute_all(behavior="ignoreErrors")
    page.get_by_role("button", name="Sign in again").click()
    expect(page.get_by_role("status")).to_contain_text("Some verdicts are not saved yet")
    page.get_by_label("Your key").fill(key)
    page.keyboard.press("Enter")
    until(page, lambda: labels(site, cards) == ["toxic", "ok", None])

    page.goto(f"decision?id={cards[2]['decision_id']}")
    with site.replica.database.write() as connection:
        connection.execute(tables.sessions.delete())
    page.get_by_role("button", name="Toxic").click()
    expect(page.get_by_role("status")).to_contain_text("expired. That was not saved")


def test_no_part_of_a_long_text_is_hidden_or_approved_unseen(site, visit):
    post(site, "Nice post!" + "\n" * 40 + "I will find you.", community="gaps")
    long = post(site, "Nice post!" + "\n." * 60 + "\nThe end.")
    page = visit("queue?community=gaps", **PHONE)
    assert page.locator(".text").bounding_box()["height"] < 100
    expect(page.locator(".gap")).to_have_attribute("data-gap", "40 line breaks")
    expect(page.locator(".text")).to_be_in_viewport(ratio=1)
    shoot(page, "gaps")
    page.goto("queue")
    press(page, "o")
    expect(page.get_by_role("status")).to_contain_text("Read to its end")
    assert label(site, long) is None
    press(page, "ooo")
    eventually(lambda: label(site, long) == "ok")


def test_bulk_verdicts_on_a_selection_a_run_of_copies_and_an_author(site, visit):
    run = decide(site, [f"{SPAM[2]} now, number {n}" for n in range(60)], "spammed")
    theirs = [post(site, text, author="u/1 & co") for text in ORDINARY[:4]]
    page = visit("queue")
    asked, cards = questions(page), shown(page)
    press(page, "xjx")
    page.get_by_role("button", name="Publish all").click()
    eventually(lambda: labels(site, cards) == ["ok", "ok", None, None])

    page.wait_for_timeout(700)
    page.locator("article:visible .who a").first.click()
    expect(page.get_by_text("4 comments: 2 approved")).to_be_visible()
    page.get_by_role("button", name="Select all 2 without a label").click()
    shoot(page, "author")
    assert_accessible(page)
    page.get_by_role("button", name="Withhold all").dblclick()
    expect(page.get_by_text("withheld by a person")).to_have_count(2)
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("withheld by a person")).to_have_count(0)
    assert labels(site, theirs).count(None) == 2

    page.goto("queue?community=spammed")
    page.get_by_role("link", name="has near-copies").first.click()
    page.get_by_role("button", name="Select all 60").click()
    page.get_by_role("button", name="Withhold all").click()
    expect(page.get_by_role("status")).to_contain_text("Labelled 60 comments.")
    assert labels(site, run) == ["toxic"] * 60
    assert asked == [
        "Publish 2 comments in “default”?",
        "Withhold 2 comments in “default”?",
        "Withhold 60 comments in “spammed”? 9 of them are not on this page.",
    ]


def test_a_rate_limited_moderator_gets_a_page(site, visit):
    page = visit("queue", moderator(site, per_minute=3))
    while (answer := page.goto("queue")).ok:
        pass
    assert (answer.status, "retry-after" in answer.headers) == (429, True)
    expect(page.locator("main")).to_contain_text("over its limit of 3 a minute. Try again in")
    assert_accessible(page)
