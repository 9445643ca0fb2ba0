"""Vowpal Wabbit as a site would use it: online logistic regression on labels."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tactful.bandit import worth
from tactful.bandit.rewards import Action
from tactful_replay.bench import peers
from tactful_replay.bench.sites.streams import SPAM, TOXIC
from tactful_replay.runs import REWARDS

_BASE = math.log((TOXIC + SPAM) / (1 - TOXIC - SPAM))  # It is told the share of bad comments.


@dataclass(frozen=True)
class Options:
    learning_rate: float
    silence: float  # the weight with which a published comment with no label counts as OK


GRID = [Options(*each) for each in itertools.product((0.1, 0.5, 2, 8), (0, 0.2, 1))]


class Classifier:
    community = None

    def __init__(self, options: Options) -> None:
        self._silence = options.silence
        self._vw = peers.library("vowpalwabbit").Workspace(
            "--quiet -b 20 --loss_function logistic --link logistic "
            f"--learning_rate {options.learning_rate}"
        )
        self._features: list[str] = []
        self._waiting: dict[int, float] = {}
        self._published: list[int] = []

    def decide(self, texts: Sequence[str]) -> list[Action]:
        for n in self._published:
            if self._silence and n in self._waiting:
                self._learn(n, False, self._silence)
        actions: dict[int, Action] = {}
        for n, text in enumerate(texts, len(self._features)):
            self._features.append(peers.features(text))
            risk = self.risk(self._features[n])
            self._waiting[n] = worth.priority(risk, False, REWARDS.threshold, at=0)
            actions[n] = REWARDS.best_guess(risk)
        self._published = [n for n, action in actions.items() if action == "publish"]
        return list(actions.values())

    def risk(self, features: str) -> float:
        return float(self._vw.predict(f"1 1 {_BASE} {features}"))  # The label is not read.

    def queue(self, count: int) -> list[int]:
        return sorted(self._waiting, key=lambda n: -self._waiting[n])[:count]

    def label(self, labels: Mapping[int, bool], reviewed: bool = True) -> int:
        for n, toxic in labels.items():
            self._learn(n, toxic, 1)
            del self._waiting[n]
        return 0

    def _learn(self, n: int, toxic: bool, weight: float) -> None:
        self._vw.learn(f"{1 if toxic else -1} {weight} {_BASE} {self._features[n]}")
