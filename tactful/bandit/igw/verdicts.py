"""The `igw` policy: Smoothed IGW over the two actions, with a uniform mu."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tactful.bandit.igw import samplers
from tactful.bandit.laplace import Laplace
from tactful.bandit.policy import Array, Choice, Outcome, Tensors, Term
from tactful.bandit.rewards import ACTIONS, Rewards
from tactful.bandit.two_factors import TwoFactors


@dataclass(frozen=True)
class Igw(Laplace):
    """A snapshot that learns as `Laplace` does, but explores by inverse gap weighting.

    It ignores the scale of exploration and the risk ceiling, so either action is always possible.

    Args:
        posterior, config, clock, examples: The same as for `Laplace`.
        scale: The value of gamma at the start.
        rounds: The number of feedbacks so far, with which gamma grows.

    >>> from tactful.bandit.laplace import LaplaceConfig
    >>> from tactful.bandit.posterior import Posterior
    >>> prior = Posterior(np.zeros(2), np.eye(2))
    >>> snapshot = Igw(prior, LaplaceConfig(prior, exploration=0, risk_ceiling=1), scale=2)
    >>> [choice] = snapshot.act([np.array([[1.0, 0.0]])], [np.random.default_rng(0)], Rewards())
    >>> choice.action, choice.risk, choice.propensity
    ('withhold', 0.5, 0.75)
    """

    scale: float = 1
    rounds: int = 0

    def act(
        self, contexts: Sequence[Array], rngs: Sequence[np.random.Generator], rewards: Rewards
    ) -> list[Choice]:
        guesses = Laplace.act(self.steered(0, None), contexts, rngs, rewards)
        return [self._weigh(guess, rng, rewards) for guess, rng in zip(guesses, rngs, strict=True)]

    def _weigh(self, guess: Choice, rng: np.random.Generator, rewards: Rewards) -> Choice:
        """Return the choice with its action drawn by Smoothed IGW, and the exact propensity."""
        gamma = samplers.schedule(self.scale, self.rounds)
        # The unit is the cost of a wrong withhold, so that the rewards' scale does not matter.
        values = {"publish": 1 - guess.risk / rewards.threshold, "withhold": 0.0}
        best = rewards.best_guess(guess.risk)
        action = samplers.smoothed(
            best, lambda rng: ACTIONS[rng.integers(2)], values.__getitem__, gamma, rng
        )
        p_worse = samplers.acceptance(abs(values["publish"]), gamma) / 2
        propensity = 1 - p_worse if action == best else p_worse
        return replace(guess, action=action, propensity=propensity, explored=action != best)

    def update(
        self, batch: Sequence[Outcome], retracted: Sequence[tuple[Outcome, Term]] = ()
    ) -> tuple[Self, list[Term | None]]:
        updated, terms = super().update(batch, retracted)
        played = sum(outcome.presumed is None for outcome in batch)
        return replace(updated, rounds=self.rounds + played), terms

    def tensors(self) -> Tensors:
        return super().tensors() | {"rounds": np.array([self.rounds])}


@dataclass(frozen=True)
class IgwOnTwoFactors(Igw, TwoFactors):
    """A snapshot that learns as `TwoFactors` does, and explores as `Igw` does."""
