"""The Gaussian over the linear head's weights, from which every community starts."""

from collections.abc import Sequence

import numpy as np

from tactful.bandit.features import GAP, WHOLE, Layout
from tactful.bandit.policy import Array
from tactful.bandit.posterior import Posterior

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


def _start(width: int, text_variance: float) -> Posterior:
    layout = Layout(width)
    mean, variances = np.zeros(layout.size), np.full(layout.size, text_variance)
    variances[[layout.bias, layout.length, GAP]] = BIAS_VARIANCE, LENGTH_VARIANCE, GAP_VARIANCE
    mean[GAP] = 1
    return Posterior(mean, np.diag(variances))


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
    layout = Layout(width, abuse[0][0].shape[1] - Layout(width).size)
    belief = with_scores(_start(width, TEXT_VARIANCE), layout.score_count, SCORE_VARIANCE)
    variances = np.zeros(layout.size)
    variances[layout.vector], variances[layout.bias] = FITTED_TEXT_VARIANCE, BIAS_VARIANCE
    for rule in other_rules:
        direction = _mode(rule, variances)[layout.vector]
        direction /= np.linalg.norm(direction) + 1e-9
        belief.covariance[layout.vector, layout.vector] += RULE_VARIANCE * np.outer(
            direction, direction
        )
    # Only the first score is fitted, and no length: in a prior's data, the rest tell the source.
    variances[layout.scores.start] = 4
    belief.mean[:] += TRUST * _mode(abuse, variances)
    belief.mean[layout.scores] += GRAVITY
    rows, toxic = _rows(plain[0]), plain[1]
    typical = [rows[toxic].mean(0), rows[~toxic].mean(0)]
    return belief.update(np.repeat(typical, PLAIN_LABELS, 0), np.repeat([1.0, 0.0], PLAIN_LABELS))


def _rows(contexts: Sequence[Array]) -> Array:
    return np.array([context[WHOLE] for context in contexts], np.float64)


def _mode(examples: Examples, variances: Array) -> Array:
    contexts, breaks = examples
    start = Posterior(np.zeros(len(variances)), np.diag(variances))
    return start.update(_rows(contexts), breaks * 1.0).mean
