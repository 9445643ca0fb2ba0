"""Solve a ridge regression from running sums.

The last feature must be a constant 1. The others are penalised as if they were standardised.

>>> x = np.random.default_rng(0).normal(size=1000)
>>> sums = added(empty(2), np.column_stack([x, np.ones(1000)]), y=3 * x + 1)
>>> solve(sums).round(1).tolist()
[3.0, 1.0]
"""

import numpy as np

from tactful.bandit.policy import Array

# Both penalties count in rows, the first for feature vectors of length 1.
PENALTY = 0.5
BIAS_PENALTY = 4.0


def empty(width: int) -> Array:
    """Return the sums of no rows.

    Args:
        width: The number of features, including the constant.
    """
    return np.zeros((width, width + 1))


def added(sums: Array, X: Array, y: Array) -> Array:
    """Return the sums with more rows added.

    Args:
        sums: The sums so far, which are X'X with X'y as one more column.
        X: The features of the new rows.
        y: Their targets. A row whose target is NaN is left out.
    """
    known = ~np.isnan(y)
    X, y = X[known].astype(np.float64), y[known]
    return np.asarray(sums + X.T @ np.column_stack([X, y]))


def solve(sums: Array) -> Array:
    """Return the regression's weights, of which the last is the bias. With no rows, all are 0.

    Args:
        sums: The sums that `added` returned.
    """
    XX, Xy = sums[:, :-1], sums[:, -1]
    # The last feature is 1, so its products are plain sums: of 1, of each other feature, and of y.
    if (count := XX[-1, -1]) == 0:
        return np.zeros(len(sums))
    mean, total = XX[-1, :-1] / count, Xy[-1]
    scatter = XX[:-1, :-1] - count * np.outer(mean, mean)
    variance = np.maximum(np.diag(scatter) / count, 0) + 1e-4 * (mean @ mean) / len(mean) + 1e-9
    penalty = np.diag(PENALTY * len(mean) * variance)
    w = np.linalg.solve(scatter + penalty, Xy[:-1] - mean * total)
    return np.append(w, total / (count + BIAS_PENALTY) - mean @ w)
