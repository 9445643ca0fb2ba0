"""The default policy: a frozen encoder under a Bayesian logistic head."""

import math
from collections.abc import Sequence

import numpy as np

from tactful.bandit.laplace import Laplace
from tactful.bandit.policy import Array, Tensors
from tactful.bandit.posterior import Posterior
from tactful.encoder.fingerprints import fingerprint
from tactful.encoder.frozen import Encoder
from tactful.settings import Settings

# Prior variances. The mean is zero.
TEXT_VARIANCE, BIAS_VARIANCE, LENGTH_VARIANCE = 10.0, 10.0, 0.1


class LaplacePolicy:
    name = "laplace"
    rebuild_wait_per_row_s = 0.01

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._encoder = Encoder(settings)
        variances = [TEXT_VARIANCE] * self._encoder.width + [BIAS_VARIANCE, LENGTH_VARIANCE]
        self._prior = Posterior(np.zeros(len(variances)), np.diag(variances))
        self.fingerprint = fingerprint(self.name, self._encoder.fingerprint, variances)
        self.context_key = f"{self.fingerprint}-{settings.backend}-{settings.device}"

    def read(self, texts: Sequence[str]) -> list[Array]:
        """Per window: its vector, 1, and the log of the number of windows.

        The worst of many windows looks worse than one window does, and the last feature lets a
        community learn by how much. Half precision, so that what acts is exactly what is stored.
        """
        return [
            np.hstack([v, np.tile([1, math.log(len(v))], (len(v), 1))]).astype(np.float16)
            for v in self._encoder(texts)
        ]

    def prior(self) -> Laplace:
        return self._snapshot(self._prior)

    def restore(self, tensors: Tensors) -> Laplace:
        return self._snapshot(Posterior(tensors["mean"], tensors["covariance"]))

    def _snapshot(self, posterior: Posterior) -> Laplace:
        return Laplace(posterior, self._settings.exploration, self._settings.risk_ceiling)
