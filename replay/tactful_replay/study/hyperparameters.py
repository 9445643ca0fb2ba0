"""The search for hyperparameters uses one task and seeds of its own, as in appendix D.2."""

import itertools
import statistics
from collections.abc import Sequence
from typing import Any

from tactful_replay.study import intervals
from tactful_replay.study.arms import Arm
from tactful_replay.study.records import RunLog

FIRST_SEED = 1_000_000

Grid = dict[str, Sequence[float]]


def _grids(plain: Grid, laplace: Grid, epinet: Grid) -> dict[str, Grid]:
    return {
        "greedy": plain,
        "dropout": plain,
        "diag-la": laplace,
        "last-la": laplace,
        "epinet": {**plain, **epinet},
    }


_VARIANCES = (1e-4, 5e-4, 1e-3, 5e-3, 1e-2)
_PAPER = _grids(
    {"regularisation": (0.1, 0.5, 1.0)},
    {"prior_variance": _VARIANCES, "noise_variance": _VARIANCES},
    {},
)
# Standardised features at our learning rate need far more regularisation than the paper's.
_DEFAULT = _grids(
    {"regularisation": (1e3, 3e3, 1e4)},
    {"prior_variance": (1e-6, 3e-6, 1e-5, 3e-5), "noise_variance": (3e-3, 1e-2, 3e-2, 1e-1)},
    {"prior_scale": (0.03, 0.1)},
)


def candidates(arm: Arm) -> list[dict[str, Any]]:
    """Return the points of the policy's grid, without the settings that the user gave."""
    grid = (_PAPER if arm.base.preset == "paper" else _DEFAULT).get(arm.policy, {})
    free = {name: values for name, values in grid.items() if getattr(arm.base, name) is None}
    points = itertools.product(*free.values())
    return [dict(zip(free, point, strict=True)) for point in points] if free else []


def choose(arm: Arm, records: RunLog) -> dict[str, Any]:
    """Return the point with the least regret.

    For a Laplace policy, return the largest variances that are not significantly worse than it.
    """
    tried = [(point, records.runs(arm.changed(**point))) for point in candidates(arm)]
    chosen, best = min(tried, key=lambda each: statistics.mean(intervals.regrets(each[1]).values()))
    if not arm.policy.endswith("-la") or len(best) < 2:
        return chosen
    close = [p for p, runs in tried if (gap := intervals.difference(runs, best)) and gap.low <= 0]
    return max(close, key=lambda p: (p.get("prior_variance", 0), p.get("noise_variance", 0)))
