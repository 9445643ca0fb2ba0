"""Bayesian logistic regression, one Laplace approximation per batch.

P(toxic | x, w) = sigmoid(w.x) and w ~ N(mean, covariance). A batch of B rows moves the mean only
within the span of covariance @ X.T, so the search runs in B dimensions, and Woodbury's identity
adds the curvature without inverting anything larger than B x B. A batch with more rows than there
are features is searched over the weights instead.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def sigmoid(f: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -f))


@dataclass(frozen=True)
class Posterior:
    mean: Floats
    covariance: Floats

    def logits(self, X: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of w.x for each row."""
        variance = np.einsum("bd,bd->b", X.astype(self.covariance.dtype) @ self.covariance, X)
        return X @ self.mean, np.sqrt(np.maximum(variance, 0))

    @cached_property
    def single(self) -> "Posterior":
        """At half the size. Enough for `logits`; over many updates, the rounding would add up."""
        return Posterior(self.mean, self.covariance.astype(np.float32))

    def update(self, X: Floats, toxic: Floats, c: Floats | float = 1) -> "Posterior":
        """Fold one batch in: MAP from the current Gaussian, then add its curvature.

        Each row's likelihood is raised to its power in `c`. A target may lie between 0 and 1.
        """
        if len(X) > len(self.mean):
            return self._update_by_weights(X, toxic, c)
        XS = X @ self.covariance
        K = XS @ X.T
        mean = self.mean + XS.T @ _mode(X @ self.mean, K, toxic, c)
        p = sigmoid(X @ mean)
        r = np.sqrt(c * p * (1 - p))[:, None]
        # (S^-1 + X' R R X)^-1 = S - V'V, with V = L^-1 R X S and L L' = I + R K R
        L = np.linalg.cholesky(np.eye(len(X)) + r * K * r.T)
        V = np.linalg.solve(L, r * XS)
        return Posterior(mean, self.covariance - V.T @ V)

    def _update_by_weights(self, X: Floats, toxic: Floats, c: Floats | float) -> "Posterior":
        """The same update, with w = mean + root @ u, so that u ~ N(0, I)."""
        values, vectors = np.linalg.eigh(self.covariance)  # a fixed weight has no variance
        root = vectors * np.sqrt(np.maximum(values, 0))
        Z, f0 = X @ root, X @ self.mean

        def hessian(p: Floats) -> Floats:
            scaled = np.sqrt(c * p * (1 - p))[:, None] * Z
            return np.asarray(np.eye(len(root)) + scaled.T @ scaled)

        def step(u: Floats) -> Floats:
            p = sigmoid(f0 + Z @ u)
            return np.linalg.solve(hessian(p), Z.T @ (c * (toxic - p)) - u)

        u = _newton(step, lambda u: float(u @ u) / 2 + _log_loss(f0 + Z @ u, toxic, c), Z)
        V = np.linalg.solve(np.linalg.cholesky(hessian(sigmoid(f0 + Z @ u))), root.T)
        return Posterior(self.mean + root @ u, V.T @ V)

    def retract(self, x: Floats, toxic: float, logit: float, weight: float = 1) -> "Posterior":
        """Divide out one row, given its logit under the mean that its own update gave.

        That update multiplied the Gaussian by exp(g (f - logit) - h (f - logit)^2 / 2), where
        f = w.x and g and h are the slope and the curvature of the row's log-likelihood there.
        `weight` is the power of that factor, after any fading.
        """
        p = sigmoid(np.array(logit))
        g, h = weight * (toxic - p), weight * p * (1 - p)
        Sx = self.covariance @ x
        left = 1 - h * (x @ Sx)
        if left <= 0:  # only for a row that was never folded in
            return self
        mean = self.mean + Sx * (h * (x @ self.mean - logit) - g) / left
        return Posterior(mean, self.covariance + np.outer(Sx, Sx) * (h / left))

    def fade(self, prior: "Posterior", kept: float) -> "Posterior":
        """Raise all evidence to the power `kept`: self^kept * prior^(1 - kept)."""
        if kept < 1e-6:
            return prior
        A = self.covariance / kept
        gain = np.linalg.solve(A + prior.covariance / (1 - kept), A).T
        covariance = A - gain @ A
        return Posterior(
            self.mean + gain @ (prior.mean - self.mean), (covariance + covariance.T) / 2
        )


def _mode(f0: Floats, K: Floats, y: Floats, c: Floats | float) -> Floats:
    """Return the a that minimises a'Ka / 2 - c log P(y | f0 + Ka)."""

    def step(a: Floats) -> Floats:
        p = sigmoid(f0 + K @ a)
        curved = np.eye(len(y)) + (c * p * (1 - p))[:, None] * K
        return np.asarray(np.linalg.solve(curved, c * (y - p) - a), np.float64)

    return _newton(step, lambda a: float(a @ K @ a) / 2 + _log_loss(f0 + K @ a, y, c), K)


def _log_loss(f: Floats, y: Floats, c: Floats | float) -> float:
    return float((c * (np.logaddexp(0, f) - y * f)).sum())


def _newton(
    step_at: Callable[[Floats], Floats], loss: Callable[[Floats], float], to_logits: Floats
) -> Floats:
    """Run Newton's method from 0, and halve any step that does not descend."""
    point = np.zeros(to_logits.shape[1])
    for _ in range(100):
        step = step_at(point)
        # Within a tenth of a logit the quadratic model holds, and the loss is too flat to compare.
        while (reach := np.abs(to_logits @ step).max()) > 0.1 and loss(point + step) > loss(point):
            step /= 2
        point += step
        if reach < 1e-6:
            break
    return point
