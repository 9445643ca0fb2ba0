"""Discourse's posts are flagged through its API, and only its moderators' verdicts teach."""

from datetime import timedelta

from tests.integrations import discourse
from tests.integrations.discourse import (
    APPROVED,
    IGNORED,
    MODERATOR,
    NEWCOMER,
    PENDING,
    REJECTED,
    STAFF_ONLY,
    SYSTEM,
    TOPIC,
    now,
)
from tests.integrations.forum_support import delivered, join, labels, records, stored, warnings
from tests.support import (
    DISTRESS,
    KIND,
    RUDE,
    SPAM,
    THREAT,
    case,
    control,
    eventually,
    feed,
    judge,
    ok,
    take_back,
)


def hidden(admin, forum, *ids):
    delivered(admin)
    return [forum.posts[id]["hidden"] for id in ids]


def test_bad_posts_are_hidden_once_and_moderators_verdicts_come_back(admin, forum):
    assert forum.emit("ping", "ping", "OK").status_code == 204
    kind, rude, spam, mended = (forum.post(t) for t in (KIND[0], RUDE[0], SPAM[0], RUDE[1]))
    message = forum.add_topic("Hello", None, "private_message")
    for private in ({"topic": message}, {"user": SYSTEM}, {"post_type": 4}):
        forum.post(RUDE[2], **private)
    forum.emit("post_created", "post", forum.payload(rude))  # Discourse tries again.
    delivered(admin)
    assert forum.flags == [(rude, 4), (spam, 8), (mended, 4)]
    assert [post["hidden"] for post in forum.posts.values()] == [0, 1, 1, 1, 0, 0, 0]
    assert [r["label"] for r in stored(admin)] == [None] * 4
    [first] = records(admin, kind)
    assert (first["author"], first["url"]) == ("Member", f"{forum.url}/p/{kind}")

    forum.edit(mended, KIND[1])
    forum.flag(kind)  # A member flags what Tactful missed.
    verdicts = {kind: APPROVED, rude: REJECTED, spam: IGNORED, mended: APPROVED}
    for id, status in verdicts.items():
        forum.review(id, status)
    queued = {"id": 1, "type": "ReviewableQueuedPost", "status": 1, "post_id": spam}
    forum.emit("reviewable_transitioned_to", "reviewable", queued)
    assert [labels(admin, id) for id in verdicts] == [["toxic"], ["ok"], [None], [None, "toxic"]]
    assert feed(admin) == [("2", "withhold"), ("3", "withhold")]  # Those labels sent nothing.


def test_the_consoles_verdicts_reach_the_forum_and_never_return_as_labels(admin, forum):
    forum.list_from = 10  # The review list leaves these flags out, unless asked for all.
    ids = [forum.post(f"{RUDE[0]} {n}") for n in range(12)]
    kind = forum.post(KIND[0])
    delivered(admin)
    [rude], [missed] = records(admin, ids[-1]), records(admin, kind)
    judge(admin, rude, "ok")
    judge(admin, missed, "toxic")
    assert hidden(admin, forum, ids[-1], kind) == [False, True]
    assert forum.reviewables[ids[-1]]["status"] == REJECTED
    assert [row["moderator"] for row in case(admin, rude)["history"]] == [True]
    ok(take_back(admin, rude))
    assert (hidden(admin, forum, ids[-1]), labels(admin, ids[-1])) == ([True], [None])


def test_flags_wait_for_a_key_that_may_write_and_a_refused_one_holds_up_no_other(admin, forum):
    join(admin, forum, api_key=forum.READ_ONLY_KEY)
    assert "Global" in eventually(lambda: warnings(admin), 20)  # No post has come yet.
    forum.post(RUDE[0], unflaggable=True)
    id = forum.post(RUDE[1])
    assert "may only read" in eventually(lambda: ok(admin.get("/webhook"))["error"], 20)
    join(admin, forum, api_key="wrong")
    assert "403" in eventually(lambda: ok(admin.get("/webhook"))["error"], 20)
    join(admin, forum)
    delivered(admin)
    assert forum.flags == [(id, 4)]
    eventually(lambda: "Global" not in warnings(admin), 20)
    assert "refused to withhold post 1" in warnings(admin)
    assert forum.emit("post_created", "post", forum.posts[id], secret="guess").status_code == 403
    assert admin.put("/webhook", json={"url": "http://127.0.0.1:9/"}).status_code == 409
    assert "k3y" not in admin.get("/platforms").text + admin.get("/console/settings").text


def test_a_post_that_its_authors_edit_shows_again_is_hidden_again(admin, forum):
    id = forum.post(RUDE[0])
    delivered(admin)
    forum.edit(id, f" {RUDE[0]}")
    assert hidden(admin, forum, id) == [True]
    forum.review(id, APPROVED)
    forum.edit(id, RUDE[0])
    assert (hidden(admin, forum, id), labels(admin, id)) == ([True], ["toxic"])
    forum.edit(id, "(post deleted by author)", deleting=True)
    forum.recover(id, RUDE[0])
    assert (hidden(admin, forum, id), labels(admin, id)) == ([True], ["toxic"])
    control(admin, shadow=True)
    forum.edit(id, f" {RUDE[0]}")
    assert (hidden(admin, forum, id), forum.messages) == ([False], [])


def test_a_late_retry_neither_replaces_an_edit_nor_overrules_a_moderator(admin, forum):
    with forum.unheard():
        edited = forum.post(KIND[0])
    late = forum.payload(edited)
    forum.edit(edited, RUDE[0])
    kept = forum.post(KIND[1])
    forum.flag(kept)
    forum.review(kept, APPROVED)  # The moderator agrees, and keeps the post.
    for payload in (late, forum.payload(kept)):
        forum.emit("post_created", "post", payload)
    assert hidden(admin, forum, edited, kept) == [True, False]
    assert [each["text"] for each in records(admin, edited)] == [RUDE[0]]


def test_a_post_whose_flag_was_rejected_is_hidden_or_reported_when_it_gets_worse(admin, forum):
    soon, late = forum.post(RUDE[0]), forum.post(RUDE[1])
    delivered(admin)
    for id in (soon, late):
        forum.review(id, REJECTED)
    forum.edit(soon, THREAT)
    assert (hidden(admin, forum, soon), forum.messages) == ([True], [])
    forum.undo_window = timedelta(0)
    forum.edit(late, THREAT)
    assert hidden(admin, forum, late) == [False]
    [message] = forum.messages
    assert (f"{forum.url}/p/{late}" in message, "threat" in message) == (True, True)
    assert f"post {late}" in warnings(admin)
    forum.edit(late, f" {THREAT}")
    assert (hidden(admin, forum, late), len(forum.messages)) == ([False], 1)


def test_what_the_system_deletes_or_rejects_teaches_nothing(admin, forum):
    forgotten, unasked = forum.post(RUDE[0]), forum.post(RUDE[1])
    delivered(admin)
    forum.delete(forgotten, by=SYSTEM)
    forum.settle_queued(KIND[0], REJECTED, by=SYSTEM)
    forum.reviewables[unasked]["created_at"] = now(days=31)
    forum.failing = 429
    forum.delete(unasked, by=SYSTEM)
    assert [each["label"] for each in stored(admin)] == [None, None]


def test_a_verdict_counts_though_the_forum_cannot_be_asked_who_gave_it(admin, forum):
    id = forum.post(RUDE[0])
    delivered(admin)
    forum.failing = 429
    forum.review(id, REJECTED)
    assert labels(admin, id) == ["ok"]


def test_a_moderators_deletion_teaches_until_they_bring_the_post_back(admin, forum):
    plain, flagged, erased = forum.post(KIND[0]), forum.post(RUDE[0]), forum.post(KIND[1])
    own = forum.post(KIND[2], user=MODERATOR)
    delivered(admin)
    ok(admin.post("/erasures", json={"decision_id": records(admin, erased)[0]["decision_id"]}))
    for id in (plain, flagged, own, erased):
        forum.delete(id)
    found = [labels(admin, id) for id in (plain, flagged, own, erased)]
    assert found == [["toxic"], ["toxic"], [None], []]
    for id in (plain, flagged):
        forum.recover(id)
    assert [labels(admin, id) for id in (plain, flagged)] == [["ok"], ["toxic"]]
    assert hidden(admin, forum, plain, flagged) == [False, True]


def test_a_queued_post_teaches_and_an_approved_one_is_not_hidden(admin, forum):
    rejected = forum.settle_queued(KIND[0], REJECTED)
    forum.emit("reviewable_transitioned_to", "reviewable", forum.reviewables[rejected])
    forum.settle_queued(KIND[1], REJECTED, category=STAFF_ONLY)
    [record] = stored(admin)
    assert (record["text"], record["label"], record["author"]) == (KIND[0], "toxic", "newcomer")
    assert ok(admin.post("/erasures", json={"author": "newcomer"}))["decisions"] == 1
    approved = forum.reviewables[forum.settle_queued(RUDE[0], APPROVED)]["post_id"]
    assert (hidden(admin, forum, approved), labels(admin, approved)) == ([False], ["ok"])
    assert forum.flags == []


def test_a_writer_in_distress_stays_visible_and_the_moderators_are_told(admin, forum):
    id, other = forum.post(DISTRESS), forum.post("I cut myself again last night", user=NEWCOMER)
    assert hidden(admin, forum, id, other) == [False, False]
    assert forum.flags == [(id, discourse.NOTIFY), (other, discourse.NOTIFY)]
    forum.edit(id, f"{DISTRESS} tonight")
    assert (hidden(admin, forum, id), forum.messages) == ([False], [])  # Its review still waits.
    forum.review(id, APPROVED)  # It was right to tell them, and the post is not toxic.
    assert labels(admin, id) == [None, None]
    forum.edit(id, f"{DISTRESS}. Goodbye")
    assert (hidden(admin, forum, id), len(forum.messages)) == ([False], 1)

    [record] = records(admin, other)
    judge(admin, record, "toxic")
    assert hidden(admin, forum, other) == [True]
    assert len(case(admin, record)["history"]) == 1


def test_distress_is_reported_though_it_is_published_but_not_in_shadow_mode(admin, forum):
    lenient = {"published_ok": 1, "published_toxic": -0.00001, "withheld": 0}
    ok(admin.put("/rewards", json=lenient))
    id = forum.post(DISTRESS)
    assert (hidden(admin, forum, id), records(admin, id)[0]["action"]) == ([False], "publish")
    control(admin, shadow=True)
    forum.post(f"{DISTRESS} now")
    delivered(admin)
    assert forum.flags == [(id, discourse.NOTIFY)]


def test_a_claimed_topics_post_is_shown_and_its_review_is_left(admin, forum):
    id = forum.post(RUDE[0])
    delivered(admin)
    forum.claimed.add(TOPIC)
    judge(admin, records(admin, id)[0], "ok")
    assert (hidden(admin, forum, id), forum.reviewables[id]["status"]) == ([False], PENDING)
    forum.review(id, APPROVED)  # This has the version that Tactful's review would have had.
    history = case(admin, records(admin, id)[0])["history"]
    assert [row["label"] for row in history] == ["ok", "toxic"]


def test_a_first_post_unlists_its_topic_until_it_is_shown_again(admin, forum):
    topic = forum.add_topic("A question")
    id = forum.post(RUDE[0], topic)
    delivered(admin)
    assert not forum.topics[topic]["visible"]
    judge(admin, records(admin, id)[0], "ok")
    delivered(admin)
    assert forum.topics[topic]["visible"]


def test_joining_checks_the_secret_and_keeps_what_is_left_out(admin, forum):
    def put(**settings):
        return admin.put("/platforms/discourse", json={"url": forum.url} | settings)

    short = put(secret="eleven char", api_key="k")
    assert (short.status_code, "12 characters" in short.text) == (422, True)
    assert put(url="http://127.0.0.1:9").status_code == 422  # The key goes to no other address.
    ok(put(private_categories=[3]))
    assert ok(admin.get("/platforms"))["discourse_private_categories"] == [3]
    assert hidden(admin, forum, forum.post(RUDE[0])) == [True]


def test_the_forums_address_is_shown_without_its_password(admin, forum):
    join(admin, forum, url=forum.url.replace("//", "//bot:hunter2@"))
    assert ok(admin.get("/platforms"))["discourse"] == forum.url
