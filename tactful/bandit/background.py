"""Let Tactful's built-in comments stand in where a community has too few."""

import functools
import zlib
from collections.abc import Callable

import numpy as np

from tactful.bandit.features import Layout
from tactful.bandit.policy import Array, Outcome
from tactful.bandit.posterior import Floats, Posterior, sigmoid

ORDINARY_ROWS, ABUSIVE_ROWS = 32, 4  # the rows that are drawn for one label
# Learning that ordinary comments are OK lowers every risk. So abusive comments get this share of
# the weight as well, which keeps the risk of abuse high.
ABUSIVE_SHARE = 0.02
# A drawn text vector gets noise of this multiple of its length. Without it, the head learns to tell
# these few comments from the labelled ones, and withholds ordinary comments of other kinds.
NOISE = 1.5
ALIKE = 0.5  # the cosine similarity above which two comments count as being of one kind


class Background:
    """The background holds the feature rows of the built-in ordinary and abusive comments.

    Args:
        width: The length of the text's vector, with which each row begins.
        encode: A function that returns the ordinary rows and the abusive rows. It is called when
            they are first needed, and its result is cached.

    >>> ordinary, abusive = np.array([[1.0, 0.0]]), np.array([[0.0, 1.0]])
    >>> background = Background(2, lambda: (ordinary, abusive))
    >>> background.resemblance(np.array([[3.0, 4.0]]), background.abusive).round(2).tolist()
    [0.8]
    """

    def __init__(self, width: int, encode: Callable[[], tuple[Floats, Floats]]) -> None:
        self._vector = Layout(width).vector
        self._encode = functools.cache(encode)

    @property
    def ordinary(self) -> Floats:
        return self._encode()[0]

    @property
    def abusive(self) -> Floats:
        return self._encode()[1]

    def against(self, label: Outcome, prior: Posterior) -> tuple[Floats, Floats, Floats]:
        """Return the rows, targets and weights that make up a label's background weight.

        Ordinary comments count as OK, and abusive ones at the prior's risk. The label's trace seeds
        the draw, so a rebuild repeats it.
        """
        rng = np.random.default_rng(zlib.crc32(label.trace.tobytes()))
        X = rng.choice(self.abusive, ABUSIVE_ROWS)
        weight = label.background * (ABUSIVE_SHARE if label.toxic else 1)
        targets = sigmoid(X @ prior.mean)
        weights = np.full(ABUSIVE_ROWS, weight / ABUSIVE_ROWS)
        if not label.toxic:
            return X, targets, weights
        ordinary = rng.choice(self.ordinary, ORDINARY_ROWS)
        vectors = ordinary[:, self._vector]  # a view, so the noise lands in `ordinary`
        scale = NOISE * np.sqrt(np.mean(vectors**2, axis=1, keepdims=True))
        vectors += scale * rng.standard_normal(vectors.shape)
        return (
            np.vstack([X, ordinary]),
            np.append(targets, np.zeros(ORDINARY_ROWS)),
            np.append(weights, np.full(ORDINARY_ROWS, label.background / ORDINARY_ROWS)),
        )

    def resemblance(self, X: Array, others: Array) -> Floats:
        """Return each row's highest cosine similarity to one of `others`, by the text's vector."""
        if not len(X) or not len(others):
            return np.zeros(len(X))
        A, B = (rows[:, self._vector].astype(np.float64) for rows in (X, others))
        lengths = np.outer(np.linalg.norm(A, axis=1), np.linalg.norm(B, axis=1))
        return np.asarray((A @ B.T / (lengths + 1e-9)).max(axis=1))
