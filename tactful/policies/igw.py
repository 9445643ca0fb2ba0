"""Build `igw`, which explores by inverse gap weighting."""

from tactful.bandit.igw.verdicts import Igw, IgwOnTwoFactors
from tactful.bandit.laplace import Laplace
from tactful.bandit.policy import Tensors
from tactful.policies.laplace import LaplacePolicy

GAMMA = 2.0


class IgwPolicy(LaplacePolicy):
    """A policy that has the default policy's encoder and head, under another sampler.

    It takes the same settings as `LaplacePolicy`, and `gamma`, and raises the same errors.

    >>> from tactful.settings import Settings
    >>> IgwPolicy(Settings(device="cpu", gamma=4)).prior().scale
    4.0
    """

    name = "igw"

    def prior(self) -> Igw:
        return self._with_igw(super().prior(), 0)

    def restore(self, tensors: Tensors) -> Igw:
        return self._with_igw(super().restore(tensors), int(tensors["rounds"][0]))

    def _with_igw(self, base: Laplace, rounds: int) -> Igw:
        gamma = self._settings.gamma or GAMMA
        kind = IgwOnTwoFactors if self.gist_reader else Igw
        return kind(**vars(base), scale=gamma, rounds=rounds)
