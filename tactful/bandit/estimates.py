"""Estimate shares from a weighted sample, and another policy's regret from a log.

Every estimate comes with a 95% confidence interval.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tactful.bandit.policy import Array

Z = 1.96
MOST_OF_ONE = 0.02  # the share of a sample's weight that one observation may have


@dataclass(frozen=True)
class Share:
    """An estimated proportion with its 95% interval.

    Args:
        value: The estimate, from 0 to 1.
        low, high: The ends of the interval.
        audits: The number of observations behind it.
    """

    value: float
    low: float
    high: float
    audits: int

    @staticmethod
    def mix(parts: Sequence[tuple["Share", float]]) -> "Share | None":
        """Return the weighted sum of independent shares, or None if there are none.

        `parts` pairs each share with its weight. The margins add in quadrature.
        """
        if not parts:
            return None
        value = sum(w * part.value for part, w in parts)
        below = math.hypot(*(w * (part.value - part.low) for part, w in parts))
        above = math.hypot(*(w * (part.high - part.value) for part, w in parts))
        return Share(value, value - below, value + above, sum(part.audits for part, _ in parts))


def share(sample: Sequence[tuple[bool, float]]) -> Share | None:
    """Estimate a share from a weighted sample, or return None if the sample is empty.

    The interval is Wilson's, at the effective sample size.

    Args:
        sample: For each observation, whether it is a hit, and its weight.

    >>> estimate = share([(True, 1.0)] * 10 + [(False, 1.0)] * 90)
    >>> estimate.value, round(estimate.low, 3), round(estimate.high, 3)
    (0.1, 0.055, 0.174)
    """
    if not sample:
        return None
    total = sum(weight for _, weight in sample)
    p = sum(weight for hit, weight in sample if hit) / total
    k = Z**2 * sum(weight**2 for _, weight in sample) / total**2
    centre = (p + k / 2) / (1 + k)
    margin = math.sqrt(k * p * (1 - p) + k**2 / 4) / (1 + k)
    return Share(p, max(0, centre - margin), min(1, centre + margin), len(sample))


def weight_limit(counts: Mapping[float, int]) -> float:
    """Return the limit at which to trim weights, so that no observation moves an estimate far.

    Trimming trades a little bias for much less variance (Potter 1990).

    Args:
        counts: The number of observations with each weight.

    One audit among 100 that were drawn 50 times as often counts as two, and 60 count in full.

    >>> round(weight_limit({1: 100, 50: 1}), 1), weight_limit({1: 100, 50: 60})
    (2.0, 50)
    """
    limit = max(counts, default=math.inf)
    for _ in range(200):
        total = sum(count * min(weight, limit) for weight, count in counts.items())
        lower = max(min(counts, default=math.inf), MOST_OF_ONE * total)
        if lower >= limit:
            break
        limit = lower
    return limit


@dataclass
class Stratum:
    """A stratum has the audits that were about equally likely to get a label.

    Args:
        labelled: For each audit with a label, whether it is a hit, and its weight.
        waiting: The weight of the audits without one.
        expected: The part of that weight which the model expects to be hits.
    """

    labelled: list[tuple[bool, float]] = field(default_factory=list)
    waiting: float = 0
    expected: float = 0

    @property
    def speaks_for_the_rest(self) -> bool:
        """Return False if it has no labels but hits, since people may label only mistakes."""
        return not all(hit for hit, _ in self.labelled)


def stratified_share(strata: Collection[Stratum]) -> Share | None:
    """Estimate a share from audits of which only some have a label, or None if none has.

    In each stratum the labelled audits are weighted up to stand for the others. Where they cannot,
    the others count as the model expects, and the interval covers whatever they may be.

    Args:
        strata: The audits, in groups within which getting a label did not depend on being a hit.

    >>> reported = Stratum([(True, 1.0)] * 5 + [(False, 1.0)] * 5)
    >>> others = Stratum([(False, 1.0)] * 30, waiting=60)
    >>> stratified_share([reported, others]).value
    0.05
    """
    sample, unknown, expected = [], 0.0, 0.0
    for stratum in strata:
        scale = 1.0
        if stratum.speaks_for_the_rest:
            scale += stratum.waiting / sum(weight for _, weight in stratum.labelled)
        else:
            unknown, expected = unknown + stratum.waiting, expected + stratum.expected
        sample += [(hit, weight * scale) for hit, weight in stratum.labelled]
    if (found := share(sample)) is None:
        return None
    if not unknown:
        return found
    known = sum(weight for _, weight in sample)
    ends = found.value * known + expected, found.low * known, found.high * known + unknown
    value, low, high = (end / (known + unknown) for end in ends)
    return Share(value, low, high, found.audits)


@dataclass(frozen=True)
class Log:
    """A log describes past decisions. Each of its arrays has one entry for each decision.

    Args:
        risk: The risk at the decision.
        toxic: Whether the comment was toxic. It counts only where `seen` is true.
        seen: Whether the comment's label came back.
        chance: The probability that the label would come back.
    """

    risk: Array
    toxic: Array
    seen: Array
    chance: Array


@dataclass(frozen=True)
class Mean:
    """An off-policy estimate with its 95% interval.

    Args:
        value: The estimate, per comment.
        low, high: The ends of the interval.
        unsupported: The share of comments whose label was too unlikely to come back. They count at
            their lowest in `low`, and at their highest in `high`.
    """

    value: float
    low: float
    high: float
    unsupported: float


def off_policy(log: Log, if_ok: Array, if_toxic: Array) -> Mean:
    """Estimate the mean, over the logged comments, of a quantity that depends on their labels.

    The estimate is doubly robust: it starts from the risk, and corrects it by the label, weighted
    by the inverse of its chance. Where that chance is too small to rely on, the interval covers
    both labels.

    Args:
        log: The logged decisions.
        if_ok, if_toxic: The quantity for each comment if it is OK, and if it is toxic.

    One label in four comes back. The model's risk is 0.5, but only 10% are toxic.

    >>> rng, n = np.random.default_rng(0), 10_000
    >>> log = Log(np.full(n, 0.5), rng.random(n) < 0.1, rng.random(n) < 0.25, np.full(n, 0.25))
    >>> toxic_share = off_policy(log, if_ok=np.zeros(n), if_toxic=np.ones(n))
    >>> 0.05 < toxic_share.low < 0.1 < toxic_share.high < 0.15
    True
    """
    stake = if_toxic - if_ok
    chance = np.maximum(log.chance, 1e-12)
    # Each comment's variance comes from its chance alone. The sample variance would be too small
    # whenever the sample lacks the rare, heavy weights.
    variance = stake**2 * (1 - chance) / chance / 4
    order = np.argsort(chance, kind="stable")
    # If the k lowest chances are left unsupported, they add bounded[k] to the interval's width,
    # and the other comments have the standard deviation spread[k].
    bounded = np.concatenate([[0], np.abs(stake[order]).cumsum()])
    spread = np.sqrt(np.concatenate([variance[order][::-1].cumsum()[::-1], [0]]))
    # Split where the interval is narrowest, and only between different chances.
    cuts = np.flatnonzero(np.concatenate([[True], np.diff(chance[order]) > 0, [True]]))
    cut = cuts[(bounded[cuts] + 2 * Z * spread[cuts]).argmin()]
    supported = np.ones(len(stake), bool)
    supported[order[:cut]] = False

    guess = log.risk + np.where(log.seen & supported, (log.toxic - log.risk) / chance, 0)
    value = if_ok + stake * guess
    least, most = np.minimum(if_ok, if_toxic), np.maximum(if_ok, if_toxic)
    low = np.where(supported, value, least).sum() - Z * spread[cut]
    high = np.where(supported, value, most).sum() + Z * spread[cut]
    limits = least.sum(), most.sum()
    mean, low, high = (np.clip([value.sum(), low, high], *limits) / len(stake)).tolist()
    return Mean(mean, low, high, float((~supported & (stake != 0)).mean()))
