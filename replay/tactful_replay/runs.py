"""One run: a simulated community posts batches and returns only the reward of the action taken."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tactful.bandit.rewards import Action, Rewards
from tactful.labelled import Labelled

REWARDS = Rewards()


class Player(Protocol):
    """A fresh model, for one run."""

    @property
    def community(self) -> str | None: ...

    def decide(self, texts: Sequence[str]) -> list[Action]: ...

    def learn(self, rewards: Sequence[float]) -> int:
        """Take the rewards of the last batch. Returns the model's version once they are in it."""


@dataclass(frozen=True)
class Step:
    """Counts for one batch."""

    comments: int
    toxic: int
    published: int
    toxic_published: int
    regret: float  # the sum
    version: int


@dataclass(frozen=True)
class Run:
    seed: int
    community: str | None
    steps: list[Step]


def stream(size: int, seed: int, steps: int, batch: int) -> list[list[int]]:
    """Row numbers in batches, drawn without replacement. Equal seeds pair the policies."""
    order: list[int] = np.random.default_rng(seed).permutation(size)[: steps * batch].tolist()
    return [order[start : start + batch] for start in range(0, len(order), batch)]


def play(
    player: Player,
    data: Labelled,
    batches: Sequence[Sequence[int]],
    on_step: Callable[[list[Step]], None] = lambda _: None,
) -> list[Step]:
    steps: list[Step] = []
    for rows in batches:
        actions = player.decide([data.texts[row] for row in rows])
        played = list(zip(actions, [data.toxic[row] for row in rows], strict=True))
        version = player.learn([REWARDS.earned(*each) for each in played])
        steps.append(
            Step(
                comments=len(rows),
                toxic=sum(toxic for _, toxic in played),
                published=actions.count("publish"),
                toxic_published=played.count(("publish", True)),
                regret=sum(REWARDS.regret(*each) for each in played),
                version=version,
            )
        )
        on_step(steps)
    return steps
