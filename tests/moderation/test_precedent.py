"""A label holds at once for copies of its text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tactful.moderation import likeness
from tactful.moderation.likeness import Likeness
from tactful.store.db import tables
from tactful.store.queries import precedents
from tests.support import ORDINARY, RUDE, SPAM, case, control, decide, eventually, judge, ok, post

# The model publishes the first of these, and withholds the second.
ADVERT = "My cousin sells honey for 900 a crate from her home, ask about it at the market now"
BANTER = "You absolute idiot, that was the best goal ever, you stupid moron."


@pytest.fixture
def site(serve, database_url):
    """Its model never learns, so only a precedent can change an answer."""
    http = serve(database_url=database_url)
    control(http, exploring=False, learning=False)
    return http


def ruled(http, *texts, community="default"):
    return [(made["action"], made["decided_by"]) for made in decide(http, texts, community)]


def labelled(http, text, label, path="/verdicts"):
    [made] = decide(http, [text])
    judge(http, made, label, path)
    return made


@pytest.mark.parametrize("path", ["/verdicts", "/feedback"])
def test_a_toxic_label_holds_for_copies_and_near_copies_in_its_community(site, path):
    first = labelled(site, ADVERT, "toxic", path)
    assert (first["action"], first["decided_by"]) == ("publish", "model")
    copies = [ADVERT, f"<b>{ADVERT.upper()}</b>", ADVERT.replace("900", "750"), f"Hi! {ADVERT} xx"]
    assert ruled(site, *copies) == [("withhold", "precedent")] * 4
    assert {by for _, by in ruled(site, *ORDINARY[:10], *SPAM[1:])} == {"model"}
    assert ruled(site, ADVERT, community="other") == [("publish", "model")]

    [copy] = decide(site, [ADVERT])
    assert (copy["propensity"], copy["explored"], copy["risk"]) == (1, False, first["risk"])
    assert case(site, copy)["decision"]["precedent"] == first["decision_id"]
    statement = ok(site.get(f"/decisions/{copy['decision_id']}/statement"))
    assert (statement["action"], statement["ground"]) == ("withhold", "review")
    assert ok(site.post("/try", json={"text": ADVERT}))["decided_by"] == "precedent"


def test_an_ok_covers_nothing_that_is_added(site):
    assert labelled(site, BANTER, "ok")["action"] == "withhold"
    assert ruled(site, BANTER, BANTER.upper()) == [("publish", "precedent")] * 2
    hidden = f'<a href="http://bad.example/x">{BANTER}</a>'
    added = [f"{BANTER} Die.", f"{BANTER} 🖕", f"{BANTER} http://bad.example", hidden]
    assert {by for _, by in ruled(site, *added)} == {"model"}


def test_short_texts_and_rewards_make_no_precedent(site):
    for text in ("yes", "thank you!!!!!!!!!!!!", "👍👍👍"):
        labelled(site, text, "toxic")
        assert ruled(site, text) == [("publish", "model")]
    [made] = decide(site, [ADVERT])
    ok(site.post("/feedback", json={"decision_id": made["decision_id"], "reward": -0.5}))
    assert ruled(site, ADVERT) == [("publish", "model")]


def test_the_newest_label_holds_and_an_undo_brings_back_the_one_before(site):
    first, second = labelled(site, ADVERT, "toxic"), labelled(site, ADVERT, "ok")
    near = ADVERT.replace("900", "750")
    assert ruled(site, ADVERT, near) == [("publish", "precedent"), ("publish", "model")]
    ok(site.post("/verdicts/undo", json={"decision_id": second["decision_id"]}))
    assert ruled(site, ADVERT, near) == [("withhold", "precedent")] * 2
    ok(site.post("/verdicts/undo", json={"decision_id": first["decision_id"]}))
    assert ruled(site, ADVERT, near) == [("publish", "model")] * 2


def test_a_comment_with_its_insult_taken_out_is_no_near_copy(site):
    polite = "The second chapter explains how the index is built, and the third has the examples."
    labelled(site, f"{polite} You stupid moron.", "toxic")
    assert ruled(site, polite) == [("publish", "model")]


@pytest.mark.parametrize("how", ["erasure", "retraction", "retention"])
def test_a_precedent_goes_with_its_label_or_its_text(site, how):
    control(site, audit_share=0)
    first = post(site, ADVERT, author="ann")
    judge(site, first, "toxic")
    copy = post(site, ADVERT, author="ann")
    assert ok(site.get("/queue"))["decisions"] == []
    if how == "erasure":
        ok(site.post("/erasures", json={"decision_id": first["decision_id"]}))
    elif how == "retraction":
        ok(site.post("/retractions", json={"key": "local"}))
    else:
        control(site, retention_days=0)
        eventually(lambda: case(site, first)["decision"]["text"] is None)
    waiting = [each["decision_id"] for each in ok(site.get("/queue"))["decisions"]]
    assert (copy["decision_id"] in waiting) == (how != "retention")
    assert ruled(site, ADVERT) == [("publish", "model")]
    with site.replica.database.read() as connection:
        assert connection.execute(tables.precedents.select()).all() == []


def test_a_repeated_id_gets_the_action_that_stands(site):
    def post():
        made = ok(site.post("/decide", json={"text": "yes", "id": "c1"}))
        return made["decision_id"], made["action"], made["decided_by"]

    id, *first = post()
    judge(site, {"decision_id": id}, "toxic")
    assert post() == (id, "withhold", "moderator")
    ok(site.post("/verdicts/undo", json={"decision_id": id}))
    assert post() == (id, *first) == (id, "publish", "model")


def test_shadow_mode_publishes_in_spite_of_a_precedent(site):
    labelled(site, ADVERT, "toxic")
    control(site, shadow=True)
    [made] = decide(site, [ADVERT])
    assert (made["action"], made["shadow_action"]) == ("publish", "withhold")


def test_the_labels_of_an_earlier_release_become_precedents(site):
    labelled(site, ADVERT, "toxic")
    with site.replica.database.write() as connection:
        connection.execute(tables.decisions.update().values(likeness=None))
        connection.execute(tables.precedents.delete())
    eventually(lambda: ok(site.post("/try", json={"text": ADVERT}))["decided_by"] == "precedent")
    assert precedents.catch_up(site.replica.database) == 0


@given(st.text(max_size=200))
def test_any_text_has_a_likeness_that_can_be_stored_or_is_too_short(text):
    if found := likeness.of(RUDE[0] + text):
        assert Likeness.from_bytes(found.to_bytes()) == found
        assert all(-(2**63) <= key < 2**63 for key in [found.ok_key, *found.near_keys])
    assert likeness.of(text[:7]) is None
