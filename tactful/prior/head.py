"""The Gaussian over the head's weights, from which every community starts."""

import numpy as np

from tactful.bandit.features import GAP, Layout
from tactful.bandit.posterior import Posterior

# These variances say how far communities' weights are expected to differ from the prior mean.
TEXT_VARIANCE, BIAS_VARIANCE, LENGTH_VARIANCE, GAP_VARIANCE = 2.0, 2.0, 0.1, 0.3
SCORE_VARIANCE, RULE_VARIANCE = 0.4, 10.0
TUNED_SCORE_VARIANCE, TOPIC_VARIANCE = 1.0, 2.0
BLANK_TEXT_VARIANCE = 10.0  # without an adapter, the vector has to carry everything


def start(width: int, text_variance: float) -> Posterior:
    """Return a Gaussian that knows nothing yet, over a head with no scores."""
    layout = Layout(width)
    mean, variances = np.zeros(layout.size), np.full(layout.size, text_variance)
    variances[[layout.bias, layout.length, GAP]] = BIAS_VARIANCE, LENGTH_VARIANCE, GAP_VARIANCE
    mean[GAP] = 1
    return Posterior(mean, np.diag(variances))


def blank(width: int) -> Posterior:
    """Return the prior for an encoder that has no adapter."""
    return start(width, BLANK_TEXT_VARIANCE)


def with_scores(belief: Posterior, count: int, variance: float = TUNED_SCORE_VARIANCE) -> Posterior:
    """Return the Gaussian with `count` more scores, whose weights are independent with mean 0."""
    size = len(belief.mean)
    order = np.insert(np.arange(size), GAP, size + np.arange(count))  # the gap stays last
    covariance = np.pad(belief.covariance, (0, count))
    covariance[size:, size:] = variance * np.eye(count)
    return Posterior(np.pad(belief.mean, (0, count))[order], covariance[np.ix_(order, order)])
