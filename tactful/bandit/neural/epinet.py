"""`epinet` (Algorithm 6): g(x; z) = f(x) + epi(sg[features], z), with a new index z each time."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import gelu, linear

from tactful.bandit.neural import network
from tactful.bandit.neural.greedy import Draw, Greedy, gap
from tactful.bandit.neural.network import Body, Hyperparameters, Weights
from tactful.bandit.policy import Array

INDEX, HIDDEN = 32, 256
SAMPLES = 8  # indices behind the uncertainty that is reported; the first one decides


def epi(eta: Weights, phi: Tensor, z: Tensor) -> Tensor:
    """h([sg(phi), z])' z, where h has one hidden layer and an output of INDEX x 2."""
    hidden = gelu(linear(torch.cat([phi[:, :-1].detach(), z], 1), eta["W1"], eta["b1"]))
    return (linear(hidden, eta["W2"], eta["b2"]).view(-1, INDEX, 2) * z[..., None]).sum(1)


def _mlp(inputs: int, seed: int, device: str) -> Weights:
    """Initialised as torch's linear layers are, and alike on every device."""
    rng, eta = np.random.default_rng(seed), {}
    for layer, (rows, columns) in enumerate([(HIDDEN, inputs), (2 * INDEX, HIDDEN)], 1):
        for name, shape in {"W": (rows, columns), "b": (rows,)}.items():
            values = rng.uniform(-1, 1, shape) / columns**0.5
            eta[f"{name}{layer}"] = torch.tensor(values, dtype=torch.float32, device=device)
    return eta


class Epinet(Greedy):
    """The learnable network is `epinet.*` in theta. The belief is the prior network, fixed."""

    @classmethod
    def prior(cls, body: Body, hyper: Hyperparameters) -> Self:
        learnable, fixed = (_mlp(body.width - 1 + INDEX, seed, body.device) for seed in (0, 1))
        for name in (
            "W2",
            "b2",
        ):  # it starts silent, so that the prior network alone sets the spread
            learnable[name].zero_()
        return cls(
            body, hyper, network.prior_mean(body) | network.named("epinet", learnable), fixed
        )

    def _g(self, theta: Weights, phi: Tensor, z: Tensor) -> Tensor:
        learnable, fixed = epi(network.under("epinet", theta), phi, z), epi(self.belief, phi, z)
        return phi @ theta["head"].T + learnable + self.hyper.prior_scale * fixed

    def _draw(
        self,
        x: Sequence[Array],
        phi: Tensor,
        means: list[float],
        rngs: Sequence[np.random.Generator],
    ) -> list[Draw]:
        indices = np.concatenate([rng.standard_normal((SAMPLES, INDEX)) for rng in rngs])
        z = torch.from_numpy(indices).to(phi)
        gaps = gap(self._g(self.theta, phi.repeat_interleave(SAMPLES, 0), z)).view(-1, SAMPLES)
        return [Draw(float(each[0]), float(each.std()), None) for each in gaps]

    def _predict_in_training(
        self, theta: Weights, x: list[Array], source: torch.Generator
    ) -> Tensor:
        phi = self._dropped_features(theta, x, source)
        return self._g(theta, phi, network.normal((len(x), INDEX), source))

    def _loss(self) -> tuple[float, Mapping[str, Tensor | float]]:
        """Eq. 3 on the base network only."""
        base = [name for name in self.theta if not name.startswith("epinet.")]
        return 1.0, dict.fromkeys(base, self.hyper.regularisation)
