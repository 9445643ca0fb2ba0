"""Simulate a real site: no rewards, and few, late and sometimes wrong labels."""

import itertools
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from tactful.bandit import worth
from tactful.bandit.controls import Controls
from tactful.bandit.rewards import Action
from tactful_replay.runs import REWARDS, Player

STEP_S = 3600  # the time that one step counts as, in the queue's order


class Labelling(Player, Protocol):
    """A kind of player that also has a review queue, and takes labels."""

    def doubts(self) -> list[tuple[float, bool]]:
        """Return the `risk` and `explored` of each decision in the last batch."""

    def queue(self, count: int) -> list[int]:
        """Return the first comments of the review queue, by their positions in the run."""

    def label(self, labels: Mapping[int, bool], reviewed: bool = True) -> int:
        """Take labels by position in the run, and return the version that learned them.

        They are moderators' verdicts if `reviewed`, and the site's own labels otherwise.
        """


@dataclass(frozen=True)
class Scarcity:
    labelled: float  # the share of the comments that get a label
    delay: int  # the steps by which a label is late
    noise: float  # the share of the labels that are wrong
    pick: Literal["queue", "random"]


class Moderated:
    """A player that ignores rewards. After each step, moderators label some waiting comments."""

    def __init__(self, player: Labelling, truth: Sequence[bool], how: Scarcity, seed: int) -> None:
        self._player, self._scarcity = player, how
        self.community = player.community
        rng = np.random.default_rng([seed, 2])
        # The mistakes are drawn beforehand, so that both ways of picking meet the same ones.
        self._verdicts = np.array(truth) ^ (rng.random(len(truth)) < how.noise)
        self._draws = rng.random(len(truth))
        self._waiting: dict[int, float] = {}  # the priority, by position in the run
        self._delayed: deque[list[int]] = deque([] for _ in range(how.delay))
        self._clock = self._decided = self._picked = self._version = 0

    def decide(self, texts: Sequence[str]) -> list[Action]:
        actions = self._player.decide(texts)
        for n, (risk, explored) in enumerate(self._player.doubts(), self._decided):
            self._waiting[n] = worth.priority(risk, explored, REWARDS.threshold, at=self._clock)
        self._clock += STEP_S
        self._decided += len(texts)
        return actions

    def learn(self, rewards: Sequence[float]) -> int:
        due = round(self._scarcity.labelled * self._decided) - self._picked
        self._delayed.append(self._pick(due))
        if arrived := self._delayed.popleft():
            self._version = self._player.label({n: bool(self._verdicts[n]) for n in arrived})
        return self._version

    def _pick(self, count: int) -> list[int]:
        """Take `count` waiting comments for the moderators, at random or in the queue's order."""
        if self._scarcity.pick == "random":
            rng = np.random.default_rng(int(self._draws[self._decided - 1] * 2**53))
            order = iter(rng.permutation(list(self._waiting)).tolist())
        else:
            audits = [n for n in self._waiting if self._draws[n] < Controls.audit_share]
            by_worth = sorted(self._waiting, key=lambda n: -self._waiting[n])
            order = worth.interleave(by_worth, audits, self._picked)
        picked = list(itertools.islice(order, count))
        for n in picked:
            del self._waiting[n]
        self._picked += len(picked)
        return picked
