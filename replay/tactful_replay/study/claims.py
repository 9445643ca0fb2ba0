"""Test the paper's four claims on the runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tactful.policies import PAPER
from tactful_replay import results
from tactful_replay.runs import Run
from tactful_replay.study.intervals import Interval, difference, share

Runs = Mapping[str, Mapping[str, Sequence[Run]]]  # by task and policy

STUCK = 0.95  # the share of one action at which a run counts as stuck
_THOMPSON = [name for name in PAPER if name != "greedy"]


@dataclass(frozen=True)
class ClaimResult:
    task: str
    what: str
    interval: Interval
    verdict: str  # on the claim: held, reversed or not shown


def _lower(task: str, what: str, gap: Interval | None) -> Iterator[ClaimResult]:
    """Yield the finding on a claim that the difference is negative, if it was measured."""
    if gap and gap.high < 0:
        yield ClaimResult(task, what, gap, "held")
    elif gap:
        yield ClaimResult(task, what, gap, "reversed" if gap.low > 0 else "not shown")


def is_stuck(run: Run) -> bool:
    """Return whether the run took one action on nearly every comment of its second half."""
    rate = results.estimate([run], results.published, slice(len(run.steps) // 2, None)).mean
    return max(rate, 1 - rate) >= STUCK


def findings(main: Runs, scratch: Runs) -> dict[str, list[ClaimResult]]:
    """Return each claim's findings. `scratch` has the runs of the untrained transformer."""
    beats: list[ClaimResult] = []
    sticks: list[ClaimResult] = []
    best: list[ClaimResult] = []
    pretraining: list[ClaimResult] = []
    for task, runs in main.items():
        greedy, last = runs.get("greedy", []), runs.get("last-la", [])
        for name in _THOMPSON:
            beats += _lower(task, f"{name} less greedy", difference(runs.get(name, []), greedy))
        if greedy:
            stuck = share([is_stuck(run) for run in greedy])
            outcome = "held" if stuck.mean else "not shown"
            sticks.append(ClaimResult(task, "share of greedy runs", stuck, outcome))
        if others := [name for name in PAPER if name != "last-la" and name in runs]:
            rival = min(others, key=lambda name: results.estimate(runs[name], results.regret).mean)
            best += _lower(task, f"last-la less {rival}", difference(last, runs[rival]))
        gap = difference(greedy, scratch.get(task, {}).get("greedy", []))
        pretraining += _lower(task, "greedy, pretrained less scratch", gap)
    return {
        "Thompson sampling beats greedy": beats,
        "Greedy sticks to one action in some runs": sticks,
        "Last LA is best": best,
        "Pretraining is needed": pretraining,
    }
