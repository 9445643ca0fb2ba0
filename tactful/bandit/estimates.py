"""Estimates with 95% intervals: shares from a weighted sample, and the regret of another policy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tactful.bandit.policy import Array

Z = 1.96


@dataclass(frozen=True)
class Share:
    value: float
    low: float
    high: float
    audits: int

    @staticmethod
    def mix(parts: Sequence[tuple["Share", float]]) -> "Share | None":
        """A weighted sum of independent shares. Margins add in squares."""
        if not parts:
            return None
        value = sum(w * part.value for part, w in parts)
        below = math.hypot(*(w * (part.value - part.low) for part, w in parts))
        above = math.hypot(*(w * (part.high - part.value) for part, w in parts))
        return Share(value, value - below, value + above, sum(part.audits for part, _ in parts))


def share(sample: Sequence[tuple[bool, float]]) -> Share | None:
    """Wilson's interval, at the sample's effective size."""
    if not sample:
        return None
    total = sum(weight for _, weight in sample)
    p = sum(weight for hit, weight in sample if hit) / total
    k = Z**2 * sum(weight**2 for _, weight in sample) / total**2
    centre, margin = (p + k / 2) / (1 + k), math.sqrt(k * p * (1 - p) + k**2 / 4) / (1 + k)
    return Share(p, max(0, centre - margin), min(1, centre + margin), len(sample))


@dataclass(frozen=True)
class Log:
    """One entry for each decision."""

    risk: Array
    toxic: Array  # read only where `seen`
    seen: Array  # whether the truth came back
    chance: Array  # with which it did


@dataclass(frozen=True)
class Mean:
    value: float
    low: float
    high: float
    unsupported: float  # the share of comments that count at their best and at their worst


def off_policy(log: Log, if_ok: Array, if_toxic: Array) -> Mean:
    """The mean over the logged comments of a quantity that depends on what each one was.

    Doubly robust: the risk, corrected by the truth over its chance. Where that
    chance is too small to rely on, the interval takes in both truths.
    """
    stake, chance = if_toxic - if_ok, np.maximum(log.chance, 1e-12)
    # The variance that each would add, from the chances alone: a sample without its rare, heavy
    # weights would understate it.
    variance = stake**2 * (1 - chance) / chance / 4
    order = np.argsort(chance, kind="stable")
    bounded = np.concatenate([[0], np.abs(stake[order]).cumsum()])
    spread = np.sqrt(np.concatenate([variance[order][::-1].cumsum()[::-1], [0]]))
    # Split where the interval is narrowest, and only between different chances.
    cuts = np.flatnonzero(np.concatenate([[True], np.diff(chance[order]) > 0, [True]]))
    cut = cuts[(bounded[cuts] + 2 * Z * spread[cuts]).argmin()]
    supported = np.ones(len(stake), bool)
    supported[order[:cut]] = False

    guess = log.risk + np.where(log.seen & supported, (log.toxic - log.risk) / chance, 0)
    value = if_ok + stake * guess
    low = np.where(supported, value, np.minimum(if_ok, if_toxic)).sum() - Z * spread[cut]
    high = np.where(supported, value, np.maximum(if_ok, if_toxic)).sum() + Z * spread[cut]
    limits = np.minimum(if_ok, if_toxic).sum(), np.maximum(if_ok, if_toxic).sum()
    mean, low, high = (np.clip([value.sum(), low, high], *limits) / len(stake)).tolist()
    return Mean(mean, low, high, float((~supported & (stake != 0)).mean()))
