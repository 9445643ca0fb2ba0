"""`diag-la` (Algorithm 4): a diagonal Gaussian over every weight that trains."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from tactful.bandit.neural import network
from tactful.bandit.neural.greedy import Draw, Greedy, gap
from tactful.bandit.neural.network import Body, Hyperparameters, Observations, Weights
from tactful.bandit.policy import Array


class DiagonalLaplace(Greedy):
    """The belief is the diagonal of the Hessian H, under the names of the weights."""

    @classmethod
    def prior(cls, body: Body, hyper: Hyperparameters) -> Self:
        theta = network.prior_mean(body)
        H = {name: torch.full_like(w, 1 / hyper.prior_variance) for name, w in theta.items()}
        return cls(body, hyper, theta, H)

    def _f(self, theta: Weights, x: Array) -> Tensor:
        return theta["head"] @ self.body.features(network.under("body", theta), [x])[0]

    def _draw(
        self,
        x: Sequence[Array],
        phi: Tensor,
        means: list[float],
        rngs: Sequence[np.random.Generator],
    ) -> list[Draw]:
        """theta ~ N(theta_MAP, H^-1), anew for each comment."""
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
        """Eq. 9."""
        return 1 / (2 * self.hyper.noise_variance), {name: H / 2 for name, H in self.belief.items()}

    def _belief_after(self, theta: Weights, data: Observations) -> Weights:
        """Eq. 10: H += sum (grad f(x, a))^2 / noise variance, each example squared by itself."""
        H = {name: self.belief[name].clone() for name in theta}
        theta = {name: weight.detach().requires_grad_() for name, weight in theta.items()}
        for x, a in zip(data.x, data.a.tolist(), strict=True):
            gradients = torch.autograd.grad(self._f(theta, x)[a], list(theta.values()))
            for diagonal, g in zip(H.values(), gradients, strict=True):
                diagonal.addcmul_(g, g, value=1 / self.hyper.noise_variance)
        return H
