"""Old decisions with no label are deleted, and all that leans on them holds."""

import copy
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import sqlalchemy as sa

from tactful.bandit.controls import Controls, overrule
from tactful.bandit.rewards import Rewards
from tactful.bandit.worth import DAY_S
from tactful.errors import NotFound
from tactful.moderation import assessments
from tactful.moderation.records import Comment
from tactful.settings import Settings
from tactful.store.db import tables
from tactful.store.db.database import Database
from tactful.store.queries import communities, feeds, ledger, steady_clock, traffic
from tactful.store.queries.steady_clock import SteadyClock
from tactful.store.transactions import pruning, recording, reversals
from tactful_worker.pruner import Pruner
from tests.forum import Forum, assert_same
from tests.support import (
    KIND,
    ORDINARY,
    RUDE,
    SECRET,
    SPAM,
    THREAT,
    clock_ahead,
    control,
    decide,
    eventually,
    every_row,
    judge,
    ok,
    post,
    settled,
)

AT_ONCE = 1e-9  # days


def prune(database, days=AT_ONCE, **settings):
    return Pruner(database, Settings(**settings), threading.Event()).prune(days)


def stored(database):
    with database.read() as connection:
        return set(connection.scalars(sa.select(tables.decisions.c.id)))


def add(forum, comments, choices=None):
    """Store comments with the forum's features, or with those given, and return their ids."""
    with forum.database.write() as connection:
        head = communities.get(connection, forum.name)
        rows = [
            assessments.record(
                assessments.Assessment(comment, choice),
                overrule(choice, Controls()),
                head,
                forum.policy,
            )
            for comment, choice in zip(comments, choices or forum.choices * 100, strict=False)
        ]
        return [decision.id for decision in recording.record(connection, rows)]


def test_the_counts_stay_and_so_does_what_people_have_to_look_at(admin):
    database = admin.replica.database
    control(admin, audit_share=1, learning=False)
    rules = [
        {"name": "Tyres", "when": {"words": ["tyre"]}, "then": "withhold"},
        {"name": "Hello", "when": {"words": ["sister"]}, "then": "ignore"},
        {"name": "New", "when": {"words": ["bike"], "approved_under": 2}, "then": "review"},
    ]
    ok(admin.put("/rules", json={"rules": rules}))
    made = decide(admin, ORDINARY + RUDE)
    for text in KIND[:2]:
        post(admin, text, author="Quillfeather")
    labelled = [*made[:3], made[-1]]
    for each, label in zip(labelled, ("ok", "ok", "toxic", "toxic"), strict=True):
        judge(admin, each, label)
    waiting = [post(admin, THREAT), post(admin, "A bike", author="new"), made[3], made[-2]]
    ok(admin.post("/reports", json={"decision_id": made[3]["decision_id"]}))
    ok(admin.post("/appeals", json={"decision_id": made[-2]["decision_id"]}))

    def counts():
        figures = ok(admin.get("/stats?days=2"))["total"]
        rates = [figures.pop(name) for name in ("toxic_published", "clean_withheld", "wrong")]
        totals = {name: n for name, n in figures.items() if not name.endswith("_waiting")}
        reports = [ok(admin.get(path)) for path in ("/transparency", "/rules/hits")]
        return [totals, *reports], [number for rate in rates for number in rate.values()]

    before, rates = counts()
    assert prune(database, days=1) == 0
    assert prune(database) > 35
    left = {each["decision_id"] for each in made if each["urgent"]}
    assert stored(database) == left | {each["decision_id"] for each in labelled + waiting}
    assert counts() == (before, pytest.approx(rates))
    assert post(admin, "My bike", author="Quillfeather")["action"] == "publish"
    assert post(admin, ORDINARY[2])["decided_by"] == "precedent"
    for page in ("", "dashboard", "rules", "transparency", "author?name=Quillfeather"):
        assert admin.get(f"/console/{page}").status_code == 200

    for path, more in (("/feedback", {"label": "ok"}), ("/reports", {}), ("/appeals", {})):
        for about in ({"decision_id": made[4]["decision_id"]}, {"id": "gone"}):
            late = admin.post(path, json=about | more)
            assert late.status_code == 404
            assert "TACTFUL_KEEP_UNLABELLED_DAYS" in late.json()["detail"]


def test_a_pruned_author_can_still_be_erased_without_trace(admin):
    control(admin, learning=False)
    post(admin, SECRET, id=1, author="Quillfeather")
    judge(admin, post(admin, KIND[0], parent_id=1, parent_text=SECRET), "ok")
    assert prune(admin.replica.database) == 1
    ok(admin.post("/erasures", json={"author": "Quillfeather"}))
    assert "Quillfeather" not in repr(every_row(admin.replica.database))


def test_a_running_service_prunes_by_its_setting_and_only_then(serve):
    plain = serve()
    made = post(plain, KIND[0])
    with plain.replica.database.write() as connection:
        connection.execute(tables.decisions.update().values(created_at=time.time() - 31 * DAY_S))
    recent = post(plain, KIND[1])
    assert stored(plain.replica.database) == {made["decision_id"], recent["decision_id"]}
    pruning_one = serve(keep_unlabelled_days=30)
    eventually(lambda: stored(pruning_one.replica.database) == {recent["decision_id"]})
    assert settled(pruning_one)["pending_rebuild"] is False


def test_stand_ins_stay_so_a_rebuild_gives_the_same_model(database, policy):
    forum = Forum(database, policy)
    forum.label([(8, True)])
    forum.drain()
    _, before = forum.model()
    stand_ins = {row.decision_id for row in every_row(database)["stand_ins"]}
    assert prune(database) > 0 < len(stand_ins)
    assert stored(database) == {forum.ids[8], *stand_ins}
    assert forum.model()[0].rebuild_at is None
    forum.rebuild()
    assert_same(forum.model()[1], before)


def test_faded_labels_leave_the_model_and_free_their_stand_ins(database, policy):
    fading = copy.copy(policy)
    fading._config = replace(policy._config, half_life=1)
    forum, texts = Forum(database, fading), ORDINARY + SPAM
    probes = fading.read(texts)
    choices = fading.prior().act(probes, np.random.default_rng(0).spawn(len(texts)), Rewards())
    published = [replace(choice, action="publish", risk=0.1) for choice in choices]
    for round in range(11):
        own = [*range(4 * (round % 10), 4 * (round % 10) + 4), len(ORDINARY) + round % 8]
        comments = [Comment(texts[n], forum.name) for n in own]
        forum.ids += add(forum, comments, [published[n] for n in own])
        forum.label([(len(forum.ids) - 1, True)])
        forum.drain()

    def weights():
        own = [row.label_id for row in every_row(database)["stand_ins"]]
        return [(own.count(row.id), row.background) for row in forum.rows()]

    before, labelled = weights(), range(20, len(forum.ids), 5)
    assert all(own for own, _ in before[:4])
    for too_long in (0, 2):
        prune(database, half_life=too_long)
    assert weights() == before
    assert prune(database, half_life=1) == sum(own for own, _ in before[:4])
    assert weights() == [(0, pytest.approx(sum(each))) for each in before[:4]] + before[4:]
    assert {forum.ids[n] for n in labelled} <= stored(database)
    forum.learner.rebuild(forum.name, threading.Event())  # It has been asked for.
    rebuilt = forum.model()[1]
    assert_same(rebuilt, forum.expected(*([(n, True)] for n in labelled[4:])))

    with database.read() as connection:  # A new label in its place has nothing to take out.
        [row] = ledger.taken_by(connection, forum.name, 1)
    assert row.term is None


def test_the_current_text_stays_as_long_as_an_earlier_one(database, small):
    forum = Forum(database, small)
    edits = [(id, text) for id in ("judged", "plain") for text in KIND[:3]]
    forum.ids = [add(forum, [Comment(text, forum.name, id)])[0] for id, text in edits]
    forum.label([(0, True)])
    for _ in range(2):
        prune(database)
    assert stored(database) == {forum.ids[0], forum.ids[2]}


def test_what_is_on_its_way_stays_until_it_has_arrived(database, small):
    forum = Forum(database, small)
    [told] = add(
        forum, [Comment(RUDE[0], forum.name)], [replace(forum.choices[0], action="withhold")]
    )
    lease = {"decision_id": forum.ids[0], "community": forum.name, "holder": "a moderator"}
    with database.write() as connection:
        feeds.set_webhook(connection, forum.name, "http://127.0.0.1:1")
        reversals.send_once(connection, told)
        connection.execute(tables.leases.insert(), lease | {"until": time.time() + 100})
        communities.set_controls(connection, forum.name, {"silence_hours": 48})
        connection.execute(tables.communities.update().values(silence_until=1))
    assert prune(database) == 0  # Silence may yet approve them.
    with database.write() as connection:
        communities.set_controls(connection, forum.name, {"silence_hours": None})
    prune(database)
    assert stored(database) == {told, forum.ids[0]}
    with database.write() as connection:
        assert traffic.newest(connection, forum.name, 10, "id")[0].id == told
        assert len(traffic.newest(connection, forum.name, 10, "id")) == 1  # The other is a remnant.
        connection.execute(tables.feeds.update().values(delivered=1))
        connection.execute(tables.leases.update().values(until=1))
    prune(database)
    assert not any(every_row(database)[name] for name in ("decisions", "reversals", "leases"))


def test_two_workers_beside_labels_and_repeats_lose_nothing(database, database_url, small):
    forum = Forum(database, small)
    with database.write() as connection:
        communities.set_controls(connection, forum.name, {"audit_share": 1})
    comments = [Comment(f"Number {n}", forum.name, str(n)) for n in range(600)]
    forum.ids = add(forum, comments)

    def label(n):
        try:
            return forum.label([(n, False)])[0].decision_id
        except NotFound:
            return None

    with (
        closing(Database(Settings(database_url=database_url))) as other,
        ThreadPoolExecutor() as pool,
    ):
        before = time.time()
        chunks = [
            pool.submit(list, pruning.prune(d, forum.name, before)) for d in (database, other)
        ]
        repeats = pool.map(lambda n: add(forum, [comments[n]])[0], range(1, 600, 20))
        labelled, answered = set(pool.map(label, range(0, 600, 10))) - {None}, set(repeats)
        deleted = [count for each in chunks for count in each.result()]
    anew, rows = answered.difference(forum.ids), every_row(database)
    assert labelled | anew <= stored(database)
    assert labelled == {row.decision_id for row in rows["feedback"]}
    assert max(deleted) <= pruning.CHUNK
    assert sum(deleted) + len(rows["decisions"]) == 616 + len(anew)
    counted = sum(row.audits for row in rows["pruned_audits"] if row.share == 1)
    assert counted + sum(row.audit_share == 1 for row in rows["decisions"]) == 600 + len(anew)


def test_a_repeat_whose_first_decision_is_pruned_under_it_is_stored(
    postgres_url, small, monkeypatch
):
    with closing(Database(Settings(database_url=postgres_url))) as database:
        forum = Forum(database, small)
        comment, look_up = Comment(KIND[0], forum.name, "1"), recording._stored_under
        add(forum, [comment])
        monkeypatch.setattr(
            recording, "_stored_under", lambda *given: [look_up(*given), prune(database)][0]
        )
        assert set(add(forum, [comment])) == stored(database)


def test_a_clock_that_jumps_ahead_deletes_nothing_early(database, small, monkeypatch):
    Forum(database, small)
    running = Pruner(database, Settings(), threading.Event())
    assert running.prune(30) == 0
    with clock_ahead(-365 * DAY_S):
        assert running.prune(30) == 0
    with clock_ahead(365 * DAY_S):
        assert running.prune(30) == prune(database, 30) == 0  # The second has just started.
        clock, real = SteadyClock(database), time.monotonic
        with monkeypatch.context() as patch:
            patch.setattr(time, "monotonic", lambda: real() + 2 * DAY_S)
            assert (time.time() - clock.now()) / DAY_S == pytest.approx(365 - 48, abs=0.1)
        assert prune(database, 30) == 16
        steady_clock.forget(database)
        assert SteadyClock(database).now() == pytest.approx(time.time(), abs=DAY_S)


def test_the_database_stops_growing(database, small):
    forum, sizes = Forum(database, small), []
    for day in range(8):
        texts = {f"{day}-{n}": f"{n} {ORDINARY[n % 40] * 8}" for n in range(300)}
        add(forum, [Comment(text, forum.name, id, f"u{id[-1]}") for id, text in texts.items()])
        sum(pruning.prune(database, forum.name, time.time()))
        with database.read() as connection:
            size = "PRAGMA page_count"
            if connection.dialect.name == "postgresql":  # Autovacuum does this in its own time.
                connection.execution_options(isolation_level="AUTOCOMMIT")
                connection.exec_driver_sql("VACUUM (TRUNCATE false) decisions")
                size = "SELECT pg_total_relation_size('decisions')"
            sizes.append(connection.exec_driver_sql(size).scalar_one())
    assert sizes[-1] <= 1.1 * sizes[3]
