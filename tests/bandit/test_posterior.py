"""These tests compare the posterior's fast formulas with naive ones."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tactful.bandit.laplace import Laplace, LaplaceConfig
from tactful.bandit.posterior import Posterior, sigmoid


def naive_update(mean, covariance, X, y):
    """Run damped Newton steps on all the weights, and invert the dense Hessian."""
    precision, w = np.linalg.inv(covariance), mean.copy()
    for _ in range(400):
        p = 1 / (1 + np.exp(-X @ w))
        hessian = precision + X.T @ np.diag(p * (1 - p)) @ X
        step = np.linalg.inv(hessian) @ (precision @ (w - mean) + X.T @ (p - y))
        w -= step / max(1, np.abs(X @ step).max()) / 2
    return w, np.linalg.inv(hessian)


def problem(seed, d, n):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(d, d))
    prior = Posterior(rng.normal(size=d), A @ A.T + np.eye(d))
    return prior, rng.normal(size=(n, d)), rng.integers(2, size=n).astype(float)


def test_the_forms_for_storing_and_for_acting_keep_the_logits():
    prior, X, y = problem(0, 30, 40)
    snapshot = Laplace(prior.update(X, y), LaplaceConfig(prior, 0.5, 0.7))
    stored, acting = Laplace.restore(snapshot.config, snapshot.tensors()), snapshot.for_acting()
    np.testing.assert_array_equal(stored.posterior.covariance, snapshot.posterior.covariance)
    np.testing.assert_allclose(acting.posterior.logits(X), snapshot.posterior.logits(X), rtol=1e-4)
    assert acting.nbytes < 0.55 * snapshot.nbytes


def test_a_power_counts_a_row_so_many_times():
    prior, X, y = problem(0, 8, 5)
    times = np.array([1, 3, 2, 1, 4])
    mean, covariance = naive_update(
        prior.mean, prior.covariance, X.repeat(times, 0), y.repeat(times)
    )
    posterior = prior.update(X, y, times * 1.0)
    np.testing.assert_allclose(posterior.mean, mean, atol=1e-8)
    np.testing.assert_allclose(posterior.covariance, covariance, atol=1e-8)


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 40))
def test_update_equals_the_dense_computation(seed, d, n):
    prior, X, y = problem(seed, d, n)
    mean, covariance = naive_update(prior.mean, prior.covariance, X, y)
    posterior = prior.update(X, y)
    np.testing.assert_allclose(posterior.mean, mean, atol=1e-8)
    np.testing.assert_allclose(posterior.covariance, covariance, atol=1e-8)


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 20))
def test_retracting_every_row_gives_the_prior_back_in_any_order(seed, d, n):
    prior, X, y = problem(seed, d, 2 * n)
    first = prior.update(X[:n], y[:n])
    posterior = first.update(X[n:], y[n:])
    logits = np.concatenate([X[:n] @ first.mean, X[n:] @ posterior.mean])
    for i in np.random.default_rng(seed).permutation(2 * n):
        posterior = posterior.retract(X[i], y[i], logits[i])
    np.testing.assert_allclose(posterior.mean, prior.mean, atol=1e-6)
    np.testing.assert_allclose(posterior.covariance, prior.covariance, atol=1e-6)


def test_a_confidently_wrong_model_finds_the_mode():
    prior = Posterior(np.array([40.0, 0.0]), 100 * np.eye(2))
    X, y = np.tile([1.0, 0.5], (32, 1)), np.zeros(32)
    w = prior.update(X, y).mean
    gradient = (w - prior.mean) / 100 + X.T @ (sigmoid(X @ w) - y)
    np.testing.assert_allclose(gradient, 0, atol=1e-8)


def test_100_000_updates_stay_positive_definite_and_exact():
    rng, d = np.random.default_rng(0), 12
    truth = rng.normal(size=d)
    scales = np.geomspace(1, 1e-3, d)  # Some directions are hardly ever seen.
    posterior, precision = Posterior(np.zeros(d), 10 * np.eye(d)), np.eye(d) / 10
    for X in rng.normal(size=(100_000, 2, d)) * scales:
        posterior = posterior.update(X, (rng.random(2) < sigmoid(X @ truth)).astype(float))
        p = sigmoid(X @ posterior.mean)
        precision += (X.T * p * (1 - p)) @ X
    S = posterior.covariance
    assert np.array_equal(S, S.T)
    assert np.linalg.eigvalsh(S).min() > 0
    np.testing.assert_allclose(S @ precision, np.eye(d), atol=1e-7)
    assert np.all(np.abs(posterior.mean - truth) < 5 * np.sqrt(np.diag(S)))


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 40))
def test_a_target_between_0_and_1_is_part_toxic_and_part_ok(seed, d, n):
    prior, X, _ = problem(seed, d, n)
    soft = prior.update(X, np.full(n, 0.25), 4)
    hard = prior.update(X.repeat(4, 0), np.tile([1.0, 0, 0, 0], n))
    np.testing.assert_allclose(soft.mean, hard.mean, atol=1e-6)
    np.testing.assert_allclose(soft.covariance, hard.covariance, atol=1e-6)
