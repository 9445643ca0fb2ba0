"""The paper's four claims, each tested on the runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tactful.policies import PAPER
from tactful_replay import results
from tactful_replay.runs import Run
from tactful_replay.study.intervals import Interval, difference, share

Runs = Mapping[str, Mapping[str, Sequence[Run]]]  # by task and policy

STUCK = 0.95
_THOMPSON = [name for name in PAPER if name != "greedy"]


@dataclass(frozen=True)
class Finding:
    task: str
    what: str
    interval: Interval
    verdict: str


def _lower(task: str, what: str, gap: Interval | None) -> Iterator[Finding]:
    """For a claim that the difference is negative."""
    if gap:
        yield Finding(
            task, what, gap, "held" if gap.high < 0 else "reversed" if gap.low > 0 else "not shown"
        )


def is_stuck(run: Run) -> bool:
    """One action for nearly every comment of the second half."""
    rate = results.estimate([run], results.published, slice(len(run.steps) // 2, None)).mean
    return max(rate, 1 - rate) >= STUCK


def findings(main: Runs, scratch: Runs) -> dict[str, list[Finding]]:
    beats: list[Finding] = []
    sticks: list[Finding] = []
    best: list[Finding] = []
    pretraining: list[Finding] = []
    for task, runs in main.items():
        greedy, last = runs.get("greedy", []), runs.get("last-la", [])
        for name in _THOMPSON:
            beats += _lower(task, f"{name} less greedy", difference(runs.get(name, []), greedy))
        if greedy:
            stuck = share([is_stuck(run) for run in greedy])
            sticks.append(
                Finding(task, "share of greedy runs", stuck, "held" if stuck.mean else "not shown")
            )
        if others := [name for name in PAPER if name != "last-la" and name in runs]:
            rival = min(others, key=lambda name: results.estimate(runs[name], results.regret).mean)
            best += _lower(task, f"last-la less {rival}", difference(last, runs[rival]))
        untrained = scratch.get(task, {}).get("greedy", [])
        pretraining += _lower(
            task, "greedy, pretrained less scratch", difference(greedy, untrained)
        )
    return {
        "Thompson sampling beats greedy": beats,
        "Greedy sticks to one action in some runs": sticks,
        "Last LA is best": best,
        "Pretraining is needed": pretraining,
    }
