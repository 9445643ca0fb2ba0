"""A precedent yields to rules, and punishes no bystander out of sight."""

import pytest

from tests.support import (
    ORDINARY,
    RUDE,
    SPAM,
    THREAT,
    bug_report,
    case,
    control,
    feed,
    judge,
    judge_all,
    ok,
    outcome,
    post,
    put_rules,
    queued,
    rebuilt,
    record,
    risks,
    settled,
    take_back,
)

THANKS = "Thanks, that fixed it! Much appreciated."
NOTICE = "The forum will be down for maintenance on Sunday morning, from eight until ten."
STAFF = {"name": "Staff", "when": {"roles": ["staff"]}, "then": "publish"}
HELD, PUBLISHED = ("withhold", "precedent", True), ("publish", "model", False)


@pytest.fixture(autouse=True)
def no_audits(admin):
    control(admin, audit_share=0)


def ban(http, **what):
    ok(http.post("/rules/bans", json=what))


def honest_reports(http, topics, name="member"):
    return [
        post(http, bug_report(text), author=f"{name}{n}", id=f"{name}{n}")
        for n, text in enumerate(topics)
    ]


@pytest.mark.parametrize("learning", [False, True])
def test_honest_reports_on_a_removed_form_share_a_card_and_one_ok_frees_later_ones(admin, learning):
    control(admin, learning=learning)
    judge(admin, post(admin, bug_report("asdf"), author="troll"), "toxic")
    if learning:
        settled(admin)
    honest = honest_reports(admin, ORDINARY[:10])
    assert {outcome(made) for made in honest} == {HELD}
    ids = [made["decision_id"] for made in honest]
    assert set(queued(admin)) == set(ids)
    leased = ok(admin.post("/queue/leases", json={}))
    [card] = [each["decision_id"] for each in leased["decisions"]]
    assert sorted([card, *leased["copies"][card]]) == sorted(ids)

    judge(admin, honest[3], "ok")
    later = honest_reports(admin, ORDINARY[10:20], "later")
    assert {made["decided_by"] for made in later} == {"model"}
    assert post(admin, bug_report("asdf"), author="troll")["action"] == "withhold"
    ok(take_back(admin, honest[3]))
    assert outcome(post(admin, bug_report(ORDINARY[30]), author="last")) == HELD


def test_a_spam_run_stops_at_the_first_removal(admin):
    advert = "My cousin sells honey for {} a crate from her home, ask about it at the market now"
    for text in advert, f"{SPAM[2]} number {{}}":
        judge(admin, post(admin, text.format(0), author="bot0"), "toxic")
        run = [post(admin, text.format(n), author=f"bot{n}") for n in range(1, 20)]
        assert {made["action"] for made in run} == {"withhold"}
    assert not any(made["review"] for made in run)  # The model sees what is wrong with these.
    assert outcome(post(admin, advert.format(7), author="bot0")) == ("withhold", "precedent", False)


def test_a_ban_holds_against_an_approved_text_and_any_rule_that_trusts(admin):
    link = "There is a good map at https://maps.example.org/walks"
    for text in THANKS, link:
        judge(admin, post(admin, text, author="ann"), "ok")
    ban(admin, author="troll")
    ban(admin, domain="example.org")
    put_rules(admin, STAFF, *ok(admin.get("/rules"))["rules"])
    assert post(admin, THANKS, author="troll")["rule"] == "Banned authors"
    assert post(admin, ORDINARY[0], author="troll", author_role="staff")["action"] == "withhold"
    assert post(admin, link, author="ann", author_role="staff")["rule"] == "Banned domains"
    assert outcome(post(admin, THANKS, author="ben")) == ("publish", "precedent", False)


def test_a_staff_notice_is_published_after_an_impostors_copy_was_removed(admin):
    put_rules(admin, STAFF)
    judge(admin, post(admin, NOTICE, author="impostor"), "toxic")
    made = post(admin, NOTICE, author="mod", author_role="staff")
    assert outcome(made) == ("publish", "rule", False)
    assert record(admin, made)["precedent"] is None


def test_a_label_on_what_a_rule_decided_sets_no_precedent_and_teaches_nothing(admin):
    ban(admin, author="troll")
    before = risks(admin, [THANKS])
    judge(admin, post(admin, THANKS, author="troll"), "toxic")
    settled(admin)
    assert outcome(post(admin, THANKS, author="ann")) == PUBLISHED
    assert risks(admin, [THANKS]) == pytest.approx(before)


def test_an_ok_covers_no_other_authors_urgent_comment(admin):
    judge(admin, post(admin, THREAT, author="actor"), "ok")
    made = post(admin, THREAT, author="stranger")
    assert (made["action"], made["urgent"], made["decided_by"]) == ("withhold", True, "model")
    assert made["decision_id"] in queued(admin)
    assert post(admin, THREAT, author="actor")["action"] == "publish"


@pytest.mark.parametrize("path", ["/verdicts", "/feedback"])
def test_a_label_that_does_not_teach_acts_on_its_comment_alone(admin, path):
    before = risks(admin, [NOTICE, RUDE[0]])
    made = [post(admin, text, id=n, author="ann") for n, text in enumerate([NOTICE, RUDE[0]])]
    for each, label in zip(made, ("toxic", "ok"), strict=True):
        body = {"decision_id": each["decision_id"], "label": label, "teach": False}
        ok(admin.post(path, json=body))
    assert [record(admin, each)["stands"] for each in made] == ["withhold", "publish"]
    assert feed(admin) == [("0", "withhold"), ("1", "publish")] * (path == "/verdicts")
    assert case(admin, made[0])["history"][0]["teach"] is False
    rebuilt(admin)
    assert risks(admin, [NOTICE, RUDE[0]]) == pytest.approx(before)
    assert outcome(post(admin, NOTICE, author="ann")) == PUBLISHED
    assert post(admin, RUDE[0], author="ann")["action"] == "withhold"

    judge(admin, made[0], "toxic", path)
    rebuilt(admin)
    assert risks(admin, [NOTICE])[0] > before[0]
    assert post(admin, NOTICE, author="ann")["decided_by"] == "precedent"


def test_a_reported_copy_gets_a_card_of_its_own(admin):
    judge(admin, post(admin, bug_report("asdf"), author="troll"), "toxic")
    honest = honest_reports(admin, ORDINARY[:3])
    ok(admin.post("/appeals", json={"decision_id": honest[2]["decision_id"]}))
    leased = ok(admin.post("/queue/leases", json={}))
    ids = [made["decision_id"] for made in honest]
    assert {each["decision_id"] for each in leased["decisions"]} == {ids[0], ids[2]}
    assert leased["copies"] == {ids[0]: {ids[1]: 0}}
    judge_all(admin, honest, "ok")
    assert queued(admin) == []


def test_one_removed_image_withholds_only_its_own_copies(admin):
    image = "https://cdn.discordapp.com/attachments/1182736455/{}/IMG_4471.png?ex=6776a1b2".format
    judge(admin, post(admin, image(1), author="troll"), "toxic")
    assert post(admin, image(1), author="ann")["decided_by"] == "precedent"
    assert post(admin, image(2), author="ann")["decided_by"] == "model"
