"""Measure calibration after 1,000 labels, and regret after a change of rules."""

import itertools
from pathlib import Path

import numpy as np

from tactful.bandit.policy import Array
from tactful.errors import TactfulError
from tactful.labelled import Labelled
from tactful.settings import Settings
from tactful_replay import results, runs, tasks
from tactful_replay.bench import markdown
from tactful_replay.local import Players, local_players
from tactful_replay.runs import BATCH

LABELS, PROBES = 1000, 2000


def calibration_error(players: Players, data: Labelled, seed: int, rewards_only: bool) -> float:
    """Return the error in ten bins of equal width, on the comments that follow the labels."""
    player, labels = players.new(seed), 0
    stream = iter(runs.stream(len(data.texts), seed, len(data.texts), 40))
    while labels < LABELS and (rows := next(stream, None)):
        actions = player.decide([data.texts[row] for row in rows])
        shown = [not rewards_only or action == "publish" for action in actions]
        player.take([data.toxic[row] if s else None for row, s in zip(rows, shown, strict=True)])
        labels += sum(shown)
    probes = list(itertools.chain(*stream))[:PROBES]
    if len(probes) < PROBES:
        raise TactfulError(f"each task needs {PROBES:,} comments after its {LABELS:,}th label")
    player.decide([data.texts[row] for row in probes])
    risks = np.array([choice.risk for choice in player.choices])
    errors = risks - [data.toxic[row] for row in probes]
    return float(np.abs(np.bincount(np.minimum(risks * 10, 9).astype(int), errors)).sum() / PROBES)


def switch(players: Players, old: Labelled, new: Labelled, seed: int) -> list[list[float]]:
    """Return the regret by step on the new task, after 100 steps of the old one and afresh."""
    taught, fresh = players.new(seed), players.new(seed)
    runs.play(taught, old, runs.stream(len(old.texts), seed, 100, BATCH))
    stream = runs.stream(len(new.texts), seed, 60, BATCH)
    return [[s.regret / s.comments for s in runs.play(p, new, stream)] for p in (taught, fresh)]


def _estimate(by_seed: Array) -> results.Estimate:
    return results.Estimate(by_seed.mean(), float(results.stderr(by_seed)))


def run(folder: Path, seeds: range) -> None:
    data = {name: tasks.load(name, folder) for name in tasks.TASKS}
    with local_players(Settings()) as players:
        markdown.header("labels on", *data)
        for name, rewards_only in [("any comment", False), ("published ones only", True)]:
            errors = [
                [calibration_error(players, task, seed, rewards_only) for seed in seeds]
                for task in data.values()
            ]
            markdown.row(name, *map(_estimate, np.array(errors)))
        curves = np.array([switch(players, data["offensive"], data["imdb"], s) for s in seeds])
    markdown.header("steps on imdb", "after offensive", "fresh", "difference")
    for first, last in [(1, 10), (41, 50), (1, 50)]:
        taught, fresh = curves[:, :, first - 1 : last].mean(2).T
        markdown.row(f"{first} to {last}", *map(_estimate, (taught, fresh, taught - fresh)))
