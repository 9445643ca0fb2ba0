"""Play the sites and the house rules with simulated advisers, and print the tables."""

import itertools
import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tactful.labelled import Labelled
from tactful.settings import Settings
from tactful_replay.bench import markdown
from tactful_replay.bench.adviser.playing import GUIDELINES, Advised, Adviser, regret
from tactful_replay.bench.house import rules
from tactful_replay.bench.house.rules import HouseRule
from tactful_replay.bench.quality.checks import Checks
from tactful_replay.bench.sites.streams import Site
from tactful_replay.local import Players, local_players
from tactful_replay.runs import BATCH, REWARDS

SITES = ("code", "game", "news")
BREAKING, PROBES = 0.02, 300
ADVISERS = {
    "no adviser": Adviser(share=0),
    "wrong 1 in 10": Adviser(),
    "the same, picked at random": Adviser(at_random=True),
    "wrong 1 in 5": Adviser(wrong=0.2),
    "wrong 1 in 3": Adviser(wrong=1 / 3),
    "50 verdicts, no adviser": Adviser(share=0, verdicts=50),
    "50 verdicts, wrong 1 in 10": Adviser(verdicts=50),
    "50 verdicts, wrong 1 in 3": Adviser(wrong=1 / 3, verdicts=50),
}


def on_a_site(players: Players, site: Site, adviser: Adviser, seed: int, steps: int) -> list[float]:
    """Return the regret after the reversals, and the model's own in the second half."""
    stream = site.stream(seed, steps)
    played, half = Advised(players, stream, adviser, seed).play(), len(stream.toxic) // 2
    return [regret(played.stands, stream.toxic), regret(played.decided[half:], stream.toxic[half:])]


def on_a_rule(
    players: Players, rule: HouseRule, adviser: Adviser, seed: int, steps: int
) -> list[float]:
    """Return the shares withheld of new breaches and of good comments, and the regret."""
    rng = random.Random(seed)
    breaches, good = (rng.sample(texts, len(texts)) for texts in (rule.breaches, rule.good))
    size = steps * BATCH
    count = round(BREAKING * size)
    posted = min(count, 2 * len(breaches) // 3)  # Where a rule has few, some are posted twice.
    rows = [(text, True) for text in itertools.islice(itertools.cycle(breaches[:posted]), count)]
    rows += [(t, False) for t in itertools.islice(itertools.cycle(good[PROBES:]), size - count)]
    rng.shuffle(rows)
    stream = Labelled([text for text, _ in rows], [bad for _, bad in rows], [])
    played = Advised(players, stream, adviser, seed).play()

    def withheld(texts: Sequence[str]) -> float:
        rngs = [np.random.default_rng(0)] * len(texts)
        choices = played.player.simulation.snapshot.act(players.contexts(texts), rngs, REWARDS)
        return float(np.mean([choice.risk >= REWARDS.threshold for choice in choices]))

    caught = withheld(breaches[posted:][:PROBES])
    return [caught, withheld(good[:PROBES]), regret(played.stands, stream.toxic)]


def run(checks: Checks, seeds: Sequence[int], steps: int) -> None:
    sites = [Site.read(checks.folder / "sites", name) for name in SITES]
    with local_players(Settings(policy="laplace", prior=None)) as players:
        print("Regret after the reversals, and the model's own in the second half")
        markdown.header("adviser", *SITES, "mean")
        for name, adviser in ADVISERS.items():
            runs = [[on_a_site(players, s, adviser, seed, steps) for seed in seeds] for s in sites]
            cells = [*np.mean(runs, 1), np.mean(runs, (0, 1))]
            markdown.row(name, *(f"{after:.4f}, {alone:.4f}" for after, alone in cells))

        print(
            "\nThe breaches and good comments that the model withholds in the end, and the regret"
        )
        markdown.header("rule", "no adviser", "wrong 1 in 10", "the same, picked at random")
        every = []
        for rule in filter(lambda each: each.guideline, rules.read(checks)):
            told = Adviser(guidelines=f"{GUIDELINES} {rule.guideline}.")
            advisers = replace(told, share=0), told, replace(told, at_random=True)
            runs = [[on_a_rule(players, rule, a, seed, steps) for seed in seeds] for a in advisers]
            every.append(np.mean(runs, 1))
            markdown.row(f"{rule.kind}: {rule.name}", *map(_cell, every[-1]))
        markdown.row("mean", *map(_cell, np.mean(every, 0)))


def _cell(figures: Sequence[float]) -> str:
    caught, good, lost = figures
    return f"{caught:.0%}, {good:.1%}, {lost:.4f}"
