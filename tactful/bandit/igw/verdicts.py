"""`igw`: Smoothed IGW over publish and withhold, with an even prior, on the default model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tactful.bandit.igw import samplers
from tactful.bandit.laplace import Laplace
from tactful.bandit.policy import Array, Choice, Outcome, Tensors, Term
from tactful.bandit.rewards import ACTIONS, Rewards


@dataclass(frozen=True)
class Igw(Laplace):
    scale: float = 1
    rounds: int = 0

    def act(
        self, contexts: Sequence[Array], rngs: Sequence[np.random.Generator], rewards: Rewards
    ) -> list[Choice]:
        guesses = Laplace.act(self.steered(0, None), contexts, rngs, rewards)
        return [self._weigh(guess, rng, rewards) for guess, rng in zip(guesses, rngs, strict=True)]

    def _weigh(self, guess: Choice, rng: np.random.Generator, rewards: Rewards) -> Choice:
        risk, gamma = guess.risk, samplers.schedule(self.scale, self.rounds)
        # In units of what a wrong withhold costs, so that the rewards' scale does not matter.
        values = {"publish": 1 - risk / rewards.threshold, "withhold": 0.0}
        best = rewards.best_guess(risk)
        action = samplers.smoothed(
            best, lambda rng: ACTIONS[rng.integers(2)], values.__getitem__, gamma, rng
        )
        other = samplers.acceptance(abs(values["publish"]), gamma) / 2
        propensity = 1 - other if action == best else other
        return replace(guess, action=action, propensity=propensity, explored=action != best)

    def update(
        self, batch: Sequence[Outcome], retracted: Sequence[tuple[Outcome, Term]] = ()
    ) -> tuple[Self, list[Term | None]]:
        updated, terms = super().update(batch, retracted)
        played = sum(outcome.presumed is None for outcome in batch)
        return replace(updated, rounds=self.rounds + played), terms

    def tensors(self) -> Tensors:
        return super().tensors() | {"rounds": np.array([self.rounds])}
