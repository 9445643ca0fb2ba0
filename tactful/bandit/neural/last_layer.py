"""The `last-la` policy (Algorithm 5): a last-layer Laplace approximation."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import torch
from numpy.random import Generator
from torch import Tensor

from tactful.bandit.neural import network
from tactful.bandit.neural.greedy import Draw, Greedy
from tactful.bandit.neural.network import Backbone, Hyperparameters, Observations, Weights
from tactful.bandit.policy import Array


class LastLayerLaplace(Greedy):
    """A snapshot that has a full Gaussian over the head. It takes the arguments of `Greedy`.

    An observation touches only one action's row of the head, so the Hessian has a block for each
    action. `belief` holds the inverse of each block, under the action's index.

    Feedback lowers the standard deviation of the gap.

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
    >>> prior, rngs = LastLayerLaplace.prior(body, hyper), [np.random.default_rng(0)]
    >>> trained, terms = prior.update([Outcome(x, "withhold", Rewards(), toxic=True)] * 4)
    >>> [round(each.act([x], rngs, Rewards())[0].uncertainty, 2) for each in (prior, trained)]
    [2.0, 0.67]
    """

    @classmethod
    def prior(cls, body: Backbone, hyper: Hyperparameters) -> Self:
        S = hyper.prior_variance * torch.eye(body.width, dtype=torch.float64, device=body.device)
        return cls(body, hyper, network.prior_mean(body), {"0": S, "1": S})

    def _draw(
        self, x: Sequence[Array], phi: Tensor, means: list[float], rngs: Sequence[Generator]
    ) -> list[Draw]:
        """Draw the gap directly, since it is normal under a draw of the head."""
        X = phi.double()
        deviations = ((X @ (self.belief["0"] + self.belief["1"])) * X).sum(1).sqrt().tolist()
        return [
            Draw(rng.normal(mean, deviation), deviation, math.erfc(-mean / deviation / 2**0.5) / 2)
            for mean, deviation, rng in zip(means, deviations, rngs, strict=True)
        ]

    def _loss(self) -> tuple[float, Mapping[str, Tensor | float]]:
        """Return Eq. 3 with lambda = noise variance / prior variance."""
        return 1.0, dict.fromkeys(self.theta, self.hyper.noise_variance / self.hyper.prior_variance)

    @torch.no_grad()
    def _belief_after(self, theta: Weights, data: Observations) -> Weights:
        """Apply Eq. 8, H += X'X / noise variance, to the inverse by Woodbury's identity."""
        phi = network.features(self.body, theta, data.x).double()
        covariances = {}
        for action, S in self.belief.items():
            X = phi[data.a == int(action)]
            XS = X @ S
            noise = self.hyper.noise_variance * torch.eye(len(X), dtype=S.dtype, device=S.device)
            L = torch.linalg.cholesky(XS @ X.T + noise)
            V = torch.linalg.solve_triangular(L, XS, upper=False)
            covariances[action] = torch.addmm(S, V.T, V, alpha=-1)  # S - V'V
        return covariances
