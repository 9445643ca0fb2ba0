"""The `diag-la` policy (Algorithm 4): a diagonal Laplace approximation."""

from collections.abc import Mapping, Sequence
from typing import Self

import torch
from numpy.random import Generator
from torch import Tensor

from tactful.bandit.neural import network
from tactful.bandit.neural.greedy import Draw, Greedy, gap
from tactful.bandit.neural.network import Backbone, Hyperparameters, Observations, Weights
from tactful.bandit.policy import Array


class DiagonalLaplace(Greedy):
    """A snapshot that has a diagonal Gaussian over every weight that trains.

    It takes the arguments of `Greedy`. `belief` holds the diagonal of the Hessian H, under the
    names of the weights.

    Three observations of publishing raise the precision of that action's row of the head.

    >>> import numpy as np
    >>> from tactful.bandit.policy import Outcome
    >>> from tactful.bandit.rewards import Rewards
    >>> from types import SimpleNamespace
    >>> body = SimpleNamespace(  # In this stand-in, every comment has the features [1, 1].
    ...     initial={},
    ...     width=2,
    ...     device="cpu",
    ...     groups=lambda x: [list(range(len(x)))],
    ...     features=lambda weights, x, dropout=None: torch.ones(len(x), 2),
    ... )
    >>> hyper = Hyperparameters(
    ...     epochs=10, learning_rate=0.01, dropout=0, regularisation=1,
    ...     prior_variance=1, noise_variance=1, prior_scale=1,
    ... )
    >>> x = np.zeros(1)
    >>> outcomes = [Outcome(x, "publish", Rewards(), toxic=True)] * 3
    >>> snapshot, terms = DiagonalLaplace.prior(body, hyper).update(outcomes)
    >>> snapshot.belief["head"].tolist()
    [[4.0, 4.0], [1.0, 1.0]]
    """

    @classmethod
    def prior(cls, body: Backbone, hyper: Hyperparameters) -> Self:
        theta = network.prior_mean(body)
        H = {name: torch.full_like(w, 1 / hyper.prior_variance) for name, w in theta.items()}
        return cls(body, hyper, theta, H)

    def _f(self, theta: Weights, x: Array) -> Tensor:
        return theta["head"] @ self.body.features(network.under("body", theta), [x])[0]

    def _draw(
        self, x: Sequence[Array], phi: Tensor, means: list[float], rngs: Sequence[Generator]
    ) -> list[Draw]:
        """Draw theta ~ N(theta_MAP, H^-1) anew for each comment."""
        deviations = {name: self.belief[name].rsqrt() for name in sorted(self.theta)}
        draws = []
        for context, mean, rng in zip(x, means, rngs, strict=True):
            source = network.generator(rng, self.body.device)
            theta = {
                name: network.normal(deviation.shape, source).mul_(deviation).add_(self.theta[name])
                for name, deviation in deviations.items()
            }
            drawn = float(gap(self._f(theta, context)))
            draws.append(Draw(drawn, abs(drawn - mean), None))
        return draws

    def _loss(self) -> tuple[float, Mapping[str, Tensor | float]]:
        """Return Eq. 9 as the `fit` and the `pull` of `network.maximise_posterior`."""
        return 1 / (2 * self.hyper.noise_variance), {name: H / 2 for name, H in self.belief.items()}

    def _belief_after(self, theta: Weights, data: Observations) -> Weights:
        """Apply Eq. 10: H += sum (grad f(x, a))^2 / noise variance.

        Each observation's gradient is squared by itself.
        """
        H = {name: self.belief[name].clone() for name in theta}
        theta = {name: weight.detach().requires_grad_() for name, weight in theta.items()}
        for x, a in zip(data.x, data.a.tolist(), strict=True):
            gradients = torch.autograd.grad(self._f(theta, x)[a], list(theta.values()))
            for diagonal, g in zip(H.values(), gradients, strict=True):
                diagonal.addcmul_(g, g, value=1 / self.hyper.noise_variance)
        return H
