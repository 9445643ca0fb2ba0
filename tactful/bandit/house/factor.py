"""Turn resemblance to the removed comments into a risk, by Bayesian logistic regression.

After each batch, the MAP weights and the Laplace covariance are found on the kept cases. Each case
is measured there without its own label, so the weights say how well resemblance really predicts a
removal in this community. Stray removals resemble nothing, and leave them near 0.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from tactful.bandit.belief import Belief
from tactful.bandit.house import subjects, words
from tactful.bandit.house.cases import APPROVED, BUILT_IN, Cases
from tactful.bandit.house.subjects import Subjects
from tactful.bandit.house.words import WordRisks
from tactful.bandit.policy import Array, Tensors
from tactful.bandit.posterior import Floats, Posterior, sigmoid

# The mean and the variance of each weight, in the order of `_features`.
PRIOR = {
    "constant": (-5.5, 4),
    "to the mean": (0.6, 0.25),
    "to the nearest": (0, 0.25),
    "unusually near the mean": (0, 0.25),
    "unusually near the nearest": (0, 0.25),
    "worst word": (5, 9),
}
UNUSUAL = 2.0  # standard deviations, from which a similarity has a further slope
# A rule that is seldom broken would never reach the threshold at its true rate.
MOST_OK_PER_REMOVED = 20
ENOUGH = 200  # With fewer OK comments of its own, a community gets built-in ones too.
# Built-in comments differ from all of a community's. So as far as they fill in, each removal is
# set against an imagined good one, with this share of its resemblance and this weight.
NEAR_MISS, NEAR_MISS_WEIGHT = 0.75, 3.0
ROUNDS = 4  # of EM


@dataclass(frozen=True)
class Factor:
    """What gives a comment its risk of breaking a house rule.

    Args:
        subjects, words: What measures its resemblance to the removed comments.
        posterior: The distribution of the weights on those measures.
        support: The risk that each removed comment would have if it were new.
    """

    subjects: Subjects
    words: WordRisks
    posterior: Posterior
    support: Floats

    def belief(self, rows: Array) -> Belief:
        """Return what this factor makes of some gists."""
        X = _features(self.subjects.of(rows), self.words.of(rows).max(1))
        means, deviations = self.posterior.logits(X)
        return Belief(means, deviations, deviations)

    def risks(self, rows: Array) -> Floats:
        return sigmoid(self.belief(rows).log_odds)

    def tensors(self) -> Tensors:
        parts = self.subjects, self.words, self.posterior
        named = {each.name: getattr(part, each.name) for part in parts for each in fields(part)}
        return named | {"support": self.support}

    @classmethod
    def restore(cls, tensors: Tensors) -> "Factor":
        def part(kind: Any) -> Any:
            return kind(*(tensors[each.name] for each in fields(kind)))

        return cls(part(Subjects), part(WordRisks), part(Posterior), tensors["support"])


def fit(
    cases: Cases, ordinary: Callable[[], Array], ok_per_removed: float = MOST_OK_PER_REMOVED
) -> tuple[Factor, Floats]:
    """Return the factor, and the risk that it would give each case if that were new.

    Args:
        cases: They include a removed comment.
        ordinary: Returns the gists of built-in comments.
        ok_per_removed: How many OK comments the traffic has for each removed one.
    """
    lacking = max(0, 1 - int(cases.is_recent.sum()) / ENOUGH)
    every = Cases.of(ordinary()[::2], BUILT_IN) + cases if lacking else cases
    is_removed = every.is_removed
    ok_in_all = min(max(1, ok_per_removed), MOST_OK_PER_REMOVED) * is_removed.sum()
    weights = _weights(every, ok_in_all, lacking)
    subject, similarities = subjects.measure(every)
    word_risks, of_words = words.count(every, weights)
    worst = of_words.max(1)
    X = _features(similarities, worst)

    near = _features(NEAR_MISS * similarities[is_removed], NEAR_MISS * worst[is_removed])
    posterior = _regression(
        np.vstack([X, near]),
        is_removed=np.pad(is_removed, (0, len(near))),
        abuse=np.pad(every.abuse, (0, len(near))),
        weights=np.append(weights, np.full(len(near), NEAR_MISS_WEIGHT * lacking)),
    )
    risks = sigmoid(X[-len(cases) :] @ posterior.mean)
    return Factor(subject, word_risks, posterior, risks[cases.is_removed]), risks


def _weights(cases: Cases, ok_in_all: float, lacking: float) -> Array:
    """Return how many comments each case stands for. One with a label counts at least once."""
    is_built_in = cases.kinds == BUILT_IN
    weights = np.ones(len(cases))
    for which, share in (cases.is_recent & ~is_built_in, 1 - lacking), (is_built_in, lacking):
        weights[which] = ok_in_all * share / max(1, which.sum())
    return np.where(cases.kinds == APPROVED, np.maximum(weights, 1), weights)


def _features(similarities: Array, worst_word: Array) -> Floats:
    unusual = np.maximum(similarities - UNUSUAL, 0)
    return np.column_stack([np.ones(len(similarities)), similarities, unusual, worst_word])


def _regression(X: Floats, is_removed: Array, abuse: Array, weights: Array) -> Posterior:
    """Fit by EM, where a removal counts as far as this factor explains it and not the other."""
    mean, variances = np.array(list(PRIOR.values()), np.float64).T
    prior = Posterior(mean, np.diag(variances))
    shares = is_removed * (1.0 - abuse)
    for _ in range(ROUNDS):
        posterior = prior.update(X, shares, weights)
        house = sigmoid(X @ posterior.mean)
        shares = is_removed * house / (house + abuse * (1 - house) + 1e-12)
    return posterior
