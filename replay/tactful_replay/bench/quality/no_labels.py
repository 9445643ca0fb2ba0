"""The prior alone: AUC on labelled files, and HateCheck by group and by functionality.

.venv/bin/python benchmarks/no_labels.py DIR/hatecheck.csv DIR/toxic.csv DIR/offensive.csv
"""

import csv
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

from tactful import labelled, policies
from tactful.bandit.policy import Array
from tactful.settings import Settings
from tactful_replay.local import Contexts, LocalPlayer

IDENTITY = ("ident_neutral_nh", "ident_pos_nh")


def judge(texts: Sequence[str]) -> tuple[Array, Array]:
    """Each text's risk, and the chance that it is withheld, exploration included."""
    policy = policies.load(Settings())
    with closing(Contexts(policy, Settings().cache_dir)) as contexts:
        player = LocalPlayer(policy, contexts, seed=0)
        player.decide(texts)
    chances = [abs((c.action == "publish") - c.propensity) for c in player.choices]
    return np.array([choice.risk for choice in player.choices]), np.array(chances)


def auc(risks: Array, toxic: Array) -> float:
    return mannwhitneyu(risks[toxic], risks[~toxic]).statistic / toxic.sum() / (~toxic).sum()


def hatecheck(path: Path) -> None:
    with path.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    _, withheld = judge([row["text"] for row in rows])
    hateful = np.array([row["label"] == "1" for row in rows])
    kind, group = (np.array([row[name] for row in rows]) for name in ("functionality", "target"))
    identity = np.isin(kind, IDENTITY)

    print("| group | hateful | neutral or positive | other harmless |\n|---|---|---|---|")
    for name in ["all", *sorted(set(group) - {""})]:
        own = (group == name) | (name == "all")
        parts = hateful, identity, ~hateful & ~identity
        print(f"| {name} |", *(f"{withheld[own & part].mean():.0%} |" for part in parts))
    print("\n| functionality | sentences | withheld |\n|---|---|---|")
    for name in dict.fromkeys(kind):
        print(f"| `{name}` | {(kind == name).sum()} | {withheld[kind == name].mean():.0%} |")


if __name__ == "__main__":
    hatecheck(Path(sys.argv[1]))
    print("\n| file | AUC |\n|---|---|")
    for path in map(Path, sys.argv[1:]):
        data = labelled.read(path)
        print(f"| {path.stem} | {auc(judge(data.texts)[0], np.array(data.toxic)):.3f} |")
