"""Compute 95% confidence intervals over seeds."""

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
    """Return each run's regret per comment, by seed."""
    return {run.seed: results.estimate([run], results.regret).mean for run in runs}


def difference(runs: Sequence[Run], others: Sequence[Run]) -> Interval | None:
    """Return the regret of `runs` less that of `others`, as a t interval paired by seed."""
    first, second = regrets(runs), regrets(others)
    gaps = np.array([first[seed] - second[seed] for seed in first if seed in second])
    if not (n := len(gaps)):
        return None
    mean = float(gaps.mean())
    margin = float(stats.t.ppf(0.975, n - 1) * results.stderr(gaps)) if n > 1 else math.inf
    return Interval(mean, mean - margin, mean + margin, n)


def share(events: Sequence[bool]) -> Interval:
    """Return the share of the events that are true, with Wilson's interval."""
    low, high = stats.binomtest(sum(events), len(events)).proportion_ci(method="wilson")
    return Interval(sum(events) / len(events), float(low), float(high), len(events))
