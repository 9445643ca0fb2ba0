"""This module shows how a community would do on today's model, beside the one that it has."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tactful.bandit import stand_ins
from tactful.bandit.controls import Controls, overrule
from tactful.bandit.policy import Choice, Outcome, Policy, Snapshot
from tactful.bandit.rewards import Rewards
from tactful.store.comments import decisions, traffic
from tactful.store.communities import Community
from tactful.store.feedback import labels
from tactful.store.models.snapshots import Snapshots

LABELS, RECENT = 1000, 200  # the newest of each that are compared on
CHARACTERS = 300_000  # of the labels, and of the recent comments, which bounds the time
BATCH = 16


@dataclass(frozen=True)
class Result:
    """A result counts the comments that one model would have withheld."""

    toxic_withheld: int
    ok_withheld: int
    recent_withheld: int


@dataclass(frozen=True)
class Comparison:
    community: str
    toxic: int
    ok: int
    recent: int
    labels_without_text: int  # The new model cannot learn from these.
    earlier: Result
    new: Result


def compare(snapshots: Snapshots, community: Community) -> Comparison:
    """Let each model learn the newest labels in turn, and judge each label before it learns it.

    Nothing is stored. Both start from their priors, since the served model has seen these labels.
    """
    with snapshots.database.read() as connection:
        given = labels.newest(connection, community.name, LABELS)
        texts = decisions.texts(connection, [label.decision_id for label in given])
        recent = [row.text for row in traffic.newest(connection, community.name, RECENT, "text")]
        lost = labels.without_text(connection, community.name)
    kept = _within_budget(texts[::-1])
    labelled = [(texts[-1 - i], given[-1 - i].toxic) for i in reversed(kept)]
    recent = [recent[i] for i in _within_budget(recent)]
    earlier, new = (
        _play(policy, labelled, recent, community.rewards)
        for policy in (snapshots.encoders.untuned(community.next_earlier), snapshots.policy)
    )
    toxic = sum(label for _, label in labelled)
    return Comparison(community.name, toxic, len(labelled) - toxic, len(recent), lost, earlier, new)


def _within_budget(texts: Sequence[str]) -> list[int]:
    """Return the positions of the first texts that are not gone."""
    totals = np.cumsum([len(text) for text in texts])
    return [i for i, text in enumerate(texts) if text and totals[i] <= CHARACTERS]


def _play(
    policy: Policy, labelled: Sequence[tuple[str, bool]], recent: Sequence[str], rewards: Rewards
) -> Result:
    snapshot = policy.prior()
    seen: list[stand_ins.Label] = []
    for start in range(0, len(labelled), BATCH):
        texts, toxic = zip(*labelled[start : start + BATCH], strict=True)
        choices = _judge(policy, snapshot, texts, rewards)
        batch = [
            stand_ins.Label(label, choice.risk, choice.action == "withhold", "import")
            for choice, label in zip(choices, toxic, strict=True)
        ]
        seen += batch
        weights = _backgrounds(snapshot, batch, seen)
        outcomes = [
            Outcome(choice.trace, choice.action, rewards, label, background=weight)
            for choice, label, weight in zip(choices, toxic, weights, strict=True)
        ]
        snapshot, _ = snapshot.update(outcomes)
    parts = (recent[start : start + BATCH] for start in range(0, len(recent), BATCH))
    actions = [c.action for part in parts for c in _judge(policy, snapshot, part, rewards)]
    withheld = [label.toxic for label in seen if label.withheld]
    return Result(sum(withheld), len(withheld) - sum(withheld), actions.count("withhold"))


def _judge(
    policy: Policy, snapshot: Snapshot, texts: Sequence[str], rewards: Rewards
) -> list[Choice]:
    """Return the best guess on each text, whatever the policy's way of exploring."""
    choices = snapshot.act(policy.read(texts), [np.random.default_rng(0)] * len(texts), rewards)
    return [overrule(choice, Controls(exploring=False)).choice for choice in choices]


def _backgrounds(
    snapshot: Snapshot, batch: Sequence[stand_ins.Label], seen: Sequence[stand_ins.Label]
) -> list[float]:
    """Return the weight of the built-in comments that stand in beside each one-sided label."""
    head = stand_ins.linear_head(snapshot)
    assert head, "only policies with a linear head have an earlier model"
    needs = stand_ins.needs(batch, seen[-stand_ins.HABIT_LABELS :])
    return [plan.background for plan in head.allot(list(zip(batch, needs, strict=True)), [], [])]
