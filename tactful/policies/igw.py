"""`igw`: the default policy's encoder and head, under another sampler."""

from tactful.bandit.igw.verdicts import Igw
from tactful.bandit.laplace import Laplace
from tactful.bandit.policy import Tensors
from tactful.policies.laplace import LaplacePolicy

GAMMA = 2.0


class IgwPolicy(LaplacePolicy):
    name = "igw"

    def prior(self) -> Igw:
        return self._around(super().prior(), 0)

    def restore(self, tensors: Tensors) -> Igw:
        return self._around(super().restore(tensors), int(tensors["rounds"][0]))

    def _around(self, head: Laplace, rounds: int) -> Igw:
        gamma = self._settings.gamma or GAMMA
        return Igw(head.posterior, head.rules, head.clock, gamma, rounds, examples=head.examples)
