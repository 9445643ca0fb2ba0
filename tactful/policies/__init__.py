"""Policies by name: each joins a model from `encoder` to the mathematics in `bandit`."""

from threadpoolctl import threadpool_limits

from tactful.bandit.policy import Policy
from tactful.errors import TactfulError
from tactful.policies.igw import IgwPolicy
from tactful.policies.laplace import LaplacePolicy
from tactful.settings import Settings

PAPER = ("greedy", "dropout", "diag-la", "last-la", "epinet")
GENERATING = ("gibbs-igw", "capped-igw")
NAMES = ("laplace", *PAPER, "igw", *GENERATING)


def check(name: str) -> None:
    if name not in NAMES:
        raise TactfulError(f"there is no policy {name!r}: choose {', '.join(NAMES)}")


def load(settings: Settings) -> Policy:
    check(settings.policy)
    # NumPy's matrices are small here, and its idle threads would spin on the encoder's cores.
    threadpool_limits(1, user_api="blas")
    if settings.policy in PAPER:
        from tactful.policies.neural import NeuralPolicy  # imports torch

        return NeuralPolicy(settings)
    if settings.policy in GENERATING:
        from tactful.policies.generating import GeneratingPolicy

        return GeneratingPolicy(settings)
    return (IgwPolicy if settings.policy == "igw" else LaplacePolicy)(settings)


def on_encoder(policy: Policy) -> LaplacePolicy | None:
    """Return the policy if it is built on the default encoder, as `laplace` and `igw` are."""
    return getattr(policy, "tunable", None)
