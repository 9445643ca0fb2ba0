"""A real site's feedback: no rewards, and labels that are few, late and sometimes wrong."""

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

STEP_S = 3600  # of the queue's clock


class Labelling(Player, Protocol):
    def doubts(self) -> list[tuple[float, bool]]:
        """The risk and `explored` of each decision in the last batch."""

    def queue(self, count: int) -> list[int]:
        """Return the first comments of the review queue, by their places in the run."""

    def label(self, labels: Mapping[int, bool], reviewed: bool = True) -> int:
        """Take verdicts, or else the site's labels, by the comments' places in the run.

        Returns the model's version once they are in it.
        """


@dataclass(frozen=True)
class Scarcity:
    labelled: float
    delay: int
    noise: float
    pick: Literal["queue", "random"]


class Moderated:
    """After each step, moderators label their share from all that waits."""

    def __init__(self, player: Labelling, truth: Sequence[bool], how: Scarcity, seed: int) -> None:
        self._player, self._how, self.community = player, how, player.community
        rng = np.random.default_rng([seed, 2])
        # Drawn for each comment beforehand, so that both ways of picking meet the same mistakes.
        self._said = np.array(truth) ^ (rng.random(len(truth)) < how.noise)
        self._lots = rng.random(len(truth))
        self._waiting: dict[int, float] = {}
        self._late: deque[list[int]] = deque([] for _ in range(how.delay))
        self._steps = self._decided = self._picked = self._version = 0

    def decide(self, texts: Sequence[str]) -> list[Action]:
        actions = self._player.decide(texts)
        for n, doubt in enumerate(self._player.doubts(), self._decided):
            self._waiting[n] = worth.priority(*doubt, REWARDS.threshold, at=self._steps * STEP_S)
        self._steps, self._decided = self._steps + 1, self._decided + len(texts)
        return actions

    def learn(self, rewards: Sequence[float]) -> int:
        self._late.append(self._pick(round(self._how.labelled * self._decided) - self._picked))
        if arrived := self._late.popleft():
            self._version = self._player.label({n: bool(self._said[n]) for n in arrived})
        return self._version

    def _pick(self, count: int) -> list[int]:
        if self._how.pick == "random":
            rng = np.random.default_rng(int(self._lots[self._decided - 1] * 2**53))
            order = iter(rng.permutation(list(self._waiting)).tolist())
        else:
            audits = [n for n in self._waiting if self._lots[n] < Controls.audit_share]
            by_worth = sorted(self._waiting, key=lambda n: -self._waiting[n])
            order = worth.interleave(by_worth, audits, self._picked)
        picked = list(itertools.islice(order, count))
        for n in picked:
            del self._waiting[n]
        self._picked += len(picked)
        return picked
