"""Policies by name: each joins a model from `encoder` to the mathematics in `bandit`."""

from threadpoolctl import threadpool_limits

from tactful.bandit.policy import Policy
from tactful.errors import TactfulError
from tactful.policies.laplace import LaplacePolicy
from tactful.settings import Settings

NAMES = ("laplace",)


def load(settings: Settings) -> Policy:
    if settings.policy not in NAMES:
        raise TactfulError(f"there is no policy {settings.policy!r}: choose {', '.join(NAMES)}")
    # NumPy's matrices are small here, and its idle threads would spin on the encoder's cores.
    threadpool_limits(1, user_api="blas")
    return LaplacePolicy(settings)
