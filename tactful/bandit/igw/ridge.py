"""Ridge regression from running sums, on standardised features whose last is a constant 1."""

import numpy as np

from tactful.bandit.policy import Array

PENALTY = 0.5  # in rows, for features of length 1
BIAS_PENALTY = 4.0


def empty(width: int) -> Array:
    return np.zeros((width, width + 1))


def added(sums: Array, X: Array, y: Array) -> Array:
    """X'X beside X'y. Rows whose y is NaN are left out."""
    X, y = X[~np.isnan(y)].astype(np.float64), y[~np.isnan(y)]
    return np.asarray(sums + X.T @ np.column_stack([X, y]))


def solve(sums: Array) -> Array:
    if (count := sums[-1, -2]) == 0:
        return np.zeros(len(sums))
    mean, total = sums[-1, :-2] / count, sums[-1, -1]
    scatter = sums[:-1, :-2] - count * np.outer(mean, mean)
    variance = np.maximum(np.diag(scatter) / count, 0) + 1e-4 * (mean @ mean) / len(mean) + 1e-9
    penalty = np.diag(PENALTY * len(mean) * variance)
    w = np.linalg.solve(scatter + penalty, sums[:-1, -1] - mean * total)
    return np.append(w, total / (count + BIAS_PENALTY) - mean @ w)
