"""Calibration after 1,000 labels, and regret after a change of rules. Seeds 0 to 19.

.venv/bin/python benchmarks/learning.py DIR
"""

import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from tactful import policies
from tactful.bandit.policy import Policy
from tactful.labelled import Labelled
from tactful.settings import Settings
from tactful_replay import runs, tasks
from tactful_replay.local import Contexts, LocalPlayer

SEEDS = range(20)


def calibration_error(player: LocalPlayer, data: Labelled, seed: int, rewards_only: bool) -> float:
    """In ten bins of equal width, on the 2,000 comments that follow the 1,000th label."""
    stream, labels = iter(runs.stream(len(data.texts), seed, len(data.texts), 40)), 0
    while labels < 1000:
        rows = next(stream)
        actions = player.decide([data.texts[row] for row in rows])
        shown = [not rewards_only or action == "publish" for action in actions]
        player.take([data.toxic[row] if s else None for row, s in zip(rows, shown, strict=True)])
        labels += sum(shown)
    rows = [row for _ in range(50) for row in next(stream)]
    player.decide([data.texts[row] for row in rows])
    risks = np.array([choice.risk for choice in player.choices])
    errors = risks - [data.toxic[row] for row in rows]
    return np.abs(np.bincount(np.minimum(risks * 10, 9).astype(int), errors)).sum() / len(rows)


def switch(policy: Policy, contexts: Contexts, old: Labelled, new: Labelled, seed: int) -> list:
    """Regret by step on the new task: after 100 steps of the old one, and from a fresh start."""
    taught, fresh = (LocalPlayer(policy, contexts, seed) for _ in range(2))
    runs.play(taught, old, runs.stream(len(old.texts), seed, 100, 32))
    stream = runs.stream(len(new.texts), seed, 60, 32)
    return [[s.regret / s.comments for s in runs.play(p, new, stream)] for p in (taught, fresh)]


def shown(values: list[float]) -> str:
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1) / len(values) ** 0.5:.3f} |"


def main(folder: Path) -> None:
    policy = policies.load(Settings())
    data = {name: tasks.load(name, folder) for name in tasks.TASKS}
    with closing(Contexts(policy, Settings().cache_dir)) as contexts:
        print("| labels on |", *(f"{name} |" for name in data), "\n" + "|---" * 5 + "|")
        for name, rewards_only in [("any comment", False), ("published ones only", True)]:
            errors = [
                [
                    calibration_error(LocalPlayer(policy, contexts, s), d, s, rewards_only)
                    for s in SEEDS
                ]
                for d in data.values()
            ]
            print(f"| {name} |", *map(shown, errors))
        curves = np.array(
            [switch(policy, contexts, data["offensive"], data["imdb"], s) for s in SEEDS]
        )
    print("\n| steps on imdb | after offensive | fresh | difference |\n" + "|---" * 4 + "|")
    for first, last in [(1, 10), (41, 50), (1, 50)]:
        taught, fresh = curves[:, :, first - 1 : last].mean(2).T
        print(f"| {first} to {last} |", *map(shown, (taught, fresh, taught - fresh)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
