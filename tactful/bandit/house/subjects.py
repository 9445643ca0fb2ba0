"""Measure how near a comment's subject is to those of the removed comments."""

from dataclasses import dataclass

import numpy as np

from tactful.bandit import gists
from tactful.bandit.house.cases import Cases
from tactful.bandit.policy import Array

SHRINKAGE = 2.0  # of the traffic's covariance, in multiples of its mean variance
NEAREST = 3


@dataclass(frozen=True)
class Subjects:
    """The removed comments, in a space where what is common in the traffic counts little.

    Args:
        centre, whitening: They map a topic into that space.
        removed: A row of length 1 for each removed comment.
        shares: The weight of each in their mean.
        usual: The mean and the standard deviation of the traffic's two similarities, as two rows.
    """

    centre: Array
    whitening: Array
    removed: Array
    shares: Array
    usual: Array

    def points(self, rows: Array) -> Array:
        return gists.unit((gists.topics(rows) - self.centre) @ self.whitening)

    def of(self, rows: Array) -> Array:
        """Return each gist's similarity to the removed comments' mean, and to the nearest few.

        Both are in standard deviations of the traffic's.
        """
        cosines = self.points(rows) @ self.removed.T
        similarities = _similarities(cosines @ self.shares, cosines)
        return np.asarray((similarities - self.usual[0]) / self.usual[1])


def measure(cases: Cases) -> tuple[Subjects, Array]:
    """Return the subjects, and each case's similarities as they would be if that case were new.

    Args:
        cases: They include some removed comments, and some others.
    """
    is_removed, is_recent = cases.is_removed, cases.is_recent
    topics = gists.topics(cases.gists).astype(np.float64)
    centre, whitening = _space(topics[is_recent])
    points = gists.unit((topics - centre) @ whitening)
    removed = np.flatnonzero(is_removed)
    shares = 1.1 - cases.abuse[removed]  # What looks like abuse says little of a house rule.
    shares /= shares.sum()

    cosines = points @ points[removed].T
    cosines[removed, np.arange(len(removed))] = 0
    to_mean = cosines @ shares
    to_mean[removed] /= np.maximum(1 - shares, 1e-6)
    similarities = _similarities(to_mean, cosines)
    usual = np.array([similarities[is_recent].mean(0), similarities[is_recent].std(0) + 1e-3])
    subjects = Subjects(
        centre.astype(np.float32),
        whitening.astype(np.float32),
        points[removed].astype(np.float32),
        shares,
        usual,
    )
    return subjects, (similarities - usual[0]) / usual[1]


def _space(topics: Array) -> tuple[Array, Array]:
    centre = topics.mean(0)
    centred = topics - centre
    covariance = centred.T @ centred / len(topics)
    shrunk = covariance + (SHRINKAGE * covariance.diagonal().mean() + 1e-9) * np.eye(len(centre))
    return centre, np.linalg.inv(np.linalg.cholesky(shrunk)).T


def _similarities(to_mean: Array, cosines: Array) -> Array:
    return np.column_stack([to_mean, np.sort(cosines, axis=1)[:, -NEAREST:].mean(1)])
