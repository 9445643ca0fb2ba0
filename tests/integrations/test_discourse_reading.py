"""What Tactful reads of a forum: which posts, with what context, and those that it has missed."""

from tactful.store.db import tables
from tactful.store.transactions import platforms
from tests.integrations.discourse import LOUNGE, READER, STAFF_ONLY, now
from tests.integrations.forum_support import (
    delivered,
    join,
    progress,
    records,
    started,
    stored,
    warnings,
)
from tests.support import KIND, RUDE, SECRET, eventually, every_row, ok


def caught_up(admin, id):
    eventually(lambda: progress(admin).checked_up_to >= id, 40)
    delivered(admin)


def a_round_passes(forum):
    seen = forum.calls.count("GET /posts")
    eventually(lambda: forum.calls.count("GET /posts") >= seen + 3, 20)


def test_private_categories_are_left_out_unless_named(quick_catch_up, admin, forum):
    join(admin, forum, private_categories=[LOUNGE])
    staff, lounge = forum.add_topic(SECRET, STAFF_ONLY), forum.add_topic("Lounge", LOUNGE)
    forum.post(f"{RUDE[0]} {SECRET}", staff)
    named = forum.post(RUDE[1], lounge)
    whisper = forum.post(SECRET, post_type=4)
    reply = forum.post(KIND[0], reply_to_post_number=forum.posts[whisper]["post_number"])
    with forum.unheard():
        missed = forum.post(SECRET, staff)
    caught_up(admin, missed)
    assert [each["id"] for each in stored(admin)] == [str(reply), str(named)]
    assert forum.flags == [(named, 4)]
    assert "Quillfeather" not in repr(every_row(admin.replica.database))


def test_posts_and_edits_of_an_outage_are_caught_up_with(quick_catch_up, admin, forum):
    earlier = dict.fromkeys(["created_at", "updated_at"], now(minutes=20))
    edited, shown_again = forum.post(KIND[0], **earlier), forum.post(RUDE[0], **earlier)
    caught_up(admin, edited)
    forum.failing = 503  # So that all of it is there when Tactful next looks.
    with forum.unheard():
        forum.edit(edited, RUDE[1])
        forum.edit(shown_again, f" {RUDE[0]}")
        ids = [forum.post(RUDE[2] if n in (0, 48, 49, 119) else KIND[1]) for n in range(120)]
    assert "503" in eventually(lambda: warnings(admin), 20)
    forum.failing = None
    caught_up(admin, ids[-1])
    eventually(lambda: not warnings(admin), 20)
    delivered(admin)
    assert {each["id"] for each in stored(admin)} == set(map(str, forum.posts))
    bad = [edited, shown_again, ids[0], ids[48], ids[49], ids[119]]
    assert [id for id, post in forum.posts.items() if post["hidden"]] == bad
    assert forum.messages == []


def test_a_post_waits_while_the_forum_cannot_say_whether_it_is_private(
    quick_catch_up, admin, forum
):
    old = forum.post(KIND[0])
    caught_up(admin, old)
    join(admin, forum, api_key="wrong")
    new = forum.post(RUDE[0], user=READER)
    forum.edit(old, RUDE[1])
    forum.post(SECRET, forum.add_topic("Staff", STAFF_ONLY))
    assert (len(stored(admin)), "403" in warnings(admin)) == (1, True)
    join(admin, forum)
    eventually(lambda: not progress(admin).waiting, 20)
    delivered(admin)
    assert (sorted(forum.flags), len(stored(admin))) == ([(old, 4), (new, 4)], 3)


def test_catching_up_reads_nothing_from_before_joining_or_erased(quick_catch_up, admin, forum):
    ok(admin.delete("/platforms/discourse"))
    assert progress(admin) is None
    with forum.unheard():
        for _ in range(3):
            forum.post(RUDE[0])
    join(admin, forum)
    started(admin)
    forum.post(KIND[0])  # The forum's answers are cached from here on.
    forum.failing = 503
    forum.post(SECRET)
    assert ok(admin.post("/erasures", json={"author": "Member"}))["decisions"] == 2
    forum.failing = None
    with forum.unheard():
        imported = forum.post(RUDE[1], created_at=now(days=900))
    caught_up(admin, imported)
    a_round_passes(forum)
    assert stored(admin) == []


def test_a_forum_that_0_2_0_joined_is_caught_up_with(quick_catch_up, admin, forum):
    forum.post(KIND[0])
    forum.failing = 503
    with forum.unheard():
        ids = [forum.post(RUDE[0] if n == 0 else KIND[1], user=READER) for n in range(60)]
    old = {"url": forum.url, "secret": forum.SECRET, "api_key": "k3y", "api_username": "system"}
    with admin.replica.database.write() as connection:
        platforms.leave(connection, "default", platforms.ForumProgress)
        connection.execute(tables.platforms.update().values(settings=old))
        forum.failing = None
    eventually(lambda: progress(admin) and progress(admin).checked_up_to == ids[-1], 60)
    delivered(admin)
    assert (forum.flags, len(stored(admin))) == ([(ids[0], 4)], 61)


def test_two_replicas_flag_a_missed_post_once(quick_catch_up, admin, forum, serve, database_url):
    serve(database_url=database_url, admin_key="sesame")
    with forum.unheard():
        ids = [forum.post(text) for text in RUDE]
    caught_up(admin, ids[-1])
    a_round_passes(forum)
    assert (sorted(forum.flags), forum.messages) == ([(id, 4) for id in ids], [])
    assert [len(records(admin, id)) for id in ids] == [1] * len(ids)
