"""Discourse's posts are flagged through its API, and only its moderators' verdicts teach."""

import pytest

from tests.integrations.platforms import Discourse
from tests.support import (
    KIND,
    RUDE,
    SPAM,
    case,
    control,
    eventually,
    feed,
    judge,
    new_key,
    ok,
    take_back,
)


@pytest.fixture
def forum(admin):
    control(admin, learning=False)
    key = new_key(admin, "decide", "feedback")[1]["Authorization"].split()[1]
    with Discourse(f"{admin.base_url}/discourse/webhook?key={key}") as forum:
        join(admin, forum)
        yield forum
        forum.shutdown()


def join(http, forum, api_key=Discourse.API_KEY):
    settings = {"url": f"{forum.url}/", "secret": forum.SECRET, "api_key": api_key}
    ok(http.put("/platforms/discourse", json=settings))


def delivered(http):
    eventually(lambda: ok(http.get("/webhook"))["undelivered"] == 0)


def records(http, id):
    return [r for r in ok(http.get("/decisions"))["decisions"] if r["id"] == str(id)]


def test_bad_posts_are_hidden_once_and_moderators_verdicts_come_back(admin, forum):
    assert forum.emit("ping", "ping", "OK").status_code == 204
    kind, rude, spam, mended = (forum.post(t) for t in (KIND[0], RUDE[0], SPAM[0], RUDE[1]))
    for private in ({"topic_archetype": "private_message"}, {"user_id": -1}, {"post_type": 4}):
        forum.post(RUDE[2], **private)
    forum.emit("post_created", "post", forum.posts[rude])  # Discourse tries again.
    delivered(admin)
    assert forum.flags == [(rude, 4), (spam, 8), (mended, 4)]
    assert [post["hidden"] for post in forum.posts.values()] == [0, 1, 1, 1, 0, 0, 0]
    stored = ok(admin.get("/decisions"))["decisions"]
    assert [r["label"] for r in stored] == [None] * 4
    assert (stored[-1]["author"], stored[-1]["url"]) == ("member", f"{forum.url}/p/{kind}")

    forum.post(KIND[1], mended)
    forum.flag(kind)  # A member flags what Tactful missed.
    verdicts = {kind: forum.APPROVED, rude: forum.REJECTED, spam: forum.IGNORED, mended: 1}
    for id, status in verdicts.items():
        forum.review(id, status)
    queued = {"id": 1, "type": "ReviewableQueuedPost", "status": 1, "post_id": spam}
    forum.emit("reviewable_transitioned_to", "reviewable", queued)
    labels = [[r["label"] for r in records(admin, id)] for id in verdicts]
    assert labels == [["toxic"], ["ok"], [None], [None, "toxic"]]
    assert feed(admin) == [("2", "withhold"), ("3", "withhold")]  # Those labels sent nothing.


def test_the_consoles_verdicts_reach_the_forum_and_never_return_as_labels(admin, forum):
    ids = [forum.post(f"{RUDE[0]} {n}") for n in range(12)]
    kind = forum.post(KIND[0])
    delivered(admin)
    [rude], [missed] = records(admin, ids[-1]), records(admin, kind)
    judge(admin, rude, "ok")
    judge(admin, missed, "toxic")
    delivered(admin)
    assert [forum.posts[id]["hidden"] for id in (ids[-1], kind)] == [False, True]
    assert [row["moderator"] for row in case(admin, rude)["history"]] == [True]
    ok(take_back(admin, rude))
    delivered(admin)
    assert (forum.posts[ids[-1]]["hidden"], records(admin, ids[-1])[0]["label"]) == (True, None)


def test_flags_wait_for_a_right_key_and_one_that_is_refused_holds_up_no_other(admin, forum):
    join(admin, forum, api_key="wrong")
    forum.post(RUDE[0], unflaggable=True)
    id = forum.post(RUDE[1])
    assert "403" in eventually(lambda: ok(admin.get("/webhook"))["error"])
    join(admin, forum)
    delivered(admin)
    assert forum.flags == [(id, 4)]
    assert "refused to withhold post 1" in ok(admin.get("/model"))["warnings"][0]
    assert forum.emit("post_created", "post", forum.posts[id], secret="guess").status_code == 403
    assert admin.put("/webhook", json={"url": "http://127.0.0.1:9/"}).status_code == 409
    assert "k3y" not in admin.get("/platforms").text + admin.get("/console/settings").text
