"""Tune the shared encoder on communities' labels, and check the result."""

import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tactful.bandit.policy import Array, Policy, Tensors
from tactful.bandit.posterior import sigmoid
from tactful.bandit.rewards import Rewards
from tactful.encoder import tuning_process
from tactful.encoder.adapter import Example, Recipe
from tactful.moderation.simulation import BEST_GUESS, SimulatedCommunity, Simulation
from tactful.policies.laplace import LaplacePolicy
from tactful.prior import background

MAX_COMMUNITIES = 8  # each adds a score, which is a feature of every head
HELD_OUT = 0.15
REHEARSED = 0.1  # built-in sentences per label, which preserve the meaning of the prior's scores
RECIPE = Recipe(epochs=2, learning_rate=7e-4, anchor=0.1)
BATCH = 32


@dataclass(frozen=True)
class Check:
    """A check compares one community's log loss before and after a tuning."""

    community: str
    labels: int  # held out
    loss_before: float
    loss_after: float


def held_out(labels: int) -> int:
    """Return how many of a community's newest labels a tuning does not see."""
    return math.ceil(HELD_OUT * labels)


def labels_until_next(first: int, last: int) -> int:
    """Return how many new labels the next tuning waits for.

    `first` is how many the first tuning waits for, and `last` is how many the last one trained on.
    """
    return math.ceil(max(first, last) / 2)


def train(
    policy: LaplacePolicy,
    communities: Sequence[Iterable[tuple[str, bool]]],
    on_progress: Callable[[float], None],
) -> Tensors:
    """Return an adapter that continues from the prior's.

    Communities have different rules, so each one trains a score of its own.
    """
    encoder = policy.encoder
    prior_scores = encoder.adapter.score_count
    examples = []
    for score, comments in enumerate(communities, prior_scores):
        for text, toxic in comments:
            targets = [math.nan] * (prior_scores + len(communities))
            targets[score] = float(toxic)
            examples.append(Example(encoder.split.opening(text), targets))
    if prior_scores:
        built_in = [*background.ordinary(), *background.abusive()]
        count = min(len(built_in), round(REHEARSED * len(examples)))
        unknown = [math.nan] * (prior_scores + len(communities))
        rehearsed = random.Random(0).sample(built_in, count)
        examples += [Example(encoder.split.opening(text), unknown) for text in rehearsed]
        examples = list(_holding_scores(policy, examples, on_progress))
    return tuning_process.tune(encoder, examples, RECIPE, on_progress).tensors()


def _holding_scores(
    policy: LaplacePolicy, examples: Sequence[Example], on_progress: Callable[[float], None]
) -> Iterator[Example]:
    """Make each example's present scores its targets, so that a tuning hardly moves them."""
    for start in range(0, len(examples), BATCH):
        on_progress(0)
        batch = examples[start : start + BATCH]
        parts = policy.encoder.parts([example.window for example in batch])
        for example, part in zip(batch, parts, strict=True):
            held = sigmoid(part.scores.astype(np.float64)).tolist()
            yield Example(example.window, [*held, *example.targets[len(held) :]])


def loss(policy: Policy, contexts: Iterable[Array], toxic: Sequence[bool]) -> float:
    """Return the log loss on the held-out labels, of a head that learns from each batch in turn."""
    simulation = Simulation(policy, SimulatedCommunity(controls=BEST_GUESS))
    losses: list[float] = []
    rows = iter(contexts)
    while batch := list(itertools.islice(rows, BATCH)):
        # Judge the trace as a context of one row: only traces are stored of the encoder in use.
        rngs = np.random.default_rng(0).spawn(len(batch))
        traces = [choice.trace[None] for choice in simulation.snapshot.act(batch, rngs, Rewards())]
        labels = {n: toxic[n] for n in range(len(losses), len(losses) + len(batch))}
        decided = simulation.decide([""] * len(batch), traces)
        for decision, label in zip(decided, labels.values(), strict=True):
            losses.append(-math.log(max(decision.risk if label else 1 - decision.risk, 1e-6)))
        simulation.learn(labels, "import")
    return float(np.mean(losses[-held_out(len(losses)) :]))


def objection(checks: Sequence[Check]) -> str | None:
    """Return the reason to reject a tuning, or None if it is worse for no community."""
    worse = [check.community for check in checks if not check.loss_after <= check.loss_before]
    if not worse:
        return None
    others = f" and {len(worse) - 1} more" if len(worse) > 1 else ""
    return f"it is worse on the held-out labels of {worse[0]!r}{others}"
