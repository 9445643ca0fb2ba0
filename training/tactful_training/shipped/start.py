"""Calibrate the scores, and fit the head that a new community starts from.

Both are fitted on held-out rows. The head takes them at an everyday site's rates.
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
# A score is calibrated as if this share of the comments showed its kind. At the true share of a
# rare kind, such as threats, even a plain case would score low.
PRESENT = dict.fromkeys(NAMES, 0.15) | {"threat": 0.052, "self_harm": 0.2}
EFFECTIVE_ROWS = 2000  # the evidence that the held-out rows count as, against the penalties
# Two outputs become means of several. `harm` then ranks real comments better, and `threat` is less
# taken in by a violent word in a calm sentence.
BLENDS = {
    "harm": {"harm": 0.25, "frown": 0.5, "toxicity": 0.25},
    "threat": {"threat": 0.78, "frown": 0.22},
}
# These are added to the outputs' logits, since harm is rarer on a site than in training.
OFFSET, OFFSETS = -1.5, {"identity_attack": -1.1, "spam": 0.5, "self_harm": -2.0}
# The mean's bias lets the share WITHHELD of an everyday site pass the threshold.
HARM_WEIGHT, LENGTH_WEIGHT, WITHHELD = 4.0, -0.11, 0.078
# These variances say how far communities' weights are expected to differ from the mean.
TEXT_VARIANCE, BIAS_VARIANCE, LENGTH_VARIANCE, GAP_VARIANCE = 0.4, 6.0, 0.2, 0.4
SCORE_VARIANCE, RULE_VARIANCE = 1.5, 12.0
SCALE_VARIANCE = 0.12  # of a factor on the whole mean, which lets labels undo its confidence
SCORE_VARIANCES = {"harm": 6.0, "complaint": 1.0}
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
    """Blend the outputs, and move the logits so that 0 is near the threshold."""
    scorer = adapter.scorer.copy()
    for output, shares in BLENDS.items():
        scorer[:, OUTPUTS.index(output)] = adapter.scorer @ [shares.get(n, 0) for n in OUTPUTS]
    scorer[-1] += [OFFSETS.get(name, OFFSET) for name in OUTPUTS]
    return replace(adapter, scorer=scorer)


def calibration(rows: Sequence[Row], contexts: Sequence[Array], width: int) -> Array:
    """Return each score's slope and offset. Where its rows are few, they stay near 1 and 0."""
    uncalibrated = Scorer(width, OUTPUTS, np.zeros((2, 0)))
    logits = np.array([uncalibrated.logits(context) for context in contexts])
    everyday, fitted = everyday_weights(rows), []
    for name, z in zip(NAMES, logits.T, strict=True):
        y = np.array([row.targets.get(name, math.nan) for row in rows])
        yes, no = np.nan_to_num(y), np.nan_to_num(1 - y) * everyday
        shares = PRESENT[name] * yes / max(1, yes.sum()), (1 - PRESENT[name]) * no / no.sum()
        X = np.tile(np.column_stack([z, np.ones(len(z))]), (2, 1))
        labels, weights = np.repeat([1, 0], len(z)), EFFECTIVE_ROWS * np.concatenate(shares)
        fitted.append(_logistic(X, labels, weights, np.array([1.0, 0.0]), np.array([20.0, 4.0])))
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
    mean[[layout.scores.start, layout.length, GAP]] = HARM_WEIGHT, LENGTH_WEIGHT, 1
    threshold = Rewards().threshold
    margins = X @ mean - math.log(threshold / (1 - threshold))
    mean[layout.bias] = -np.quantile(margins, 1 - WITHHELD, weights=weights, method="inverted_cdf")
    return Posterior(mean, covariance + SCALE_VARIANCE * np.outer(mean, mean))


def _covariance(layout: Layout, typical: Array, read: Read) -> Array:
    variances = np.full(layout.size, TEXT_VARIANCE, float)
    variances[[layout.bias, layout.length, GAP]] = BIAS_VARIANCE, LENGTH_VARIANCE, GAP_VARIANCE
    variances[layout.scores] = [SCORE_VARIANCES.get(name, SCORE_VARIANCE) for name in OUTPUTS]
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
