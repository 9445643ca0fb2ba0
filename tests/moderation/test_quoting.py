"""Quoted words are not the author's, unless they could be forged."""

import importlib

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations

from tactful.cleaning import clean
from tactful.moderation import likeness
from tactful.store.queries import decisions, precedents
from tests.support import (
    KIND,
    QUOTING,
    control,
    every_row,
    judge,
    ok,
    post,
    put_rules,
    queued,
    record,
    settled,
    take_back,
)

INSULT = "Shut up, you stupid worthless idiot, nobody wants you here."
MILD = "The zorblax kit has a rather fiddly undercarriage, I found."
OWN = "That's uncalled for. Flagged."


def reply(quoted=INSULT, own=OWN, form="Markdown"):
    return QUOTING[form].format(quoted=quoted, own=own)


def result(decision):
    return "held" if decision["review"] else decision["action"]


def explanation(http, decision):
    return ok(http.get(f"/decisions/{decision['decision_id']}/statement"))["explanation"]


def test_a_victim_who_quotes_the_parent_is_published_in_each_markup(site):
    control(site, exploring=False)
    replies = [post(site, reply(form=form), parent_text=f"Hi. {INSULT}") for form in QUOTING]
    assert [result(each) for each in replies] == ["publish"] * len(QUOTING)
    assert max(each["risk"] for each in replies) < 0.2


def test_the_source_may_be_the_stored_parent_or_a_published_comment(admin):
    assert result(post(admin, INSULT, id="1", author="troll")) == "withhold"
    assert result(post(admin, reply(), parent_id="1", author="ann")) == "publish"
    assert result(post(admin, reply(), community="other")) == "held"
    put_rules(admin, {"name": "Staff", "when": {"roles": ["staff"]}, "then": "publish"})
    rude = "Listen. You are a pathetic moron and a total loser. Bye."
    assert result(post(admin, reply("You are a **pathetic** moron [...] a total loser"))) == "held"
    post(admin, rude, author_role="staff")
    shortened = reply("You are a **pathetic** moron [...] a total loser", "Please calm down.")
    assert result(post(admin, shortened)) == "publish"


def test_an_author_cannot_publish_their_own_withheld_words_by_quoting_them(admin):
    post(admin, INSULT, id="1", author="troll")
    assert result(post(admin, reply(), parent_id="1", parent_text=INSULT, author="troll")) == "held"


@pytest.mark.parametrize("text", [reply(), reply(own=""), reply(f"{KIND[0]} {INSULT}")])
def test_a_quotation_of_unknown_source_is_held_and_nobody_is_accused(site, text):
    made = post(site, text, parent_text=KIND[0])
    assert (result(made), made["category"]) == ("held", None)
    assert made["decision_id"] in queued(site)
    said = explanation(site, made)
    assert "quotes" in said and "insult" not in said and "rule" not in said


def test_a_true_quotation_excuses_neither_the_reply_nor_a_forged_one_nor_its_caption(site):
    control(site, exploring=False)
    own = post(site, reply(KIND[0], INSULT), parent_text=KIND[0])
    assert (result(own), own["category"]) == ("withhold", "insult")
    assert result(post(site, reply(KIND[0]) + f"\n\n> {INSULT}", parent_text=KIND[0])) == "held"
    captioned = f'[quote="{INSULT}"]{KIND[0]}[/quote] I agree.'
    assert result(post(site, captioned, parent_text=KIND[0])) == "held"


def test_a_forged_threat_is_urgent_and_a_scoring_caller_sees_it(site):
    text = reply("I will find you and kill you.")
    assert post(site, text)["urgent"]
    body = {"comment": {"text": text}, "requestedAttributes": {"THREAT": {}}}
    scored = ok(site.post("/v1alpha1/comments:analyze", json=body))
    assert scored["attributeScores"]["THREAT"]["summaryScore"]["value"] > 0.3


def test_rules_read_the_authors_own_words(admin):
    put_rules(admin, {"name": "No zorblax", "when": {"words": ["zorblax"]}, "then": "withhold"})
    assert result(post(admin, reply(MILD), parent_text=MILD)) == "publish"
    assert result(post(admin, reply(MILD + " Truly."))) == "held"
    assert post(admin, reply(KIND[0], MILD))["rule"] == "No zorblax"


def test_removing_a_reply_sets_no_precedent_against_what_it_quoted(admin):
    for own in ("lol no", "Nobody asked for your opinion on any of this, so go away"):
        judge(admin, post(admin, reply(MILD, own), author="troll"), "toxic")
        assert post(admin, reply(MILD, own), author="troll")["decided_by"] == "precedent"
    for text in (MILD, reply(MILD, "Same here!"), reply(MILD, "Thanks, I had the same trouble.")):
        assert post(admin, text, author="ann")["decided_by"] == "model"


def test_quoting_a_removed_comment_is_no_copy_of_it(admin):
    judge(admin, post(admin, INSULT, id="1", author="troll"), "toxic")
    assert result(post(admin, reply(own="Wow."), parent_id="1", author="ann")) == "publish"


def test_an_ok_does_not_cover_another_quotation(admin):
    own = "Thanks, that is a very good point indeed."
    judge(admin, post(admin, reply(KIND[0], own)), "ok")
    assert result(post(admin, reply(INSULT, own))) == "held"


def test_a_label_teaches_about_the_own_words_and_none_about_a_held_quotation(admin):
    true, forged = post(admin, reply(), parent_text=INSULT), post(admin, reply(INSULT + " Moron."))
    with admin.replica.database.read() as connection:
        assert decisions.texts(connection, [true["decision_id"]]) == [OWN]
    before = ok(admin.post("/try", json={"text": OWN}))["risk"]
    judge(admin, forged, "toxic")
    settled(admin)
    assert ok(admin.post("/try", json={"text": OWN}))["risk"] == pytest.approx(before)
    assert "rule that applies" not in explanation(admin, forged)
    ok(take_back(admin, forged))
    assert forged["decision_id"] in queued(admin)


def test_shadow_mode_publishes_it_and_erasure_leaves_nothing(admin):
    control(admin, shadow=True)
    made = post(admin, reply(), author="ann")
    assert (made["action"], record(admin, made)["meant"]) == ("publish", "withhold")
    ok(admin.post("/erasures", json={"author": "ann"}))
    assert "uncalled" not in repr(every_row(admin.replica.database))


def test_a_precedent_that_was_stored_for_the_whole_text_goes_on_matching(serve, tmp_path):
    http, text = serve(), reply(MILD, "Nobody asked for your opinion on any of this, so go away")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(likeness, "of", lambda text, of=likeness.of: of(clean(text)))
        judge(http, post(http, text, author="troll"), "toxic")
    assert post(http, MILD + " Nobody asked for your opinion.")["decided_by"] == "precedent"
    step = importlib.import_module("tactful.store.migrations.versions.0015_likeness_of_own_words")
    with (
        http.replica.database.write() as connection,
        Operations.context(MigrationContext.configure(connection)),
    ):
        step.upgrade()
    assert precedents.catch_up(http.replica.database) <= 1
    assert post(http, text, author="troll")["decided_by"] == "precedent"
    assert post(http, MILD + " Nobody asked for your opinion!")["decided_by"] == "model"


@pytest.mark.parametrize(
    "form",
    [
        "<p>&gt; {}</p><p>Flagged.</p>",
        "<p>&gt; {}<br>Please stop</p>",
        "<blockquote><div>2 hours ago, bob said:</div><p>{}</p></blockquote>Flagged.",
        "<blockquote>bob said:<br>{}<br>Click to expand...</blockquote>Flagged.",
        "[quote][b]bob[/b] said: {}[/quote]Flagged.",
    ],
)
def test_a_forums_own_wording_does_not_hide_a_true_quotation(site, form):
    assert result(post(site, form.format(INSULT), parent_text=INSULT)) == "publish"
    assert result(post(site, form.format(INSULT + " Moron."), parent_text=KIND[0])) == "held"


def test_a_victims_quotation_is_no_source_for_the_troll(admin):
    post(admin, INSULT, id="1", author="troll")
    assert result(post(admin, reply(), id="2", parent_id="1", author="ann")) == "publish"
    again = reply(own="This is for you, Ann.")
    for context in ({}, {"parent_id": "2"}, {"parent_text": INSULT}):
        assert result(post(admin, again, author="troll", **context)) == "held"
    nested = f"> > {INSULT}\n> {OWN}\n\nThanks for flagging it."
    assert result(post(admin, nested, parent_id="2", author="eve")) == "publish"


def test_a_second_account_cannot_publish_what_was_withheld(admin):
    put_rules(admin, {"name": "Pills", "when": {"domains": ["pills.shop"]}, "then": "withhold"})
    for id, text, own in (("1", "See https://pills.shop/x", "Good find."), ("2", INSULT, "")):
        post(admin, text, id=id, author="troll")
        assert result(post(admin, reply(text, own), parent_id=id, author="puppet")) == "held"


def test_removing_an_endorsement_holds_no_other_agreement(admin):
    own = "I agree completely with this"
    judge(admin, post(admin, reply(INSULT, own), parent_text=INSULT), "toxic")
    assert {post(admin, text)["decided_by"] for text in (own, reply(MILD, own))} == {"model"}


def test_a_label_from_before_quotations_were_read_is_learned_again_without_them(admin):
    made = post(admin, reply(), parent_text=INSULT)
    with admin.replica.database.write() as connection:
        connection.exec_driver_sql("UPDATE decisions SET read_as = NULL")
        assert decisions.texts(connection, [made["decision_id"]]) == [OWN]


def test_search_finds_what_readers_see(site):
    made = post(site, "<blockquote>It&#39;s a zor<b>blax</b></blockquote> \u202eecniuq")
    for words, count in (("it's zorblax", 1), ("quince", 1), ("blockquote", 0)):
        found = ok(site.get("/decisions", params={"q": words}))["decisions"]
        assert [each["decision_id"] for each in found] == [made["decision_id"]] * count
