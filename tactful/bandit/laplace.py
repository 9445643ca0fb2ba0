"""`laplace`: Thompson sampling from a last-layer Laplace posterior with a Bernoulli likelihood."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tactful.bandit.policy import Array, Choice, Outcome, Tensors, Term
from tactful.bandit.posterior import Floats, Posterior, sigmoid
from tactful.bandit.rewards import Action, Rewards


@dataclass(frozen=True)
class Laplace:
    """A context has one row of features per window, and a comment is as risky as its worst."""

    posterior: Posterior
    exploration: float
    risk_ceiling: float

    def act(
        self, contexts: Sequence[Array], rngs: Sequence[np.random.Generator], rewards: Rewards
    ) -> list[Choice]:
        traces = [windows[np.argmax(windows @ self.posterior.mean)] for windows in contexts]
        means, deviations = self.posterior.logits(np.array(traces, np.float64))
        return [
            self._choose(x, float(mean), float(deviation), rng, rewards)
            for x, mean, deviation, rng in zip(traces, means, deviations, rngs, strict=True)
        ]

    def _choose(
        self, x: Array, mean: float, deviation: float, rng: np.random.Generator, rewards: Rewards
    ) -> Choice:
        """A draw of w gives w.x ~ N(mean, deviation^2), so the propensity is exact."""
        # E[sigmoid(w.x)], by the probit approximation
        risk = float(sigmoid(np.array(mean / math.sqrt(1 + math.pi * deviation**2 / 8))))
        margin = math.log(rewards.threshold / (1 - rewards.threshold)) - mean
        best_guess = margin > 0
        spread = self.exploration * deviation
        if spread == 0 or (risk > self.risk_ceiling and not best_guess):
            publish, propensity = best_guess, 1.0
        else:
            publish = spread * rng.standard_normal() < margin
            propensity = math.erfc((-margin if publish else margin) / spread / math.sqrt(2)) / 2
        action: Action = "publish" if publish else "withhold"
        return Choice(action, risk, deviation, propensity, publish != best_guess, x)

    def update(
        self, batch: Sequence[Outcome], retracted: Sequence[tuple[Outcome, float]] = ()
    ) -> tuple[Self, list[Term]]:
        """An outcome's term is its logit at the mode of its batch."""
        posterior = self.posterior
        for outcome, logit in retracted:
            posterior = posterior.retract(_features(outcome), bool(outcome.toxic), logit)
        if known := [outcome for outcome in batch if outcome.toxic is not None]:
            X = np.array([_features(outcome) for outcome in known])
            posterior = posterior.update(X, np.array([o.toxic for o in known], np.float64))
        terms = [None if o.toxic is None else float(_features(o) @ posterior.mean) for o in batch]
        return replace(self, posterior=posterior), terms

    def tensors(self) -> Tensors:
        return {"mean": self.posterior.mean, "covariance": self.posterior.covariance}


def _features(outcome: Outcome) -> Floats:
    return outcome.trace.astype(np.float64)
