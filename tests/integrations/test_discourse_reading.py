"""What Tactful reads of a forum: which posts, with what context, and those that it has missed."""

from tactful.store.db import tables
from tactful.store.transactions import platforms
from tests.integrations.discourse import LOUNGE, MEMBER, NEWCOMER, READER, STAFF_ONLY, now
from tests.integrations.forum_support import (
    delivered,
    join,
    progress,
    records,
    started,
    stored,
    warnings,
)
from tests.support import KIND, RUDE, SECRET, eventually, every_row, ok, put_rules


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
    eventually(lambda: "503" in warnings(admin), 20)
    forum.failing = None
    caught_up(admin, ids[-1])
    eventually(lambda: "503" not in warnings(admin), 20)
    delivered(admin)
    assert {each["id"] for each in stored(admin)} == set(map(str, forum.posts))
    bad = [edited, shown_again, ids[0], ids[48], ids[49], ids[119]]
    assert [id for id, post in forum.posts.items() if post["hidden"]] == bad
    assert forum.messages == []


def test_catching_up_gets_on_under_the_forums_rate_limit(quick_catch_up, admin, forum):
    forum.allowance = 0
    with forum.unheard():
        first = forum.post(KIND[0])
        number = forum.posts[first]["post_number"]
        for n in range(110):  # A reply takes a call of its own.
            forum.post(KIND[1], reply_to_post_number=None if n % 5 else number)

    def is_done_after_another_minute():
        if forum.allowance < 0:
            forum.allowance = 6
        reached = progress(admin)
        return reached.checked_up_to == max(forum.posts) and not reached.waiting

    eventually(is_done_after_another_minute)
    assert {each["id"] for each in stored(admin)} == set(map(str, forum.posts))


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


def test_a_title_is_judged_with_its_first_post_only(admin, forum):
    topic = forum.add_topic(RUDE[0])
    first, reply = forum.post(KIND[0], topic), forum.post(KIND[1], topic, READER)
    mild = forum.post(KIND[2], forum.add_topic("A question"))
    forum.edit(mild, title=RUDE[1])
    delivered(admin)
    assert [id for id, _ in forum.flags] == [first, mild]
    assert [(r["title"], r["thread"]) for r in records(admin, reply)] == [(None, RUDE[0])]
    forum.edit(first, title="Thanks for the guide")
    delivered(admin)
    assert (forum.posts[first]["hidden"], forum.topics[topic]["visible"]) == (False, True)


def test_rules_know_an_accounts_age_and_a_ban_holds_in_any_case(admin, forum):
    put_rules(admin, {"name": "New", "when": {"account_days_under": 1}, "then": "review"})
    old, new = forum.post(KIND[0]), forum.post(KIND[1], user=NEWCOMER)
    ok(admin.post("/rules/bans", json={"author": "mEMBER"}))
    banned = forum.post(KIND[2])
    delivered(admin)
    assert [forum.posts[id]["hidden"] for id in (old, new, banned)] == [False, True, True]
    assert forum.calls.count(f"GET /admin/users/{MEMBER}") == 1


def test_a_reply_has_its_parent_and_a_quotation_is_found_by_its_post_and_topic(admin, forum):
    def quote(id):
        post = forum.posts[id]
        source = f"reader, post:{post['post_number']}, topic:{post['topic_id']}"
        return f'[quote="{source}"]\n{post["raw"]}\n[/quote]\n\n'

    elsewhere, staff = forum.add_topic("Elsewhere"), forum.add_topic("Staff", STAFF_ONLY)
    message = forum.add_topic("To myself", None, "private_message")
    with forum.unheard():  # Tactful has none of these.
        here, there = forum.post(RUDE[0], user=READER), forum.post(RUDE[1], elsewhere, READER)
        unseen = [forum.post(RUDE[2], staff), forum.post(RUDE[3], message)]
        unseen.append(forum.post(RUDE[4], elsewhere, hidden=True))
    own = "Please keep it friendly, both of you."
    answer = forum.post(KIND[0], reply_to_post_number=forum.posts[here]["post_number"])
    true = forum.post(quote(here) + quote(there) + own)
    forged = [forum.post(quote(here).replace(RUDE[0], RUDE[5]) + own)]
    forged += [forum.post(quote(id) + own) for id in unseen]
    delivered(admin)
    assert [id for id, _ in forum.flags] == forged
    for [record] in (records(admin, answer), records(admin, true)):
        assert (record["parent_id"], record["parent_text"]) == (str(here), RUDE[0])
