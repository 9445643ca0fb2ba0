"""Build policies by name. Each joins a text model to the mathematics in `bandit`."""

from threadpoolctl import threadpool_limits

from tactful import extras
from tactful.bandit.policy import Policy
from tactful.errors import TactfulError
from tactful.policies.igw import IgwPolicy
from tactful.policies.laplace import LaplacePolicy
from tactful.settings import Settings

PAPER = ("greedy", "dropout", "diag-la", "last-la", "epinet")
GENERATING = ("gibbs-igw", "capped-igw")
NAMES = ("laplace", *PAPER, "igw", *GENERATING)


def check(name: str) -> None:
    """Check that a policy exists, without loading it.

    Args:
        name: The name of a policy.

    Raises:
        TactfulError: The name is not one of `NAMES`.

    >>> check("laplace")
    >>> check("oracle")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    tactful.errors.TactfulError: there is no policy 'oracle': choose laplace, greedy, ...
    """
    if name not in NAMES:
        raise TactfulError(f"there is no policy {name!r}: choose {', '.join(NAMES)}")


def load(settings: Settings) -> Policy:
    """Return the policy that the settings name, and download its model if that is not cached.

    This also limits NumPy's BLAS to one thread, for the whole process.

    Args:
        settings: `policy` names the policy. Other fields choose its model, prior and device.

    Raises:
        TactfulError: The policy is unknown, its model or prior cannot be read, or the prior was
            fitted on another encoder.

    >>> import numpy as np
    >>> from tactful.bandit.rewards import Rewards
    >>> policy = load(Settings(device="cpu"))
    >>> contexts = policy.read(["Shut up, you stupid idiot."])
    >>> [choice] = policy.prior().act(contexts, [np.random.default_rng(0)], Rewards())
    >>> choice.risk > 0.5
    True
    """
    check(settings.policy)
    # NumPy's matrices are small here, and its idle threads would spin on the encoder's cores.
    threadpool_limits(1, user_api="blas")
    if settings.policy in PAPER + GENERATING:
        extras.require("torch", f"the policy {settings.policy}")
    if settings.policy in PAPER:
        from tactful.policies.neural import NeuralPolicy  # imports torch

        return NeuralPolicy(settings)
    if settings.policy in GENERATING:
        from tactful.policies.generating import GeneratingPolicy

        return GeneratingPolicy(settings)
    return IgwPolicy(settings) if settings.policy == "igw" else LaplacePolicy(settings)


def on_encoder(policy: Policy) -> LaplacePolicy | None:
    """Return the policy if it is built on the shared encoder, as `laplace` and `igw` are, or None.

    Args:
        policy: Any policy, which need not be one of this package's.

    >>> policy = load(Settings(device="cpu"))
    >>> on_encoder(policy) is policy
    True
    """
    return getattr(policy, "tunable", None)
