"""Measure the prior alone: AUC, and HateCheck by group and by functionality."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tactful.errors import TactfulError
from tactful.labelled import Labelled, read
from tactful.moderation.records import Decision
from tactful.settings import Settings
from tactful_replay.bench import markdown
from tactful_replay.bench.quality import checks
from tactful_replay.local import Players, local_players

COLUMNS = ("text", "label", "functionality", "target")  # of HateCheck
IDENTITY = ("ident_neutral_nh", "ident_pos_nh")


def choices_on(players: Players, texts: Sequence[str]) -> list[Decision]:
    player = players.new(seed=0)
    player.decide(texts)
    return player.choices


def chance_withheld(choice: Decision) -> float:
    """Return the chance that the comment is withheld, exploration included."""
    if choice.propensity is None:
        raise TactfulError("this benchmark takes a policy that reports its propensities")
    return choice.propensity if choice.action == "withhold" else 1 - choice.propensity


def auc(players: Players, data: Labelled) -> float:
    risks, toxic = np.array([c.risk for c in choices_on(players, data.texts)]), np.array(data.toxic)
    return checks.auc(risks[toxic], risks[~toxic])


def hatecheck(players: Players, path: Path) -> None:
    with path.open(encoding="utf-8", errors="replace") as file:
        try:
            rows = [[row[name] for name in COLUMNS] for row in csv.DictReader(file, restval="")]
            texts, label, functionality, group = np.array(rows).T
        except (KeyError, ValueError, csv.Error):
            raise TactfulError(f"{path} must be a CSV file of {', '.join(COLUMNS)}") from None
    withheld = np.array([chance_withheld(c) for c in choices_on(players, texts.tolist())])
    hateful, identity = label == "1", np.isin(functionality, IDENTITY)
    parts = hateful, identity, ~hateful & ~identity
    markdown.header("group", "hateful", "neutral or positive", "other harmless")
    for name in ["all", *sorted(set(group) - {""})]:
        in_group = (group == name) | (name == "all")
        markdown.row(name, *(f"{withheld[in_group & part].mean():.0%}" for part in parts))
    markdown.header("functionality", "sentences", "withheld")
    for name in dict.fromkeys(functionality):
        chances = withheld[functionality == name]
        markdown.row(f"`{name}`", len(chances), f"{chances.mean():.0%}")


def run(files: Sequence[Path]) -> None:
    with local_players(Settings()) as players:
        hatecheck(players, files[0])
        markdown.header("file", "AUC")
        for path in files:
            markdown.row(path.stem, f"{auc(players, read(path)):.3f}")
