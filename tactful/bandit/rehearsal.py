"""Examples of a community's own rules, which are learned again while no new label keeps them up.

A rule that is seldom broken is lost even without fading: thousands of OK labels outweigh the few
that taught it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tactful.bandit.background import ALIKE, Background
from tactful.bandit.policy import Array, Tensors
from tactful.bandit.posterior import Floats, Posterior, sigmoid

CAPACITY = 64
EVERY = 128  # labels and stand-ins between two rehearsals
WEIGHT = 0.004  # of a rehearsed example, for each of those
PAUSE = 512  # for so many, an example rests after an OK label on a withheld comment like it
# Logits. An example must be over WITHHELD, and GAIN over the prior's. It is rehearsed while it is
# under SAFE, and dropped once it is under LOST.
WITHHELD, GAIN, SAFE, LOST = -0.7, 1.5, 1.0, -1.0


@dataclass(frozen=True)
class Examples:
    rows: Array = field(default_factory=lambda: np.zeros((0, 0), np.float16))
    rest: Floats = field(default_factory=lambda: np.zeros(0))  # what is left of each one's pause
    passed: float = 0.0  # labels and stand-ins since the last rehearsal

    def without(self, retracted: Sequence[Array]) -> "Examples":
        kept = [not any(np.array_equal(row, x) for x in retracted) for row in self.rows]
        return self._only(np.array(kept, bool))

    def contradicted(self, ok: Floats, posterior: Posterior, background: Background) -> "Examples":
        """Pause the examples that OK labels speak against, so that a rule can be given up."""
        alike = background.resemblance(self.rows, ok[ok @ posterior.mean > WITHHELD]) > ALIKE
        return replace(self, rest=np.where(alike, PAUSE, self.rest))

    def adding(self, toxic: Array, posterior: Posterior, prior: Posterior) -> "Examples":
        """Keep those of a batch's toxic rows that other labels bear out, and the prior does not.

        A row is judged with its own label left out, so that a mistake is seldom kept.
        """
        logits, deviations = posterior.logits(toxic.astype(np.float64))
        p, variances = sigmoid(logits), deviations**2
        by_others = logits - (1 - p) * variances / np.maximum(1 - p * (1 - p) * variances, 1e-3)
        new = toxic[(by_others > WITHHELD) & (by_others > toxic @ prior.mean + GAIN)]
        if not len(new):
            return self
        rows = np.vstack([*self.rows, new])
        grown = replace(self, rows=rows, rest=np.append(self.rest, np.zeros(len(new))))
        most_learned = np.argsort(rows @ (prior.mean - posterior.mean), kind="stable")[:CAPACITY]
        return grown._only(np.sort(most_learned))

    def rehearsed(self, count: float, posterior: Posterior) -> tuple["Examples", Posterior]:
        """Let `count` labels and stand-ins pass, and rehearse if that is due."""
        if not len(self.rows):
            return self, posterior
        later = Examples(self.rows, np.maximum(self.rest - count, 0), self.passed + count)
        if later.passed < EVERY:
            return later, posterior
        X = self.rows[(self.rows @ posterior.mean < SAFE) & (self.rest == 0)].astype(np.float64)
        if len(X):
            posterior = posterior.update(X, np.ones(len(X)), WEIGHT * later.passed)
        return replace(later, passed=0.0)._only(self.rows @ posterior.mean > LOST), posterior

    def _only(self, which: Array) -> "Examples":
        rows = self.rows[which]
        return replace(self, rows=rows, rest=self.rest[which]) if len(rows) else Examples()

    def tensors(self) -> Tensors:
        if not len(self.rows):
            return {}
        return {"examples": self.rows, "rest": self.rest, "passed": np.array([self.passed])}

    @classmethod
    def restore(cls, tensors: Tensors) -> "Examples":
        if "examples" not in tensors:
            return cls()
        return cls(tensors["examples"], tensors["rest"], float(tensors["passed"][0]))
