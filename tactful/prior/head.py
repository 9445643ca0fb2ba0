"""The head's features, and the Gaussian over their weights that every community starts from.

A row is: the text's vector, 1, its log length, the adapter's scores, and the gap to its worst
part, which `bandit.laplace` fills in.
"""

import math
from collections.abc import Sequence

import numpy as np

from tactful.bandit.policy import Array
from tactful.bandit.posterior import Posterior
from tactful.encoder.frozen import Part, Reading

VERSION = 3  # raise it when the same reading would give other features

USUAL_TOKENS, LONG_TOKENS = 30, 128
# How far communities' weights are taken to differ from the prior mean.
TEXT_VARIANCE, BIAS_VARIANCE, LENGTH_VARIANCE, GAP_VARIANCE = 2.0, 2.0, 0.1, 0.3
SCORE_VARIANCE, RULE_VARIANCE = 0.4, 10.0
TUNED_SCORE_VARIANCE = 1.0
BLANK_TEXT_VARIANCE = 10.0  # without an adapter, the vector has to carry everything
FITTED_TEXT_VARIANCE = 1.0  # the pull to 0 while the prior mean is fitted
TRUST = 0.3  # the share of the fitted weights that is kept: a site has rules of its own
# Added weights of the scores, in the order of `corpus.SCORES`: few allow the graver kinds.
GRAVITY = np.array([0, 0.25, 0.15, 0.15, 0.15, 0])
PLAIN_LABELS = 9  # a community starts as if it had labelled so many insults, and kind comments

Examples = tuple[Sequence[Array], Array]  # contexts, and whether each breaks the rule


def context(reading: Reading) -> Array:
    """In half precision, so that what acts is exactly what is stored."""
    long = sum(len(part.window) for part in reading.windows) > LONG_TOKENS
    parts = [*(reading.windows if long else ()), *reading.passages]
    rows = np.array([_row(reading.windows), *(_row([part]) for part in parts)], np.float16)
    rows[0, -1] = long
    return rows


def _row(parts: Sequence[Part]) -> Array:
    """More text is more evidence, so the vector's length grows with the root of its tokens."""
    length = sum(len(part.window) for part in parts) / USUAL_TOKENS
    vector = sum(len(part.window) * part.vector for part in parts)
    vector *= math.sqrt(length) / (np.linalg.norm(vector) + 1e-9)
    # Far from 0, a logit says more of the prior's data than of the comment.
    scores = np.arcsinh(np.max([part.scores for part in parts], axis=0)) / 2
    return np.concatenate([vector, [1, math.log(length)], scores, [0]])


def _start(width: int, text_variance: float) -> Posterior:
    variances = [text_variance] * width + [BIAS_VARIANCE, LENGTH_VARIANCE, GAP_VARIANCE]
    return Posterior(np.eye(len(variances))[-1], np.diag(variances))


def blank(width: int) -> Posterior:
    """For an encoder without an adapter."""
    return _start(width, BLANK_TEXT_VARIANCE)


def with_scores(belief: Posterior, count: int, variance: float = TUNED_SCORE_VARIANCE) -> Posterior:
    """For an adapter with that many more scores, of which nothing is known yet."""
    size = len(belief.mean)
    order = [*range(size - 1), *range(size, size + count), size - 1]  # the gap stays last
    covariance = np.pad(belief.covariance, (0, count))
    covariance[size:, size:] = variance * np.eye(count)
    return Posterior(np.pad(belief.mean, (0, count))[order], covariance[np.ix_(order, order)])


def fit(abuse: Examples, plain: Examples, other_rules: Sequence[Examples], width: int) -> Posterior:
    """The mean is a cautious share of the mode on `abuse`. The other rules add to the variance.

    `plain` has insults and kind words, on which nearly all communities agree.
    """
    size = abuse[0][0].shape[1]
    belief = with_scores(_start(width, TEXT_VARIANCE), size - width - 3, SCORE_VARIANCE)
    variances = np.zeros(size)
    variances[: width + 1] = [FITTED_TEXT_VARIANCE] * width + [BIAS_VARIANCE]
    for rule in other_rules:
        direction = _mode(rule, variances)[:width]
        direction /= np.linalg.norm(direction) + 1e-9
        belief.covariance[:width, :width] += RULE_VARIANCE * np.outer(direction, direction)
    # Only the first score is fitted, and no length: in a prior's data, the rest tell the source.
    variances[width + 2] = 4
    belief.mean[:] += TRUST * _mode(abuse, variances)
    belief.mean[width + 2 : -1] += GRAVITY
    rows, toxic = _rows(plain[0]), plain[1]
    typical = [rows[toxic].mean(0), rows[~toxic].mean(0)]
    return belief.update(np.repeat(typical, PLAIN_LABELS, 0), np.repeat([1.0, 0.0], PLAIN_LABELS))


def _rows(contexts: Sequence[Array]) -> Array:
    return np.array([context[0] for context in contexts], np.float64)


def _mode(examples: Examples, variances: Array) -> Array:
    contexts, breaks = examples
    start = Posterior(np.zeros(len(variances)), np.diag(variances))
    return start.update(_rows(contexts), breaks * 1.0).mean
