"""What a posterior says of some comments' risks, and how two factors of a risk combine."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tactful.bandit.posterior import Floats, sigmoid


@dataclass(frozen=True)
class Belief:
    """Each field has a number for each comment.

    Args:
        log_odds: Those of the risk.
        deviation: The posterior standard deviation of the log-odds.
        spread: That of a draw of them, at an exploration scale of 1.

    >>> even = Belief(np.zeros(1), np.ones(1), np.ones(1))
    >>> sigmoid(even.either(even).log_odds).round(2).tolist()
    [0.75]
    """

    log_odds: Floats
    deviation: Floats
    spread: Floats

    def averaged(self) -> "Belief":
        """Return the belief whose risk is E[sigmoid(w.x)], by the probit approximation."""
        shrinkage = np.sqrt(1 + math.pi * self.deviation**2 / 8)
        return replace(self, log_odds=self.log_odds / shrinkage)

    def either(self, other: "Belief") -> "Belief":
        """Return the belief that one of two independent causes holds: 1 - (1 - a)(1 - b).

        To first order, each cause's log-odds move the result's by its share of the risk.
        """
        log_odds = np.logaddexp(
            np.logaddexp(self.log_odds, other.log_odds), self.log_odds + other.log_odds
        )
        risk = np.maximum(sigmoid(log_odds), 1e-300)
        ours, theirs = sigmoid(self.log_odds) / risk, sigmoid(other.log_odds) / risk
        return Belief(
            log_odds,
            np.hypot(ours * self.deviation, theirs * other.deviation),
            np.hypot(ours * self.spread, theirs * other.spread),
        )
