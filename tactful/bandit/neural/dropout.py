"""`dropout` (Algorithm 3): dropout stays on when deciding."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from tactful.bandit.neural import network
from tactful.bandit.neural.greedy import Draw, Greedy, gap
from tactful.bandit.policy import Array


class Dropout(Greedy):
    def _draw(
        self,
        x: Sequence[Array],
        phi: Tensor,
        means: list[float],
        rngs: Sequence[np.random.Generator],
    ) -> list[Draw]:
        draws = []
        for context, mean, rng in zip(x, means, rngs, strict=True):
            source = network.generator(rng, self.body.device)
            drawn = float(gap(self._predict_in_training(self.theta, [context], source)))
            draws.append(Draw(drawn, abs(drawn - mean), None))
        return draws
