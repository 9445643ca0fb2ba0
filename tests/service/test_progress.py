"""An admin can see whether Tactful is getting better, and the evidence comes soon and is steady."""

import random

import pytest
from playwright.sync_api import expect

from tactful.bandit.worth import DAY_S
from tests.service.browser import PHONE, assert_accessible, shoot
from tests.support import (
    KIND,
    OFFERS,
    ORDINARY,
    RUDE,
    clock_ahead,
    control,
    decide,
    judge,
    judge_all,
    ok,
    post,
    record,
    report,
    settled,
    take_back,
)


@pytest.fixture
def policy(newest):
    return newest


def test_weeks_are_set_against_each_other_and_against_no_labels(admin):
    control(admin, exploring=False)
    with clock_ahead(-7 * DAY_S):
        decide(admin, ORDINARY)
        missed = [each for each in decide(admin, OFFERS) if each["action"] == "publish"]
        judge_all(admin, missed, "toxic")
    settled(admin)
    decide(admin, ORDINARY)
    assert post(admin, "I am selling my old bike, for sale at 90 dollars")["action"] == "withhold"
    joke = post(admin, RUDE[0])
    judge(admin, joke, "ok")
    progress = ok(admin.get("/progress"))
    now, before = progress["weeks"]
    assert (before["comments"], before["removed"], before["restored"]) == (88, len(missed), 0)
    assert (now["comments"], now["removed"], now["restored"]) == (82, 0, 1)
    assert (now["removed_untaught"], now["restored_untaught"]) == (1, 1)
    assert "That is better" in progress["summary"][0]
    assert "no clear change" in progress["summary"][1]
    ok(take_back(admin, joke))
    assert ok(admin.get("/progress"))["weeks"][0]["restored"] == 0


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_the_page_says_it_in_words(site, visit, device):
    page = visit("progress", **device)
    expect(page.locator("#summary")).to_have_text("No comment has come in the last 7 days.")
    for weeks, text in enumerate(OFFERS[:4]):
        with clock_ahead(-7 * DAY_S * (3 - weeks)):
            first, *_ = decide(site, [KIND[weeks], text, *ORDINARY])
            report(site, first)
        with clock_ahead(-7 * DAY_S * (3 - weeks) + 60):
            judge(site, first, "toxic")
    page.reload()
    expect(page.locator("#summary")).to_contain_text("people had to remove 1 that")
    expect(page.locator("#summary")).to_contain_text("got one within")
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    assert_accessible(page)
    shoot(page, f"{'phone' if device else 'desktop'}-progress")


def audits(http, decisions):
    return [each for each in decisions if record(http, each)["audit"]]


def test_the_withheld_are_drawn_more_often_and_in_shadow_mode_all_are(site):
    random.seed(0)
    rude = decide(site, [f"{RUDE[n % 8]} {n}" for n in range(100)])
    assert 15 <= len(audits(site, rude)) <= 45
    assert len(audits(site, decide(site, ORDINARY))) <= 5
    control(site, shadow=True)
    assert len(audits(site, decide(site, [KIND[0], RUDE[0]]))) == 2


def test_after_going_live_one_audit_moves_the_estimate_little(site):
    control(site, shadow=True, learning=False)
    made = decide(site, ORDINARY)
    judge_all(site, made[1:], "ok")
    judge(site, made[0], "toxic")
    control(site, shadow=False)
    random.seed(0)
    later = decide(site, [f"{ORDINARY[n % 80]} Page {n}." for n in range(200)])
    judge(site, audits(site, later)[0], "toxic")
    assert ok(site.get("/stats"))["total"]["toxic_published"]["value"] < 0.07
