"""Name the layout of a feature row, which the encoder fills and the head weighs.

A context has one row for the whole comment, and then one for each part of it that was read alone.
"""

from dataclasses import dataclass

import numpy as np

from tactful.bandit.policy import Array

WHOLE = 0  # the row of a context that stands for the whole comment
# The last column says how much riskier a long comment's worst part looks than its whole. That
# depends on the weights, so the encoder only marks a long comment with a 1, and `Laplace` fills it.
GAP = -1
BEFORE_GAP = slice(None, GAP)
CUT_SHORT = 2  # In place of that 1, it marks a long comment whose end was not read.


def is_cut_short(context: Array) -> bool:
    """Return whether the encoder left part of a comment unread.

    Args:
        context: What any policy has read of the comment.
    """
    has_rows = context.ndim == 2 and context.dtype == np.float16
    return has_rows and bool(context[WHOLE, GAP] == CUT_SHORT)


def feature_of(logits: Array) -> Array:
    """Return the columns for some scores. Far from 0, a logit says little more of the comment.

    Args:
        logits: The encoder's outputs.
    """
    return np.asarray(np.arcsinh(logits) / 2)


def logit_of(features: Array) -> Array:
    """Return the logits that gave some columns.

    Args:
        features: What `feature_of` returned.
    """
    return np.asarray(np.sinh(2 * features))


@dataclass(frozen=True)
class Layout:
    """A layout names a row's columns: the text's vector, the bias, the length, the scores, the gap.

    Args:
        width: The length of the encoder's vector.
        score_count: The number of scores.

    >>> layout = Layout(width=2, score_count=1)
    >>> row = layout.row(np.array([0.6, 0.8]), log_length=0.5, scores=np.array([-2.0]))
    >>> float(row[layout.bias]), row[layout.scores].tolist(), float(row[GAP])
    (1.0, [-2.0], 0.0)
    """

    width: int
    score_count: int = 0

    @property
    def size(self) -> int:
        return self.scores.stop + 1

    @property
    def vector(self) -> slice:
        return slice(self.width)

    @property
    def bias(self) -> int:
        return self.width

    @property
    def length(self) -> int:
        return self.width + 1

    @property
    def scores(self) -> "slice[int, int, None]":
        return slice(self.length + 1, self.length + 1 + self.score_count)

    def row(self, vector: Array, log_length: float, scores: Array) -> Array:
        """Return a row whose gap is 0."""
        return np.concatenate([vector, [1, log_length], scores, [0]])
