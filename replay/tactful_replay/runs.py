"""In a run, a simulated site posts batches and returns only the reward of each action taken."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tactful.bandit.rewards import Action, Rewards
from tactful.labelled import Labelled

REWARDS = Rewards()
BATCH = 32  # comments in a step, as in the paper


class Player(Protocol):
    """A fresh model that decides and learns for one run."""

    @property
    def community(self) -> str | None: ...

    def decide(self, texts: Sequence[str]) -> list[Action]: ...

    def learn(self, rewards: Sequence[float]) -> int:
        """Take the last batch's rewards, and return the version of the model that learned them."""


@dataclass(frozen=True)
class Step:
    """The counts for one batch."""

    comments: int
    toxic: int
    published: int
    toxic_published: int
    regret: float  # summed over the batch
    version: int


@dataclass(frozen=True)
class Run:
    seed: int
    community: str | None
    steps: list[Step]


def stream(size: int, seed: int, steps: int, batch: int) -> list[list[int]]:
    """Return batches of row numbers, drawn without replacement.

    The same seed gives every policy the same batches, so that their runs can be paired.
    """
    order: list[int] = np.random.default_rng(seed).permutation(size)[: steps * batch].tolist()
    return [order[start : start + batch] for start in range(0, len(order), batch)]


def play(
    player: Player,
    data: Labelled,
    batches: Sequence[Sequence[int]],
    on_step: Callable[[list[Step]], None] = lambda _: None,
) -> list[Step]:
    """Play the batches in order, and call `on_step` after each with the steps so far."""
    steps: list[Step] = []
    for rows in batches:
        actions = player.decide([data.texts[row] for row in rows])
        played = list(zip(actions, [data.toxic[row] for row in rows], strict=True))
        version = player.learn([REWARDS.earned(*each) for each in played])
        step = Step(
            comments=len(rows),
            toxic=sum(toxic for _, toxic in played),
            published=actions.count("publish"),
            toxic_published=played.count(("publish", True)),
            regret=sum(REWARDS.regret(*each) for each in played),
            version=version,
        )
        steps.append(step)
        on_step(steps)
    return steps
