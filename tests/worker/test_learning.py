"""Feedback counts exactly once: the ledger and the learner, on both databases."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tactful.bandit.background import Background
from tactful.errors import Unavailable
from tactful.settings import Settings
from tactful.store.db import tables
from tactful.store.db.database import Database
from tactful.store.queries import ledger, rebuilds
from tactful.store.transactions import intake
from tactful.store.transactions.intake import Feedback
from tactful_worker.learning import learner
from tests.forum import Forum, assert_same
from tests.recomputing import Record


@pytest.fixture
def forum(database, small):
    return Forum(database, small)


LABELS = st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1, max_size=5)


@pytest.fixture
def no_background(monkeypatch):
    """A label's background leaves the model only at a rebuild, so here it has no weight."""
    against = Background.against
    monkeypatch.setattr(
        Background, "against", lambda own, o, prior: against(own, replace(o, background=0), prior)
    )


@pytest.mark.usefixtures("no_background")
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(LABELS | st.sampled_from(["learn", "rebuild"]), min_size=1, max_size=10))
def test_any_history_leaves_each_decision_in_the_model_once(database, small, history):
    forum, final = Forum(database, small), {}
    for event in history:
        if event == "learn":
            forum.learner.learn(forum.name)
        elif event == "rebuild":
            forum.rebuild()
        else:
            forum.label(event)
            final |= dict(event)
    forum.drain()
    head, snapshot = forum.model()
    assert head.feedback_seen == len(final)
    assert {forum.ids.index(row.decision_id): row.toxic for row in forum.rows()} == final

    # Before any rebuild: the precision has one term for each decision and each stand-in.
    precision = np.linalg.inv(small.prior().posterior.covariance)
    record = Record(database, forum.name)
    in_model = [row for row in record.stand_ins if row.term is not None]
    assert not {row.decision_id for row in in_model} & record.last.keys()
    for row in [*record.last.values(), *in_model]:
        x = forum.choices[forum.ids.index(row.decision_id)].trace.astype(float)
        p = 1 / (1 + np.exp(-row.term))
        precision += p * (1 - p) * np.outer(x, x)
    np.testing.assert_allclose(np.linalg.inv(snapshot.posterior.covariance), precision, atol=1e-7)

    if head.rebuild_at is not None:
        forum.rebuild()
    assert_same(forum.model()[1], forum.recomputed())


def test_a_reversal_leaves_no_mark_of_the_first_label(forum):
    for toxic in (True, False):
        forum.label([(0, toxic)])
        forum.drain()
    head, _ = forum.model()
    assert (head.feedback_seen, head.needs_rebuild({forum.policy.fingerprint})) == (1, True)
    forum.rebuild()
    assert_same(forum.model()[1], forum.expected([(0, False)]))


def test_a_replaced_reward_that_taught_nothing_is_still_taken_out_exactly(forum):
    with forum.database.write() as connection:
        connection.execute(tables.decisions.update().values(action="withhold"))
        intake.append(connection, [Feedback(forum.ids[0], reward=0.5)])
    forum.drain()
    forum.label([(0, True)])
    forum.drain()
    assert forum.model()[0].rebuild_at is not None


def test_a_long_rebuild_stores_its_terms_in_parts_and_survives_a_crash(forum, monkeypatch):
    monkeypatch.setattr(learner, "TERMS_AT_ONCE", 4)
    forum.label([(i, i >= 8) for i in range(16)])
    forum.drain()
    forum.label([(0, True)])
    forum.drain()
    before = [row.term for row in forum.rows()]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(rebuilds, "settle", lambda *_: 1 / 0)
        forum.rebuild()
    early = [row.term for row in forum.rows()]
    assert early[1:12] != before[1:12]
    assert forum.model()[0].rebuild_at is not None
    forum.rebuild()
    assert [row.term for row in forum.rows()][:12] == early[:12]
    assert_same(forum.model()[1], forum.recomputed())


def test_racing_learners_and_repeated_feedback_count_nothing_twice(forum):
    labels = [(i, i >= 8) for i in range(16)]

    def work(n):
        receipts = forum.label(labels if n % 2 else labels[::-1])
        forum.drain(forum.new_learner(forum.policy))
        return sum(receipt.status == "accepted" for receipt in receipts)

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(work, range(4))) == 16
    head, snapshot = forum.model()
    assert (head.version, head.feedback_seen, len(forum.rows())) == (4, 16, 16)
    assert_same(snapshot, forum.recomputed())


def test_a_crash_inside_the_commit_loses_nothing(forum, monkeypatch):
    forum.label([(0, True)])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(ledger, "mark", lambda *_, **__: 1 / 0)
        forum.drain()
    assert forum.model()[0].version == 0
    forum.drain()
    assert_same(forum.model()[1], forum.expected([(0, True)]))


def test_a_row_that_commits_after_a_higher_id_is_still_learned(postgres_url, small):
    forum = Forum(Database(Settings(database_url=postgres_url)), small)
    with forum.database.write() as slow:
        intake.append(slow, [Feedback(forum.ids[0], "toxic")])
        forum.label([(1, False)])
        forum.drain()
    forum.drain()
    assert_same(forum.model()[1], forum.expected([(1, False)], [(0, True)]))


def test_a_rebuild_keeps_what_was_learned_while_it_ran(forum, monkeypatch):
    forum.label([(0, True), (1, True)])
    forum.drain()
    next_batch = ledger.next_batch

    def interrupted(*arguments, **named):
        if forum.model()[0].feedback_seen != 3:
            forum.label([(2, True), (0, False)])
            forum.drain()
        return next_batch(*arguments, **named)

    monkeypatch.setattr(ledger, "next_batch", interrupted)
    forum.rebuild()
    head, _ = forum.model()
    assert (head.version, head.feedback_seen) == (3, 3)
    assert head.rebuild_at > 0  # the reversal in the meantime is owed another
    forum.rebuild()
    assert_same(forum.model()[1], forum.expected([(1, True)], [(2, True), (0, False)]))


def test_old_snapshots_are_pruned(forum):
    for i in range(6):
        forum.label([(i, True)])
        forum.drain()
    with forum.database.read() as connection:
        assert sorted(connection.scalars(sa.select(tables.snapshots.c.version))) == [4, 5, 6]


def test_a_damaged_snapshot_is_refused_and_then_rebuilt(forum):
    forum.label([(0, True)])
    forum.drain()
    with forum.database.write() as connection:
        weights = connection.scalar(sa.select(tables.snapshots.c.weights))
        connection.execute(tables.snapshots.update().values(weights=weights[:-1] + b"\x7f"))
    with pytest.raises(Unavailable, match="damaged"):
        forum.model()
    forum.do_due_rebuilds()
    assert_same(forum.model()[1], forum.expected([(0, True)]))


def test_another_encoder_rebuilds_from_the_texts(forum, policy):
    labels = [(0, False), (8, True)]
    forum.label(labels)
    forum.drain()
    forum.label([(9, True)])
    assert not forum.new_learner(policy).learn(forum.name)
    with pytest.raises(Unavailable, match="another policy or encoder"):
        forum.snapshots(policy).load_newest(forum.name)
    forum.rebuild(policy)
    forum.drain(forum.new_learner(policy))
    head, snapshot = forum.model(policy)
    assert head.feedback_seen == 3
    record, fresh = Record(forum.database, forum.name), Forum(forum.database, policy).choices
    assert_same(snapshot, record.model(policy))
    for i in (0, 8, 9):
        np.testing.assert_allclose(record.trace(forum.ids[i]), fresh[i].trace, atol=0.05)
