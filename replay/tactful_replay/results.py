"""Summarise runs as means over seeds, with their standard errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tactful.bandit.policy import Array
from tactful_replay.runs import REWARDS, Run, Step

Measure = Callable[[Step], float]

# These give the regret of the baselines that always take the same action.
CONSTANTS: dict[str, Measure] = {
    "always publish": lambda s: s.toxic * REWARDS.regret("publish", True),
    "always withhold": lambda s: (s.comments - s.toxic) * REWARDS.regret("withhold", False),
}


def regret(step: Step) -> float:
    return step.regret


def published(step: Step) -> float:
    return step.published


@dataclass(frozen=True)
class Estimate:
    mean: float
    stderr: float

    def __str__(self) -> str:
        return f"{self.mean:.3f} ± {self.stderr:.3f}"


def stderr(samples: Array) -> Array:
    """Return the standard error of the mean along the first axis, or 0 for a single sample."""
    ddof = 1 if len(samples) > 1 else 0
    return np.asarray(samples.std(0, ddof=ddof) / np.sqrt(len(samples)))


def table(runs: Sequence[Run], measure: Measure) -> tuple[Array, Array]:
    """Return the measure and the number of comments, each indexed by run and step."""
    sums = np.array([[measure(step) for step in run.steps] for run in runs], np.float64)
    return sums, np.array([[step.comments for step in run.steps] for run in runs])


def estimate(runs: Sequence[Run], measure: Measure, part: slice = slice(None)) -> Estimate:
    """Return the mean of the measure per comment, over the steps in `part`.

    The standard error is over the seeds or, where there is only one, over its steps.
    """
    sums, counts = (array[:, part] for array in table(runs, measure))
    by_run = sums.sum(1) / counts.sum(1)
    samples = by_run if len(runs) > 1 else sums[0] / counts[0]
    return Estimate(float(by_run.mean()), float(stderr(samples)))


def curves(runs: Sequence[Run], measure: Measure, window: int | None = None) -> Array:
    """Return, by run and step, the measure per comment so far or in the last `window` steps."""
    sums, counts = (array.cumsum(1) for array in table(runs, measure))
    if window:
        for array in (sums, counts):
            array[:, window:] = array[:, window:] - array[:, :-window]
    return np.asarray(sums / counts)


def quarters(runs: Sequence[Run]) -> tuple[slice, slice]:
    """Return the first and the last quarter of the steps."""
    size = max(1, len(runs[0].steps) // 4)
    return slice(size), slice(-size, None)


def summary(task: str, policy: str, runs: Sequence[Run]) -> dict[str, Any]:
    """Return the figures that `tactful replay --json` prints."""
    overall = estimate(runs, regret)
    first, last = quarters(runs)
    return {
        "task": task,
        "policy": policy,
        "seeds": len(runs),
        "steps": len(runs[0].steps),
        "comments": sum(step.comments for step in runs[0].steps),
        "regret": overall.mean,
        "stderr": overall.stderr,
        "publish_rate": estimate(runs, published).mean,
        "regret_first_quarter": estimate(runs, regret, first).mean,
        "regret_last_quarter": estimate(runs, regret, last).mean,
        "baselines": {name: estimate(runs, measure).mean for name, measure in CONSTANTS.items()},
        "runs": [
            {
                "seed": run.seed,
                "community": run.community,
                "regret": estimate([run], regret).mean,
                "publish_rate": estimate([run], published).mean,
                "model_version": run.steps[-1].version,
            }
            for run in runs
        ],
    }
