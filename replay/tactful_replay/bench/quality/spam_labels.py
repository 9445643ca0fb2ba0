"""What spam labels alone do to a new community, and whether the rule that they teach is kept.

.venv/bin/python benchmarks/spam_labels.py SITES_DIR [FIRST_SEED]
"""

import itertools
import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from tactful import policies
from tactful.bandit.policy import Policy
from tactful.settings import Settings
from tactful_replay.bench.sites.streams import Site
from tactful_replay.local import Contexts, LocalPlayer
from tactful_replay.runs import REWARDS

SITES, SEEDS, BATCH = ("code", "game", "news"), 5, 32
PROBES, OTHER_SPAM = 1000, 60  # comments that are never labelled or posted
TRAFFIC, ORDINARY_LABELS = 320, 20_000


class Trial:
    """A new community on one site. Comments repeat where the files have too few."""

    def __init__(self, policy: Policy, contexts: Contexts, site: Site, seed: int) -> None:
        self._player, self._contexts = LocalPlayer(policy, contexts, seed), contexts
        rng = np.random.default_rng(seed)
        good, spam = ([own[n] for n in rng.permutation(len(own))] for own in (site.ok, site.spam))
        self._probes = good[:PROBES], spam[:OTHER_SPAM]
        self._good, self._spam = itertools.cycle(good[PROBES:]), itertools.cycle(spam[OTHER_SPAM:])

    def withheld(self) -> np.ndarray:
        """Return the shares of ordinary comments and of other spam that the model withholds."""
        greedy, rng = self._player.snapshot.steered(0, None), np.random.default_rng(0)
        choices = (greedy.act(self._contexts(t), [rng] * len(t), REWARDS) for t in self._probes)
        return np.array([np.mean([c.action == "withhold" for c in own]) for own in choices])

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


def main(folder: str, first: str = "0") -> None:
    settings, seeds = Settings(), range(int(first), int(first) + SEEDS)
    policy, sites = policies.load(settings), [Site.read(Path(folder), n) for n in SITES]
    with closing(Contexts(policy, settings.cache_dir)) as contexts:

        def shares(count: int, traffic: bool, approved: int = 0) -> np.ndarray:
            """By site, as the mean of the seeds."""
            found = []
            for site, seed in itertools.product(sites, seeds):
                trial = Trial(policy, contexts, site, seed)
                trial.remove_spam(count, traffic)
                trial.approve(approved)
                found.append(trial.withheld())
            return np.reshape(found, (len(sites), len(seeds), 2)).mean(axis=1)

        def show(name: str, found: np.ndarray) -> None:
            cells = [*(f"{good:.1%}" for good in found[:, 0]), f"{found[:, 1].mean():.0%}"]
            print(f"| {name} |", " | ".join(cells), "|", flush=True)

        print("| spam labels |", " | ".join(SITES), "| other spam |\n" + "|---" * 5 + "|")
        show("none", shares(0, False))
        for traffic, count in itertools.product((False, True), (1, 5, 30, 2000)):
            show(f"{count:,}{', with traffic' * traffic}", shares(count, traffic))
        show("32, with traffic", shares(32, True))
        show(f"those, then {ORDINARY_LABELS:,} OK labels", shares(32, True, ORDINARY_LABELS))


if __name__ == "__main__":
    main(*sys.argv[1:])
