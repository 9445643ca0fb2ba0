"""Calibrate the scores, and fit the head that a new community starts from.

Both are fitted on held-out rows, weighted to look like an everyday site.
"""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from tactful.bandit.features import GAP, WHOLE, Layout
from tactful.bandit.policy import Array
from tactful.bandit.posterior import Posterior, sigmoid
from tactful.bandit.rewards import Rewards
from tactful.bandit.scores import NAMES, Scorer
from tactful.encoder.adapter import Adapter
from tactful_training import head_fitting, sentences
from tactful_training.shipped.rows import OUTPUTS, Row

ABUSE, SPAM = 0.04, 0.03  # shares of an everyday site's comments
EFFECTIVE_ROWS = 2000  # the evidence that the held-out rows count as, against the penalties
# These are added to the outputs' logits. Harm is rarer on a site than in training, but real spam is
# quieter than the written kind.
OFFSET, OFFSETS = -1.5, {"spam": 0.5, "toxicity": -0.3}
# The mean weighs these outputs. Its bias lets this share of an everyday site pass the threshold.
WEIGHTS = {"harm": 4.3, "toxicity": 3.0, "spam": 3.4}
WEIGHTS |= {"identity_attack": 0.7, "threat": 0.4, "self_harm": 1.0}
WITHHELD = 0.077
# These variances say how far communities' weights are expected to differ from the mean.
TEXT_VARIANCE, BIAS_VARIANCE, LENGTH_VARIANCE, GAP_VARIANCE = 1.1, 4.0, 0.2, 0.4
SCORE_VARIANCE, RULE_VARIANCE = 1.5, 12.0
# Communities differ less on a typical comment of these kinds, so exploration seldom publishes one.
AGREED, AGREED_VARIANCE = ("insult", "identity_attack", "threat", "spam"), 3.0
GENERATED = 150  # texts on each side of a rule that is not about abuse

Read = Callable[[Sequence[str]], list[Array]]


def everyday_weights(rows: Sequence[Row]) -> Array:
    """Return a weight for each row, under which abuse and spam have their everyday shares."""
    harm = np.array([row.targets.get("harm", math.nan) for row in rows])
    spam = np.array([row.targets.get("spam") == 1 for row in rows])
    shares = (harm <= 0.5, 1 - ABUSE - SPAM), ((harm > 0.5) & ~spam, ABUSE), (spam, SPAM)
    return np.asarray(sum(share * kind / max(1, kind.sum()) for kind, share in shares))


def at_everyday_rates(adapter: Adapter) -> Adapter:
    """Move the logits so that 0, where a feature changes fastest, is near the threshold."""
    scorer = adapter.scorer.copy()
    scorer[-1] += [OFFSETS.get(name, OFFSET) for name in OUTPUTS]
    return replace(adapter, scorer=scorer)


def calibration(rows: Sequence[Row], contexts: Sequence[Array], width: int) -> Array:
    """Return each score's slope and offset. Where its rows are few, they stay near 1 and 0."""
    uncalibrated = Scorer(width, OUTPUTS, np.zeros((2, 0)))
    logits = np.array([uncalibrated.logits(context) for context in contexts])
    weights = EFFECTIVE_ROWS * everyday_weights(rows)
    fitted = []
    for name, z in zip(NAMES, logits.T, strict=True):
        y = np.array([row.targets.get(name, math.nan) for row in rows])
        known = ~np.isnan(y)
        X = np.column_stack([z, np.ones(len(z))])[known]
        start = np.array([1.0, 0.0])
        fitted.append(_logistic(X, y[known], weights[known], start, np.array([20.0, 4.0])))
    return np.array(fitted).T


def fit(rows: Sequence[Row], contexts: Sequence[Array], width: int, read: Read) -> Posterior:
    """Return the Gaussian that a new community starts from."""
    layout = Layout(width, len(OUTPUTS))
    X = np.array([context[WHOLE] for context in contexts], np.float64)
    weights = everyday_weights(rows)
    covariance = _covariance(layout, weights @ X / weights.sum(), read)
    for name in AGREED:
        examples = X[[row.targets.get(name) == 1 for row in rows]]
        if len(examples):
            covariance = _narrowed(covariance, examples.mean(0))
    mean = np.zeros(layout.size)
    mean[layout.scores] = [WEIGHTS.get(name, 0) for name in OUTPUTS]
    mean[GAP] = 1
    # The head's risk averages over the posterior, which shrinks each logit by this much.
    shrinkage = np.sqrt(1 + math.pi / 8 * np.sum(X @ covariance * X, axis=1))
    threshold = Rewards().threshold
    margins = X @ mean - shrinkage * math.log(threshold / (1 - threshold))
    mean[layout.bias] = -np.quantile(margins, 1 - WITHHELD, weights=weights, method="inverted_cdf")
    return Posterior(mean, covariance)


def _covariance(layout: Layout, typical: Array, read: Read) -> Array:
    variances = np.full(layout.size, TEXT_VARIANCE, float)
    variances[[layout.bias, layout.length, GAP]] = BIAS_VARIANCE, LENGTH_VARIANCE, GAP_VARIANCE
    variances[layout.scores] = SCORE_VARIANCE
    covariance = np.diag(variances)
    for texts, breaks in sentences.other_rules(GENERATED, random.Random(0)):
        direction = head_fitting.direction_of((read(texts), np.array(breaks)), layout)
        covariance[layout.vector, layout.vector] += RULE_VARIANCE * np.outer(direction, direction)
    # The bias makes up for a change in a score's weight, so that a rule about that score leaves
    # the typical comment's risk as it is.
    change = np.eye(layout.size)
    change[layout.bias, layout.scores] = -typical[layout.scores]
    return np.asarray(change @ covariance @ change.T)


def _narrowed(covariance: Array, row: Array) -> Array:
    """Return the covariance after one noisy observation of a row's logit."""
    along = covariance @ row
    return np.asarray(covariance - np.outer(along, along) / (row @ along + AGREED_VARIANCE))


def _logistic(X: Array, y: Array, weights: Array, start: Array, penalties: Array) -> Array:
    """Return the weights of a logistic regression, with an L2 pull toward `start`."""

    def loss(w: Array) -> tuple[float, Array]:
        z, pull = X @ w, penalties * (w - start)
        value = weights @ (np.logaddexp(0, z) - y * z) + pull @ (w - start) / 2
        return float(value), X.T @ (weights * (sigmoid(z) - y)) + pull

    return np.asarray(minimize(loss, start, jac=True, method="L-BFGS-B").x)
