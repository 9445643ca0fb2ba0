"""Comments that ship with Tactful, and stand in where a community has too few of its own."""

import functools
import zlib
from collections.abc import Callable

import numpy as np

from tactful.bandit.policy import Array, Outcome
from tactful.bandit.posterior import Floats, Posterior, sigmoid

ORDINARY_ROWS, ABUSIVE_ROWS = 32, 4  # that one label draws
# Learning that ordinary comments are OK lowers every risk, so some of the weight holds abuse up.
ABUSIVE_SHARE = 0.02
# Noise on a drawn text vector, as a multiple of its length. Without it, the head learns to tell
# these few comments from the labelled ones, and withholds ordinary comments of other kinds.
NOISE = 1.5
ALIKE = 0.5  # the cosine of two text vectors from which their comments count as of one kind


class Background:
    """The feature rows of ordinary and of abusive comments, encoded when they are first needed.

    The first `width` features of a row are its text's vector.
    """

    def __init__(self, width: int, encode: Callable[[], tuple[Floats, Floats]]) -> None:
        self._width, self._encode = width, functools.cache(encode)

    @property
    def ordinary(self) -> Floats:
        return self._encode()[0]

    @property
    def abusive(self) -> Floats:
        return self._encode()[1]

    def against(self, label: Outcome, prior: Posterior) -> tuple[Floats, Floats, Floats]:
        """Return the rows, targets and weights that make up a label's background weight.

        Ordinary comments count as OK, and abusive ones at the prior's risk. The label's own
        features seed the draw, so a rebuild repeats it.
        """
        rng = np.random.default_rng(zlib.crc32(label.trace.tobytes()))
        X = rng.choice(self.abusive, ABUSIVE_ROWS)
        weight = label.background * (ABUSIVE_SHARE if label.toxic else 1)
        targets, weights = sigmoid(X @ prior.mean), np.full(ABUSIVE_ROWS, weight / ABUSIVE_ROWS)
        if not label.toxic:
            return X, targets, weights
        ordinary = rng.choice(self.ordinary, ORDINARY_ROWS)
        vectors = ordinary[:, : self._width]
        scale = NOISE * np.sqrt(np.mean(vectors**2, axis=1, keepdims=True))
        vectors += scale * rng.standard_normal(vectors.shape)
        return (
            np.vstack([X, ordinary]),
            np.append(targets, np.zeros(ORDINARY_ROWS)),
            np.append(weights, np.full(ORDINARY_ROWS, label.background / ORDINARY_ROWS)),
        )

    def resemblance(self, X: Array, others: Array) -> Floats:
        """Return, for each row of X, the highest cosine of its text with that of another row."""
        if not len(X) or not len(others):
            return np.zeros(len(X))
        ours, theirs = (rows[:, : self._width].astype(np.float64) for rows in (X, others))
        lengths = np.outer(np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1))
        return np.asarray((ours @ theirs.T / (lengths + 1e-9)).max(axis=1))
