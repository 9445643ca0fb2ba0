"""A community on a real database, with a learner that the test drives."""

import itertools
import threading

import numpy as np

from tactful.bandit.controls import Controls, overrule
from tactful.bandit.policy import Outcome
from tactful.bandit.rewards import Rewards
from tactful.settings import Settings
from tactful.store import communities, decisions, feedback, rebuilds, tables
from tactful.store.bus import LocalBus
from tactful.store.decisions import Comment
from tactful.store.feedback import Feedback
from tactful.store.snapshots import Snapshots
from tactful_worker.learner import Learner
from tactful_worker.metrics import ProcessMetrics, TrainerMetrics
from tests.support import KIND, RUDE

NAMES = (f"forum-{n}" for n in itertools.count())


class Forum:
    """A new community with 16 decisions."""

    def __init__(self, database, policy):
        self.database, self.policy, self.name = database, policy, next(NAMES)
        self.learner = self.new_learner(policy)
        texts, rngs = KIND + RUDE, np.random.default_rng(0).spawn(16)
        self.choices = policy.prior().act(policy.read(texts), rngs, Rewards())
        with database.write() as connection:
            communities.create(connection, self.name)
            head = communities.get(connection, self.name)
            rows = [
                decisions.row(Comment(t, self.name), overrule(c, Controls()), head, policy)
                for t, c in zip(texts, self.choices, strict=True)
            ]
            self.ids = [decision.id for decision in decisions.record(connection, rows)]

    def snapshots(self, policy=None):
        return Snapshots(self.database, policy or self.policy, Settings().data_dir)

    def new_learner(self, policy):
        metrics = TrainerMetrics(ProcessMetrics())
        return Learner(self.snapshots(policy), LocalBus(), Settings(train_batch=4), metrics)

    def label(self, labels):
        items = [Feedback(self.ids[i], "toxic" if toxic else "ok") for i, toxic in labels]
        with self.database.write() as connection:
            return feedback.append(connection, items)[0]

    def drain(self, learner=None):
        while (learner or self.learner).learn(self.name):
            pass

    def rebuild(self, policy=None):
        policy = policy or self.policy
        with self.database.write() as connection:
            rebuilds.owe(connection, self.name, policy.fingerprint)
        learner = self.learner if policy is self.policy else self.new_learner(policy)
        learner.rebuild(self.name, threading.Event())

    def model(self, policy=None):
        model = self.snapshots(policy).load_head(self.name)
        return model.head, model.snapshot

    def rows(self):
        query = tables.feedback.select().where(tables.feedback.c.community == self.name)
        with self.database.read() as connection:
            return connection.execute(query.order_by("id")).all()

    def expected(self, *batches):
        snapshot = self.policy.prior()
        for batch in batches:
            chosen = [(self.choices[i], toxic) for i, toxic in batch]
            snapshot, _ = snapshot.update(
                [Outcome(c.trace, c.action, Rewards(), y) for c, y in chosen]
            )
        return snapshot

    def recomputed(self):
        """From each decision's last row, in the batch that took it."""
        last = {row.decision_id: row for row in self.rows()}.values()
        last = sorted((row for row in last if row.kind != "retraction"), key=lambda row: row.batch)
        batches = itertools.groupby(last, key=lambda row: row.batch)
        return self.expected(
            *([(self.ids.index(r.decision_id), r.toxic) for r in rows] for _, rows in batches)
        )


def assert_same(one, other):
    for name, array in one.tensors().items():
        if name != "clock":  # until the rebuild, it also counts the feedback that was replaced
            np.testing.assert_allclose(array, other.tensors()[name], atol=1e-7)
