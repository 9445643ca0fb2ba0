"""Show how a community would do on today's model, beside the one that it has."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tactful.bandit.policy import Policy
from tactful.bandit.rewards import Rewards
from tactful.moderation.simulation import BEST_GUESS, SimulatedCommunity, Simulation
from tactful.store.catalogue import Catalogue
from tactful.store.db.database import Database
from tactful.store.queries import decisions, labels, traffic
from tactful.store.queries.communities import Community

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


def compare(
    database: Database, catalogue: Catalogue, community: Community, target: Policy
) -> Comparison:
    """Let each model learn the newest labels in turn, and judge each label before it learns it.

    Nothing is stored. Both start from their priors, since the served model has seen these labels.
    """
    with database.read() as connection:
        given = labels.newest(connection, community.name, LABELS)
        texts = decisions.texts(connection, [label.decision_id for label in given])
        recent = [row.text for row in traffic.newest(connection, community.name, RECENT, "text")]
        lost = labels.without_text(connection, community.name)
    kept = _within_budget(texts[::-1])
    labelled = [(texts[-1 - i], given[-1 - i].toxic) for i in reversed(kept)]
    recent = [recent[i] for i in _within_budget(recent)]
    earlier, new = (
        _play(policy, labelled, recent, community.rewards)
        for policy in (catalogue.untuned(community.model), target)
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
    simulation = Simulation(policy, SimulatedCommunity(rewards=rewards, controls=BEST_GUESS))
    withheld = []  # the label of each labelled comment that it withholds
    for start in range(0, len(labelled), BATCH):
        texts, toxic = zip(*labelled[start : start + BATCH], strict=True)
        decided = zip(simulation.decide(texts, policy.read(texts)), toxic, strict=True)
        withheld += [label for decision, label in decided if decision.action == "withhold"]
        simulation.learn(dict(enumerate(toxic, start)), "import")
    actions = []
    for start in range(0, len(recent), BATCH):
        part = recent[start : start + BATCH]
        actions += [each.action for each in simulation.decide(part, policy.read(part))]
    return Result(withheld.count(True), withheld.count(False), actions.count("withhold"))
