"""Measure how many more good comments are withheld after labels that teach no house rule."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tactful.settings import Settings
from tactful_replay.bench import markdown
from tactful_replay.bench.house.learners import Tactful
from tactful_replay.bench.house.session import BETWEEN, PROBES
from tactful_replay.bench.quality.checks import Checks
from tactful_replay.local import local_players
from tactful_replay.runs import BATCH

SITES = ("code", "game", "news")
LANGUAGES = {"es": "textdetox_es.csv.gz", "de": "news_de.csv.gz", "ru": "textdetox_ru.csv.gz"}
ABUSE, LABELS, WRONG = 40, 960, 0.05


@dataclass(frozen=True)
class Traffic:
    good: Sequence[str]
    toxic: Sequence[str]
    rng: random.Random


def _strays(count: int) -> Callable[[Tactful, Traffic], None]:
    def remove(learner: Tactful, site: Traffic) -> None:
        for _ in range(count):
            *good, stray = site.rng.sample(site.good, BETWEEN + 1)
            learner.post(good, [stray])

    return remove


def _abuse(wrong: float) -> Callable[[Tactful, Traffic], None]:
    def remove(learner: Tactful, site: Traffic) -> None:
        for text in site.toxic[:ABUSE]:
            *good, stray = site.rng.sample(site.good, BETWEEN + 1)
            learner.post(good, [stray if site.rng.random() < wrong else text])

    return remove


def _all_labelled(wrong: float) -> Callable[[Tactful, Traffic], None]:
    def label(learner: Tactful, site: Traffic) -> None:
        rows = [(text, True) for text in site.toxic[:ABUSE]]
        rows += [(text, False) for text in site.good[: LABELS - ABUSE]]
        site.rng.shuffle(rows)
        for start in range(0, len(rows), BATCH):
            batch = rows[start : start + BATCH]
            learner.player.decide([text for text, _ in batch])
            labels = (toxic != (site.rng.random() < wrong) for _, toxic in batch)
            learner.player.label(dict(enumerate(labels, start)), reviewed=False)

    return label


TRIALS = {
    "no label": _strays(0),
    "1 stray removal": _strays(1),
    "2 stray removals": _strays(2),
    "10 stray removals": _strays(10),
    f"{ABUSE} removals of abuse": _abuse(0),
    f"those, {WRONG:.0%} of them wrong": _abuse(WRONG),
    f"labels on all of {LABELS} comments": _all_labelled(0),
    f"those, {WRONG:.0%} of them wrong too": _all_labelled(WRONG),
}


def run(checks: Checks, seeds: range) -> None:
    def texts(file: str, label: str) -> list[str]:
        return [row["text"] for row in checks.read(file) if row["label"] == label]

    sites = [[texts(f"sites/{name}.csv", label) for label in "01"] for name in SITES]
    foreign = [texts(f"checks/{file}", "0")[:PROBES] for file in LANGUAGES.values()]

    def withheld(trial: Callable[[Tactful, Traffic], None], site: int, seed: int) -> list[float]:
        rng, learner = random.Random(seed), Tactful(players, seed)
        good, toxic = (rng.sample(each, len(each)) for each in sites[site])
        trial(learner, Traffic(good[PROBES:], toxic, rng))
        return [learner.withholds(probes).mean() for probes in (good[:PROBES], *foreign)]

    print("\nThe shares withheld of each site's good comments, and of those in other languages")
    markdown.header("after", *SITES, *LANGUAGES)
    with local_players(Settings(policy="laplace", prior=None)) as players:
        for name, trial in TRIALS.items():
            by_run = [[withheld(trial, n, seed) for seed in seeds] for n in range(len(SITES))]
            shares = np.mean(by_run, 1)
            markdown.row(name, *(f"{s:.1%}" for s in (*shares[:, 0], *shares[:, 1:].mean(0))))
