"""A habit says which comments a site's people label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tactful.bandit.rewards import Action
from tactful.labelled import Labelled
from tactful_replay import runs
from tactful_replay.runs import BATCH, Run

WRONG_VERDICTS = 0.05


@dataclass(frozen=True)
class SiteHabit:
    """Each field is a share that gets a label."""

    removed: float = 0  # of the bad comments that were published
    appealed: float = 0  # of the good ones that were withheld
    confirmed: float = 0  # of those that were decided rightly
    reviewed: float = 0  # of all, as verdicts in the queue's order


HABITS = {
    "none": SiteHabit(),
    "removals": SiteHabit(removed=0.6),
    "appeals": SiteHabit(appealed=0.2),
    "both": SiteHabit(removed=0.6, appealed=0.2),
    "queue": SiteHabit(reviewed=0.1),
    "all": SiteHabit(removed=1, appealed=1, confirmed=1),
}


class Moderator(Protocol):
    """A moderator is Tactful or a peer, fresh for one run."""

    @property
    def community(self) -> str | None: ...

    def decide(self, texts: Sequence[str]) -> list[Action]: ...

    def queue(self, count: int) -> list[int]:
        """Return the first comments of the review queue, by their places in the run."""

    def label(self, labels: Mapping[int, bool], reviewed: bool = True) -> int:
        """Take verdicts, or else the site's labels. Return the version that has them."""


def play(moderator: Moderator, stream: Labelled, habit: SiteHabit, seed: int) -> Run:
    batches = [range(start, start + BATCH) for start in range(0, len(stream.texts), BATCH)]
    steps = runs.play(_Site(moderator, stream.toxic, habit, seed), stream, batches)
    return Run(seed, moderator.community, steps)


class _Site:
    """A site sends no rewards. After each step it sends the labels of its habit."""

    def __init__(
        self, moderator: Moderator, bad: Sequence[bool], habit: SiteHabit, seed: int
    ) -> None:
        self._moderator, self._bad, self._habit = moderator, bad, habit
        self.community = moderator.community
        # Each comment has one random draw, so that every moderator meets the same luck.
        self._draws = np.random.default_rng([seed, 4]).random(len(bad)).tolist()
        self._last: dict[int, Action] = {}
        self._posted = self._reviewed = self._version = 0

    def decide(self, texts: Sequence[str]) -> list[Action]:
        actions = self._moderator.decide(texts)
        self._last = dict(enumerate(actions, self._posted))
        self._posted += len(texts)
        return actions

    def learn(self, rewards: Sequence[float]) -> int:
        if due := round(self._habit.reviewed * self._posted) - self._reviewed:
            picked = self._moderator.queue(due)
            self._reviewed += len(picked)
            verdicts = {n: self._bad[n] ^ (self._draws[n] < WRONG_VERDICTS) for n in picked}
            self._version = self._moderator.label(verdicts)
        if labels := {n: self._bad[n] for n in self._last if self._draws[n] < self._chance(n)}:
            self._version = self._moderator.label(labels, reviewed=False)
        return self._version

    def _chance(self, n: int) -> float:
        """Return the chance that a comment of the last step gets a label."""
        if self._last[n] == ("withhold" if self._bad[n] else "publish"):
            return self._habit.confirmed
        return self._habit.removed if self._bad[n] else self._habit.appealed
