"""Sort removed comments into groups that are alike, and find the group that a comment is like."""

import numpy as np

from tactful.bandit import gists
from tactful.bandit.house.factor import Factor
from tactful.bandit.policy import Array

NOTABLE = 0.2  # the least risk from the house factor that is worth explaining
SHARED_WORD = 0.4  # A word that a rule rests on adds this to the cosine of two topics.
ALIKE = 0.2  # the least mean similarity between two parts of one group
MEMBER = 0.3  # the least mean similarity by which any other comment is of a group
# Two parts are also of one group only if that mean is this share of the mean within them.
COHESION = 0.55


class Groups:
    """Removed comments, as a community's house factor sees them.

    Args:
        factor: The community's.
        rows: Their gists.

    Attributes:
        members: The places of each group's comments, the largest group first.
    """

    def __init__(self, factor: Factor, rows: Array) -> None:
        self._factor, self._rows = factor, rows
        # A comment is always like itself, so a group grows only from those that others bear out.
        supported = factor.subjects.removed[factor.support >= NOTABLE]
        to_supported = factor.subjects.points(rows) @ supported.T
        seeds = np.unique(to_supported.argmax(0)[to_supported.max(0) > 0.999])
        similarities = self._similarities(rows, rows[seeds])
        cores = [core for core in _clusters(similarities[seeds]) if len(core) > 1]
        means = np.array([similarities[:, core].mean(1) for core in cores]).reshape(-1, len(rows))
        # The first row stands for no group.
        nearest = np.vstack([np.full(len(rows), MEMBER), means]).argmax(0) - 1
        for number, core in enumerate(cores):
            nearest[seeds[core]] = number
        members = (np.flatnonzero(nearest == number) for number in range(len(cores)))
        self.members = sorted(members, key=len, reverse=True)

    def _similarities(self, rows: Array, others: Array) -> Array:
        def key_words(of: Array) -> Array:
            has = gists.words(of)[:, :, np.newaxis] == self._factor.words.key_words
            return gists.unit(has.any(1) * np.float32(1))

        cosines = gists.topics(rows) @ gists.topics(others).T
        return np.asarray(cosines + SHARED_WORD * key_words(rows) @ key_words(others).T)

    def like(self, gist: Array) -> Array:
        """Return the group that a comment is like, the most alike first. It may be empty."""
        similarities = self._similarities(gist[np.newaxis], self._rows)[0]
        same = np.flatnonzero(gists.topics(self._rows) @ gists.topics(gist) > 0.999)
        own = [group for group in self.members if np.isin(same, group).any()]
        group = max(own or self.members, key=lambda each: similarities[each].mean(), default=None)
        if group is None:
            return np.zeros(0, int)
        is_near = similarities[group].mean() >= MEMBER
        if not (own or is_near or self._factor.risks(gist[np.newaxis])[0] >= NOTABLE):
            return np.zeros(0, int)
        return np.asarray(group[np.argsort(-similarities[group], kind="stable")])


def _clusters(similarities: Array) -> list[list[int]]:
    """Merge by average linkage, while two parts are nearly as alike as each is within."""
    clusters = [[place] for place in range(len(similarities))]
    sums = similarities.astype(np.float64)
    np.fill_diagonal(sums, 0)
    sizes = np.ones(len(clusters))
    while len(clusters) > 1:
        between = sums / np.outer(sizes, sizes)
        # A pair or a triple is tight by chance, so each counts as having some loose pairs more.
        within = (sums.diagonal() + 6 * ALIKE) / (sizes * (sizes - 1) + 6)
        between[between < np.maximum(ALIKE, COHESION * np.sqrt(np.outer(within, within)))] = 0
        np.fill_diagonal(between, 0)
        if not between.any():
            break
        kept, gone = sorted(map(int, np.unravel_index(between.argmax(), between.shape)))
        sums[kept] += sums[gone]
        sums[:, kept] += sums[:, gone]
        sizes[kept] += sizes[gone]
        sums, sizes = np.delete(np.delete(sums, gone, 0), gone, 1), np.delete(sizes, gone)
        clusters[kept] += clusters.pop(gone)
    return clusters
