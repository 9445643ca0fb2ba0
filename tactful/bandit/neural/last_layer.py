"""`last-la` (Algorithm 5): a full Gaussian over the head."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from tactful.bandit.neural import network
from tactful.bandit.neural.greedy import Draw, Greedy
from tactful.bandit.neural.network import Body, Hyperparameters, Observations, Weights
from tactful.bandit.policy import Array


class LastLayerLaplace(Greedy):
    """An observation touches one action's row of the head, so the Hessian has a block per action.

    The belief holds the inverse of each block.
    """

    @classmethod
    def prior(cls, body: Body, hyper: Hyperparameters) -> Self:
        S = hyper.prior_variance * torch.eye(body.width, dtype=torch.float64, device=body.device)
        return cls(body, hyper, network.prior_mean(body), {"0": S, "1": S})

    def _draw(
        self,
        x: Sequence[Array],
        phi: Tensor,
        means: list[float],
        rngs: Sequence[np.random.Generator],
    ) -> list[Draw]:
        """Under a draw of the head the gap is normal, so it is drawn directly."""
        X = phi.double()
        deviations = ((X @ (self.belief["0"] + self.belief["1"])) * X).sum(1).sqrt().tolist()
        return [
            Draw(rng.normal(mean, deviation), deviation, math.erfc(-mean / deviation / 2**0.5) / 2)
            for mean, deviation, rng in zip(means, deviations, rngs, strict=True)
        ]

    def _loss(self) -> tuple[float, Mapping[str, Tensor | float]]:
        return 1.0, dict.fromkeys(self.theta, self.hyper.noise_variance / self.hyper.prior_variance)

    @torch.no_grad()
    def _belief_after(self, theta: Weights, data: Observations) -> Weights:
        """Eq. 8: H += X'X / noise variance, by Woodbury's identity on the inverse."""
        phi, belief = network.features(self.body, theta, data.x).double(), {}
        for action, S in self.belief.items():
            X = phi[data.a == int(action)]
            XS = X @ S
            noise = self.hyper.noise_variance * torch.eye(len(X), dtype=S.dtype, device=S.device)
            V = torch.linalg.solve_triangular(
                torch.linalg.cholesky(XS @ X.T + noise), XS, upper=False
            )
            belief[action] = torch.addmm(S, V.T, V, alpha=-1)
        return belief
