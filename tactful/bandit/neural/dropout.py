"""The `dropout` policy (Algorithm 3), which leaves dropout on when it decides."""

from collections.abc import Sequence

from numpy.random import Generator
from torch import Tensor

from tactful.bandit.neural import network
from tactful.bandit.neural.greedy import Draw, Greedy, gap
from tactful.bandit.policy import Array


class Dropout(Greedy):
    """A snapshot that draws a dropout mask for each comment. It takes the arguments of `Greedy`.

    >>> import numpy as np
    >>> import torch
    >>> from tactful.bandit.policy import Outcome
    >>> from tactful.bandit.rewards import Rewards
    >>> from types import SimpleNamespace
    >>> from tactful.bandit.neural.network import Hyperparameters
    >>> body = SimpleNamespace(  # In this stand-in, every comment has the features [1, 1].
    ...     initial={},
    ...     width=2,
    ...     device="cpu",
    ...     groups=lambda x: [list(range(len(x)))],
    ...     features=lambda weights, x, drop: (drop or torch.clone)(torch.ones(len(x), 2)),
    ... )
    >>> hyper = Hyperparameters(
    ...     epochs=10, learning_rate=0.01, dropout=0.2, regularisation=1,
    ...     prior_variance=1, noise_variance=1, prior_scale=1,
    ... )
    >>> x = np.zeros(1)
    >>> toxic = Outcome(x, "publish", Rewards(), True)
    >>> snapshot, terms = Dropout.prior(body, hyper).update([toxic])
    >>> choices = snapshot.act([x] * 20, np.random.default_rng(0).spawn(20), Rewards())
    >>> len({choice.uncertainty for choice in choices}) > 1, choices[0].propensity is None
    (True, True)
    """

    def _draw(
        self, x: Sequence[Array], phi: Tensor, means: list[float], rngs: Sequence[Generator]
    ) -> list[Draw]:
        draws = []
        for context, mean, rng in zip(x, means, rngs, strict=True):
            source = network.generator(rng, self.body.device)
            drawn = float(gap(self._predict_in_training(self.theta, [context], source)))
            draws.append(Draw(drawn, abs(drawn - mean), None))
        return draws
