"""Do Bayesian logistic regression, with one Laplace approximation per batch.

P(toxic | x, w) = sigmoid(w.x) and w ~ N(mean, covariance). A batch of B rows moves the mean only
within the span of covariance @ X.T, so the mode is found in B dimensions, and Woodbury's identity
adds the curvature without inverting anything larger than B x B. For a batch with more rows than
there are features, the mode is found in the space of the weights instead.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ROUNDING = 1e-12  # A covariance that differs by less than this is the same.


def sigmoid(f: Floats) -> Floats:
    """Return 1 / (1 + exp(-f)), without overflow.

    Args:
        f: The logits.

    >>> sigmoid(np.array([-1000.0, 0.0, 1000.0])).tolist()
    [0.0, 0.5, 1.0]
    """
    return np.exp(-np.logaddexp(0, -f))


@dataclass(frozen=True)
class Posterior:
    """A Gaussian over the weights of a logistic regression. It never changes.

    Args:
        mean: The mean of the d weights.
        covariance: Their d x d covariance matrix.

    A toxic label raises its row's logit and lowers the variance. Retracting it restores both.

    >>> prior, X = Posterior(np.zeros(2), np.eye(2)), np.array([[1.0, 0.0]])
    >>> posterior = prior.update(X, toxic=np.array([1.0]))
    >>> [logit], [deviation] = posterior.logits(X)
    >>> print(f"{logit:.2f} +- {deviation:.2f}")
    0.40 +- 0.90
    >>> undone = posterior.retract(X[0], toxic=1.0, logit=logit)
    >>> np.allclose(undone.mean, prior.mean), np.allclose(undone.covariance, prior.covariance)
    (True, True)
    """

    mean: Floats
    covariance: Floats

    def logits(self, X: Floats) -> tuple[Floats, Floats]:
        """Return the mean and the standard deviation of w.x for each row x of X."""
        variance = np.einsum("bd,bd->b", X.astype(self.covariance.dtype) @ self.covariance, X)
        return X @ self.mean, np.sqrt(np.maximum(variance, 0))

    def held_out(self, X: Floats, toxic: NDArray[np.bool_] | float) -> Floats:
        """Return the logits of rows that have been learned, each as if it alone had not been.

        This divides the row's own term out, as `retract` does.
        """
        logits, deviations = self.logits(X)
        p, variances = sigmoid(logits), deviations**2
        return logits - (toxic - p) * variances / np.maximum(1 - p * (1 - p) * variances, 1e-3)

    @cached_property
    def single(self) -> "Posterior":
        """The same posterior with its covariance in single precision, at half the size.

        That is enough for `logits`, but over many updates the rounding would add up.
        """
        return Posterior(self.mean, self.covariance.astype(np.float32))

    def update(self, X: Floats, toxic: Floats, c: Floats | float = 1) -> "Posterior":
        """Return the posterior after one batch: find the MAP weights, then add the curvature there.

        Args:
            X: The features, with one row for each comment.
            toxic: The target of each row: 1 for toxic, 0 for OK, or anything between.
            c: The power to which each row's likelihood is raised.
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
        """Compute the same update with w = mean + root @ u, so that u ~ N(0, I)."""
        # A fixed weight has no variance, so the covariance may have no Cholesky factor.
        values, vectors = np.linalg.eigh(self.covariance)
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
        """Return the posterior with one row divided out.

        The row's update multiplied the Gaussian by exp(g (f - logit) - h (f - logit)^2 / 2), where
        f = w.x, and g and h are the slope and the curvature of the row's log-likelihood there.

        Args:
            x, toxic: The row's features and its target.
            logit: The row's logit under the mean that its own update gave.
            weight: The power of that factor, after any fading.
        """
        p = sigmoid(np.array(logit))
        g, h = weight * (toxic - p), weight * p * (1 - p)
        Sx = self.covariance @ x
        denominator = 1 - h * (x @ Sx)  # of the Sherman-Morrison formula
        if denominator <= 0:  # This happens only for a row that was never learned.
            return self
        mean = self.mean + Sx * (h * (x @ self.mean - logit) - g) / denominator
        return Posterior(mean, self.covariance + np.outer(Sx, Sx) * (h / denominator))

    def learned_since(self, prior: "Posterior") -> Floats | None:
        """Return the V for which the covariance is the prior's minus V'V, if V is small.

        V has a row for each row of evidence, at most. The result is None where it would be as large
        as half the covariance.

        Args:
            prior: The distribution from before any evidence.
        """
        lost = prior.covariance - self.covariance
        rows, left = np.empty((len(lost) // 2, len(lost))), lost.diagonal().copy()
        # This is a Cholesky factorisation with pivoting, which stops at the rank.
        for rank, row in enumerate(rows):
            V, pivot = rows[:rank], left.argmax()
            if left[pivot] <= ROUNDING / 2:
                return V if np.abs(V.T @ V - lost).max() <= ROUNDING else None
            row[:] = (lost[pivot] - V[:, pivot] @ V) / np.sqrt(left[pivot])
            left -= row**2
        return None

    def fade(self, prior: "Posterior", kept: float) -> "Posterior":
        """Return the posterior with its evidence weakened: self^kept * prior^(1 - kept).

        Args:
            prior: The distribution from before any evidence.
            kept: The power to which all evidence is raised. It is at least 0, and below 1.
        """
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
