"""95% intervals over seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from tactful_replay import results
from tactful_replay.runs import Run


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float
    seeds: int


def regrets(runs: Sequence[Run]) -> dict[int, float]:
    return {run.seed: results.estimate([run], results.regret).mean for run in runs}


def difference(runs: Sequence[Run], others: Sequence[Run]) -> Interval | None:
    """The regret of `runs` less that of `others`, by a paired t interval on the seeds of both."""
    ours, theirs = regrets(runs), regrets(others)
    gaps = np.array([ours[seed] - theirs[seed] for seed in ours if seed in theirs])
    if not (n := len(gaps)):
        return None
    mean = float(gaps.mean())
    reach = float(stats.t.ppf(0.975, n - 1) * results.stderr(gaps)) if n > 1 else math.inf
    return Interval(mean, mean - reach, mean + reach, n)


def share(events: Sequence[bool]) -> Interval:
    """Wilson's interval."""
    low, high = stats.binomtest(sum(events), len(events)).proportion_ci(method="wilson")
    return Interval(sum(events) / len(events), float(low), float(high), len(events))
