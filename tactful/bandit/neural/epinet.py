"""The `epinet` policy (Algorithm 6), which draws a new index z for each comment.

It predicts g(x; z) = f(x) + epi(sg[features], z), where sg stops the gradient.
"""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import gelu, linear

from tactful.bandit.neural import network
from tactful.bandit.neural.greedy import Draw, Greedy, gap
from tactful.bandit.neural.network import Backbone, Hyperparameters, Weights
from tactful.bandit.policy import Array

INDEX, HIDDEN = 32, 256  # the sizes of the epistemic index z and of the hidden layer
SAMPLES = 8  # The reported uncertainty comes from this many indices. The first one decides.


def epi(eta: Weights, phi: Tensor, z: Tensor) -> Tensor:
    """Return h([sg(phi), z])' z, where h has one hidden layer and an output of INDEX x 2.

    Args:
        eta: The weights of h: W1, b1, W2 and b2.
        phi: The features of each comment. The last column is the bias's constant, which h does not
            read.
        z: One index for each comment.
    """
    hidden = gelu(linear(torch.cat([phi[:, :-1].detach(), z], 1), eta["W1"], eta["b1"]))
    return (linear(hidden, eta["W2"], eta["b2"]).view(-1, INDEX, 2) * z[..., None]).sum(1)


def _mlp(inputs: int, seed: int, device: str) -> Weights:
    """Return the weights of h, initialised like torch's linear layers, but alike on any device."""
    rng = np.random.default_rng(seed)
    eta = {}
    for layer, (rows, columns) in enumerate([(HIDDEN, inputs), (2 * INDEX, HIDDEN)], 1):
        for name, shape in {"W": (rows, columns), "b": (rows,)}.items():
            values = rng.uniform(-1, 1, shape) / columns**0.5
            eta[f"{name}{layer}"] = torch.tensor(values, dtype=torch.float32, device=device)
    return eta


class Epinet(Greedy):
    """A snapshot that adds an epistemic network to the rewards. It takes the arguments of `Greedy`.

    The learnable network is `epinet.*` in `theta`. `belief` holds the prior network, which is
    fixed.

    Before any feedback, the prior network makes it try both actions.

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
    >>> rngs = np.random.default_rng(0).spawn(20)
    >>> choices = Epinet.prior(body, hyper).act([x] * 20, rngs, Rewards())
    >>> sorted({choice.action for choice in choices})
    ['publish', 'withhold']
    """

    @classmethod
    def prior(cls, body: Backbone, hyper: Hyperparameters) -> Self:
        learnable, fixed = (_mlp(body.width - 1 + INDEX, seed, body.device) for seed in (0, 1))
        # The learnable output starts at 0, so that the prior network alone sets the spread.
        learnable["W2"].zero_()
        learnable["b2"].zero_()
        theta = network.prior_mean(body) | network.named("epinet", learnable)
        return cls(body, hyper, theta, fixed)

    def _g(self, theta: Weights, phi: Tensor, z: Tensor) -> Tensor:
        learnable, fixed = epi(network.under("epinet", theta), phi, z), epi(self.belief, phi, z)
        return phi @ theta["head"].T + learnable + self.hyper.prior_scale * fixed

    def _draw(
        self, x: Sequence[Array], phi: Tensor, means: list[float], rngs: Sequence[Generator]
    ) -> list[Draw]:
        indices = np.concatenate([rng.standard_normal((SAMPLES, INDEX)) for rng in rngs])
        z = torch.from_numpy(indices).to(phi)
        gaps = gap(self._g(self.theta, phi.repeat_interleave(SAMPLES, 0), z)).view(-1, SAMPLES)
        return [Draw(float(samples[0]), float(samples.std()), None) for samples in gaps]

    def _predict_in_training(
        self, theta: Weights, x: list[Array], source: torch.Generator
    ) -> Tensor:
        phi = self._dropped_features(theta, x, source)
        return self._g(theta, phi, network.normal((len(x), INDEX), source))

    def _loss(self) -> tuple[float, Mapping[str, Tensor | float]]:
        """Return Eq. 3, with only the base network regularised."""
        base = [name for name in self.theta if not name.startswith("epinet.")]
        return 1.0, dict.fromkeys(base, self.hyper.regularisation)
