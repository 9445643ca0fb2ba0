"""This module measures how much a risk differs from the fp32 reference's, and with its batch."""

from collections.abc import Sequence

import numpy as np

from tactful import policies
from tactful.bandit.policy import Array, Policy
from tactful.bandit.rewards import Rewards
from tactful.settings import Settings


def measure(settings: Settings, policy: Policy, texts: Sequence[str]) -> dict[str, float]:
    reference = policies.load(settings.model_copy(update={"backend": "torch"}))
    together, expected = _risks(policy, texts), _risks(reference, texts)
    alone = np.concatenate([_risks(policy, [text]) for text in texts])
    return {
        "risk_change_with_batch": float(np.abs(together - alone).max()),
        "risk_from_fp32": float(np.abs(together - expected).mean()),
    }


def _risks(policy: Policy, texts: Sequence[str]) -> Array:
    rngs = np.random.default_rng(0).spawn(len(texts))
    return np.array([c.risk for c in policy.prior().act(policy.read(texts), rngs, Rewards())])
