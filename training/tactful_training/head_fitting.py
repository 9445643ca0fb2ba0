"""Fit the Gaussian over the head's weights, from which every community starts."""

from collections.abc import Sequence

import numpy as np

from tactful.bandit.features import WHOLE, Layout
from tactful.bandit.policy import Array
from tactful.bandit.posterior import Posterior
from tactful.prior.head import (
    BIAS_VARIANCE,
    RULE_VARIANCE,
    SCORE_VARIANCE,
    TEXT_VARIANCE,
    start,
    with_scores,
)

FITTED_TEXT_VARIANCE = 1.0  # the regularisation while the prior mean is fitted
TRUST = 0.3  # the share of the fitted weights that is kept: a site has rules of its own
# These are added to the weights of `corpus.SCORES`, since few communities allow the graver kinds.
GRAVITY = np.array([0, 0.25, 0.15, 0.15, 0.15, 0])
PLAIN_LABELS = 9  # a community starts as if it had labelled so many insults, and kind comments

Examples = tuple[Sequence[Array], Array]  # contexts, and whether each breaks the rule


def fit(abuse: Examples, plain: Examples, other_rules: Sequence[Examples], width: int) -> Posterior:
    """Return a Gaussian whose mean is a cautious share of the posterior mode on `abuse`.

    Each of `other_rules` adds variance along its own direction. `plain` has insults and kind words,
    on which nearly all communities agree.
    """
    contexts, _ = abuse
    layout = Layout(width, len(contexts[0][WHOLE]) - Layout(width).size)
    prior = with_scores(start(width, TEXT_VARIANCE), layout.score_count, SCORE_VARIANCE)
    for rule in other_rules:
        direction = direction_of(rule, layout)
        spread = RULE_VARIANCE * np.outer(direction, direction)
        prior.covariance[layout.vector, layout.vector] += spread
    # Fit only the first score: the other scores and the length reveal which file a row is from.
    variances = _text_variances(layout)
    variances[layout.scores.start] = 4
    prior.mean[:] += TRUST * _mode(abuse, variances)
    prior.mean[layout.scores] += GRAVITY
    contexts, toxic = plain
    rows = _rows(contexts)
    typical = [rows[toxic].mean(0), rows[~toxic].mean(0)]
    return prior.update(np.repeat(typical, PLAIN_LABELS, 0), np.repeat([1.0, 0.0], PLAIN_LABELS))


def direction_of(rule: Examples, layout: Layout) -> Array:
    """Return the unit vector along which the texts that break a rule differ from the others."""
    direction = _mode(rule, _text_variances(layout))[layout.vector]
    return np.asarray(direction / (np.linalg.norm(direction) + 1e-9))


def _text_variances(layout: Layout) -> Array:
    variances = np.zeros(layout.size)
    variances[layout.vector], variances[layout.bias] = FITTED_TEXT_VARIANCE, BIAS_VARIANCE
    return variances


def _rows(contexts: Sequence[Array]) -> Array:
    return np.array([context[WHOLE] for context in contexts], np.float64)


def _mode(examples: Examples, variances: Array) -> Array:
    contexts, breaks = examples
    prior = Posterior(np.zeros(len(variances)), np.diag(variances))
    return prior.update(_rows(contexts), breaks.astype(float)).mean
