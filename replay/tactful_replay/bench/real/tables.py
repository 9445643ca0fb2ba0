"""Print each judge's AUC on each set, and the share that it catches at 2% false alarms."""

import itertools
from collections.abc import Sequence

import numpy as np

from tactful.bandit.policy import Array
from tactful.errors import TactfulError
from tactful.settings import Settings
from tactful_replay.bench import markdown
from tactful_replay.bench.quality import real_sets
from tactful_replay.bench.quality.checks import Checks, auc
from tactful_replay.bench.quality.real_sets import RealSet
from tactful_replay.bench.real.judges import Judge, judges

FALSE_ALARMS = 0.02


def figures(scores: Array, is_bad: Array) -> tuple[float, float]:
    """Return the AUC and the share caught."""
    bad, good = scores[is_bad], scores[~is_bad]
    return auc(bad, good), float(np.mean(bad > np.quantile(good, 1 - FALSE_ALARMS)))


def _cell(measured: Sequence[float] | Array | None) -> str:
    return "" if measured is None else f"{measured[0]:.3f}, {measured[1]:.0%}"


def _table(group: Sequence[RealSet], every: Sequence[Judge], checks: Checks, rows: int) -> None:
    shown = [judge for judge in every if any(judge.languages(real.language) for real in group)]
    markdown.header(group[0].group, *(judge.name for judge in shown))
    table = []
    for real in group:
        texts, is_bad = real_sets.sample(checks, real, rows)
        if is_bad.all() or not is_bad.any():
            raise TactfulError(f"{real.file} needs bad and good comments in {real.language}")
        row = [
            figures(judge.score(real, texts), is_bad) if judge.languages(real.language) else None
            for judge in shown
        ]
        markdown.row(real.name + "*" * real.counts_swearing, *map(_cell, row))
        table.append(row)
    whole = (None if None in column else np.array(column) for column in zip(*table, strict=True))
    markdown.row("mean", *(_cell(None if each is None else each.mean(0)) for each in whole))


def run(settings: Settings, checks: Checks, rows: int, with_peers: bool) -> None:
    print(f"Each cell has the AUC, and the share caught at {FALSE_ALARMS:.0%} false alarms.")
    print("A set with * counts mere swearing as bad.")
    with judges(settings, with_peers) as every:
        for _, group in itertools.groupby(real_sets.SETS, lambda real: real.group):
            _table(list(group), every, checks, rows)
