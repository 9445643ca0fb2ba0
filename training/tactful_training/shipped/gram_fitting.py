"""Fit logistic regressions on runs of one, two and three tokens.

This teacher is cheap enough to learn from every training comment, which the encoder is not. It
knows rare insults, and its mistakes are unlike the encoder's.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy.sparse

from tactful.bandit.policy import Array
from tactful.bandit.posterior import sigmoid
from tactful.encoder.windowing import Window

OUTPUTS = ("toxicity", "harm", "spam", "profanity", "threat", "identity_attack", "self_harm")
BUCKETS = 2**19
BIAS = -2.0
BATCH, RATE, BIAS_RATE = 512, 1.5, 0.1
DAMPING = 1.0  # keeps AdaGrad's first steps short, so that a rare run gets a small weight
FOLDS = 3
_FACTOR = np.uint64(0x9E3779B97F4A7C15)  # Knuth's multiplicative hash


def _buckets(window: Window) -> Array:
    """Return the bucket of each different run of tokens."""
    ids = np.array(window, np.uint64)
    ones = (ids + np.uint64(1)) * _FACTOR
    twos = (ones[:-1] ^ ids[1:]) * _FACTOR
    threes = (twos[:-1] ^ ids[2:]) * _FACTOR
    hashes = np.concatenate([ones, twos, threes]) >> np.uint64(32)
    return np.unique(hashes % np.uint64(BUCKETS)).astype(np.int32)


def features(windows: Sequence[Window]) -> scipy.sparse.csr_array:
    """Return a row of unit length for each window."""
    found = [_buckets(window) for window in windows]
    counts = np.array([len(each) for each in found])
    values = np.repeat(counts**-0.5, counts).astype(np.float32)
    parts = values, np.concatenate(found), np.append(0, counts.cumsum())
    return scipy.sparse.csr_array(parts, shape=(len(windows), BUCKETS))


def fit(X: scipy.sparse.csr_array, Y: Array, groups: Array) -> Array:
    """Return each bucket's weights for `OUTPUTS`, whose targets are NaN where unknown.

    Each group of rows but the first has its own bar for toxicity, so its style earns no weight.
    """
    weights = np.zeros((BUCKETS, Y.shape[1]), np.float32)
    squares = np.full_like(weights, DAMPING)
    biases = np.full((groups.max() + 1, Y.shape[1]), BIAS)
    rng = np.random.default_rng(0)
    for rows in np.array_split(rng.permutation(len(Y)), math.ceil(len(Y) / BATCH)):
        x = X[rows]
        used, columns = np.unique(x.indices, return_inverse=True)
        x = scipy.sparse.csr_array((x.data, columns, x.indptr), shape=(len(rows), len(used)))
        errors = np.nan_to_num(sigmoid(x @ weights[used] + biases[groups[rows]]) - Y[rows])
        gradient = x.T @ errors
        squares[used] += gradient**2
        weights[used] -= RATE * gradient / np.sqrt(squares[used])
        sizes = np.bincount(groups[rows])[groups[rows]]
        steps = BIAS_RATE * errors[:, 0] / np.sqrt(sizes) * (groups[rows] > 0)
        np.subtract.at(biases[:, 0], groups[rows], steps)
    return weights


def out_of_fold(X: scipy.sparse.csr_array, Y: Array, groups: Array, checksums: Array) -> Array:
    """Return each row's sums under weights that were fitted without it, or a copy of it."""
    sums = np.zeros(Y.shape)
    for fold in range(FOLDS):
        left_out = checksums // 20 % FOLDS == fold
        sums[left_out] = X[left_out] @ fit(X[~left_out], Y[~left_out], groups[~left_out])
    return sums
