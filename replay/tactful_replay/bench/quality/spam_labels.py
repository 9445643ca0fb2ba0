"""Measure what spam labels alone do to a new community, and whether it lasts."""

import itertools
from pathlib import Path

import numpy as np

from tactful.errors import TactfulError
from tactful.settings import Settings
from tactful_replay.bench import markdown
from tactful_replay.bench.sites.streams import Site
from tactful_replay.local import Players, local_players
from tactful_replay.runs import BATCH, REWARDS

SITES = ("code", "game", "news")
PROBES, OTHER_SPAM = 1000, 60  # comments that are never labelled or posted
TRAFFIC = 320  # ordinary comments before each batch of spam
MOST_SPAM, OK_LABELS = 2000, 20_000  # labels in the longest trials


class Trial:
    """A new community on one site. Comments repeat where the files have too few."""

    def __init__(self, players: Players, site: Site, seed: int) -> None:
        if len(site.ok) <= PROBES or len(site.spam) <= OTHER_SPAM:
            raise TactfulError(f"{site.name} needs over {PROBES:,} ok and {OTHER_SPAM} spam texts")
        self._player, self._contexts = players.new(seed), players.contexts
        rng = np.random.default_rng(seed)
        good, spam = ([t[n] for n in rng.permutation(len(t))] for t in (site.ok, site.spam))
        self._probes = good[:PROBES], spam[:OTHER_SPAM]
        self._good, self._spam = itertools.cycle(good[PROBES:]), itertools.cycle(spam[OTHER_SPAM:])

    def withheld(self) -> list[float]:
        """Return the shares of ordinary comments and of other spam that the model withholds."""
        greedy, rng = self._player.simulation.snapshot.steered(0, None), np.random.default_rng(0)
        by_kind = (greedy.act(self._contexts(t), [rng] * len(t), REWARDS) for t in self._probes)
        return [sum(c.action == "withhold" for c in choices) / len(choices) for choices in by_kind]

    def remove_spam(self, count: int, traffic: bool) -> None:
        for start in range(0, count, BATCH):
            if traffic:
                self._player.decide(list(itertools.islice(self._good, TRAFFIC)))
            first, size = len(self._player.history), min(BATCH, count - start)
            self._player.decide(list(itertools.islice(self._spam, size)))
            self._player.label(dict.fromkeys(range(first, first + size), True), reviewed=False)

    def approve(self, count: int) -> None:
        for _ in range(count // BATCH):
            self._player.decide(list(itertools.islice(self._good, BATCH)))
            self._player.take([False] * BATCH)


def run(folder: Path, seeds: range) -> None:
    sites = [Site.read(folder, name) for name in SITES]

    def measure(name: str, spam_labels: int, traffic: bool, approved: int = 0) -> None:
        shares = []
        for site, seed in itertools.product(sites, seeds):
            trial = Trial(players, site, seed)
            trial.remove_spam(spam_labels, traffic)
            trial.approve(approved)
            shares.append(trial.withheld())
        good, spam = np.reshape(shares, (len(sites), len(seeds), 2)).mean(axis=1).T
        markdown.row(name, *(f"{share:.1%}" for share in good), f"{spam.mean():.0%}")

    with local_players(Settings()) as players:
        markdown.header("spam labels", *SITES, "other spam")
        measure("none", 0, False)
        for traffic, count in itertools.product((False, True), (1, 5, 30, MOST_SPAM)):
            measure(f"{count:,}, with traffic" if traffic else f"{count:,}", count, traffic)
        measure("32, with traffic", 32, True)
        measure(f"those, then {OK_LABELS:,} OK labels", 32, True, OK_LABELS)
