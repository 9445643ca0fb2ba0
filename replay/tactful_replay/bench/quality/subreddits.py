"""Measure how well a few labels teach real moderators' rules, of all kinds."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from tactful.errors import TactfulError
from tactful.settings import Settings
from tactful_replay.bench import markdown
from tactful_replay.bench.quality.checks import Checks, Rows, column, texts
from tactful_replay.local import Players, local_players
from tactful_replay.runs import BATCH, REWARDS

LEAST_TESTED = 20


def accuracy(players: Players, rows: Rows, labels: int, seed: int) -> tuple[float, float]:
    """Return the accuracy on the other rows, at even odds and at the default threshold."""
    shuffled = [rows[i] for i in np.random.default_rng(seed).permutation(len(rows))]
    taught, tested = shuffled[:labels], shuffled[labels:]
    player = players.new(seed)
    for start in range(0, labels, BATCH):
        batch = taught[start : start + BATCH]
        player.decide(texts(batch))
        player.take([row["label"] == "1" for row in batch])
    player.decide(texts(tested))
    risks, removed = np.array([c.risk for c in player.choices]), column(tested, "label") == "1"
    even, default = (np.mean((risks >= limit) == removed) for limit in (0.5, REWARDS.threshold))
    return float(even), float(default)


def run(file: Path, labels: int, seeds: range) -> None:
    by_community = defaultdict(list)
    for row in Checks(file.parent).read(file.name, "community"):
        by_community[row["community"]].append(row)
    if not (
        large := [rows for rows in by_community.values() if len(rows) >= labels + LEAST_TESTED]
    ):
        raise TactfulError(f"no community in {file} has {labels + LEAST_TESTED} comments")
    with local_players(Settings()) as players:
        found = [np.mean([accuracy(players, r, labels, seed) for seed in seeds], 0) for r in large]
    print(f"{len(large)} communities, {labels} labels each")
    markdown.header("accuracy", "lower quartile", "median", "upper quartile")
    quartiles = np.quantile(found, [0.25, 0.5, 0.75], axis=0).T
    for name, row in zip(("at even odds", "at the default threshold"), quartiles, strict=True):
        markdown.row(name, *(f"{each:.1%}" for each in row))
