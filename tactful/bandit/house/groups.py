"""Find the removed comments that are like a comment, and those that are like each other."""

import numpy as np

from tactful.bandit import gists
from tactful.bandit.house.factor import Factor
from tactful.bandit.policy import Array

NOTABLE = 0.15  # the least risk from this factor that is worth explaining
ALIKE = 0.25  # the least cosine to the comment, or to the mean of it and those like it
LEAST_IN_A_GROUP, MOST_GROUPS = 4, 5


class Removed:
    """Some removed comments, as a community's house factor sees them.

    Args:
        factor: The community's.
        rows: Their gists.
    """

    def __init__(self, factor: Factor, rows: Array) -> None:
        self._factor, self._rows = factor, rows
        self._points = factor.subjects.points(rows)

    def like(self, gist: Array) -> Array:
        """Return the places of those that make a comment risky, the most alike first."""
        if self._factor.risks(gist[np.newaxis])[0] < NOTABLE:
            return np.zeros(0, int)
        point = self._factor.subjects.points(gist)
        cosines = self._points @ point
        key_words = self._factor.words.key_words
        own = key_words[np.isin(key_words, gists.words(gist))]
        if len(own):
            is_alike = (gists.words(self._rows) == own[0]).any(1)
        else:
            is_alike = self._in_the_subject(point, cosines >= min(ALIKE, cosines.max(initial=0)))
        places = np.flatnonzero(is_alike)
        return np.asarray(places[np.argsort(-cosines[places], kind="stable")])

    def _in_the_subject(self, point: Array, is_near: Array) -> Array:
        centre = gists.unit(point + self._points[is_near].sum(0))
        return np.asarray(is_near | (self._points @ centre >= ALIKE))

    def groups(self) -> list[tuple[int, Array]]:
        """Return the largest groups, each as one member's place and the result of `like` for it."""
        # A comment is always like itself, so a group starts only from one that others bear out.
        supported = self._factor.subjects.removed[self._factor.support >= NOTABLE]
        is_seed = (self._points @ supported.T).max(1, initial=0) > 0.999
        found = {int(place): self.like(self._rows[place]) for place in np.flatnonzero(is_seed)}
        groups: list[tuple[int, Array]] = []
        is_taken = np.zeros(len(self._rows), bool)
        for seed in sorted(found, key=lambda seed: -len(found[seed])):
            members = found[seed]
            if len(members) >= LEAST_IN_A_GROUP and is_taken[members].mean() < 0.5:
                groups.append((seed, members))
                is_taken[members] = True
        return groups[:MOST_GROUPS]
