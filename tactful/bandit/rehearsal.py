"""Keep examples of a community's rules, and train on them again as they weaken.

Without this rehearsal, a rule that is seldom broken is lost even if nothing fades: thousands of OK
labels outweigh the few that taught it. This serves the generations whose stored features have no
gist. In the others, `tactful.bandit.house` keeps such rules.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tactful.bandit.background import ALIKE, Background
from tactful.bandit.policy import Array, Tensors
from tactful.bandit.posterior import Floats, Posterior

CAPACITY = 64  # the most examples that are kept

# These three count time in labels and stand-ins.
EVERY = 128  # the time between two rehearsals
WEIGHT = 0.004  # the weight of a rehearsed example, for each unit of time since the last rehearsal
PAUSE = 512  # how long an example is skipped after an OK label on a withheld comment like it

# These four are logits.
WITHHELD = -0.7  # A comment above this counts as withheld, and only such a one becomes an example.
GAIN = 1.5  # A new example must also be this far above its logit under the prior.
SAFE = 1.0  # An example is rehearsed while it is below this.
LOST = -1.0  # An example is dropped once it is below this.


@dataclass(frozen=True)
class Examples:
    """The examples are the toxic comments that one snapshot keeps for rehearsal.

    Args:
        rows: The trace of each example.
        rest: What is left of each example's pause, in labels and stand-ins.
        passed: The number of labels and stand-ins since the last rehearsal.

    Eight toxic labels teach a rule, and OK labels weaken it. A rehearsal raises its logit again.

    >>> prior, X = Posterior(np.array([-2.0]), np.eye(1)), np.ones((8, 1))
    >>> taught = prior.update(X, np.ones(8))
    >>> examples = Examples().adding(X, taught, prior)
    >>> weakened = taught.update(X[:2], np.zeros(2))
    >>> examples, rehearsed = examples.rehearsed(EVERY, weakened)
    >>> len(examples.rows), bool(rehearsed.mean[0] > weakened.mean[0])
    (8, True)
    """

    rows: Array = field(default_factory=lambda: np.zeros((0, 0), np.float16))
    rest: Floats = field(default_factory=lambda: np.zeros(0))
    passed: float = 0.0

    def without(self, retracted: Sequence[Array]) -> "Examples":
        """Return the examples that are not among the retracted traces."""
        kept = [not any(np.array_equal(row, x) for x in retracted) for row in self.rows]
        return self._only(np.array(kept, bool))

    def contradicted(self, ok: Floats, posterior: Posterior, background: Background) -> "Examples":
        """Pause the examples that resemble a withheld row of `ok`, so that a rule can lapse."""
        alike = background.resemblance(self.rows, ok[ok @ posterior.mean > WITHHELD]) > ALIKE
        return replace(self, rest=np.where(alike, PAUSE, self.rest))

    def adding(self, toxic: Array, posterior: Posterior, prior: Posterior) -> "Examples":
        """Add the rows of `toxic` that other labels support and the prior does not.

        A row is judged by its leave-one-out logit, so that a mistaken label is seldom kept. Beyond
        `CAPACITY`, those stay whose logits have risen most above the prior's.
        """
        held_out = posterior.held_out(toxic.astype(np.float64), 1)
        new = toxic[(held_out > WITHHELD) & (held_out > toxic @ prior.mean + GAIN)]
        if not len(new):
            return self
        rows = np.vstack([*self.rows, new])
        grown = replace(self, rows=rows, rest=np.append(self.rest, np.zeros(len(new))))
        most_learned = np.argsort(rows @ (prior.mean - posterior.mean), kind="stable")[:CAPACITY]
        return grown._only(np.sort(most_learned))

    def rehearsed(self, count: float, posterior: Posterior) -> tuple["Examples", Posterior]:
        """Let `count` labels and stand-ins pass, and rehearse if that is due.

        Return the examples that remain, and the posterior after any rehearsal.
        """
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
