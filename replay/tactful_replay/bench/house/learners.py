"""What learns a house rule from removals: Tactful, and two peers that see only words."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from tactful.bandit.policy import Array
from tactful_replay.bench import peers
from tactful_replay.bench.sites.classifier import Classifier, Options
from tactful_replay.local import Players
from tactful_replay.runs import REWARDS


class Learner(Protocol):
    def post(self, good: Sequence[str], removed: Sequence[str]) -> None:
        """Decide on some comments, and learn that moderators have removed the last of them."""

    def risks(self, texts: Sequence[str]) -> Array:
        """Return the risks of some comments that are not posted."""


class Tactful:
    def __init__(self, players: Players, seed: int = 0) -> None:
        self.player, self._contexts = players.new(seed), players.contexts

    def post(self, good: Sequence[str], removed: Sequence[str]) -> None:
        self.player.decide([*good, *removed])
        posted = len(self.player.history)
        labels = dict.fromkeys(range(posted - len(removed), posted), True)
        self.player.label(labels, reviewed=False)

    def withholds(self, texts: Sequence[str]) -> Array:
        return self.risks(texts) >= REWARDS.threshold

    def risks(self, texts: Sequence[str]) -> Array:
        rngs = [np.random.default_rng(0)] * len(texts)
        choices = self.player.simulation.snapshot.act(self._contexts(texts), rngs, REWARDS)
        return np.array([choice.risk for choice in choices])


class VowpalWabbit:
    """Online logistic regression, which takes a comment with no label for a good one."""

    def __init__(self) -> None:
        self._classifier = Classifier(Options(learning_rate=0.5, silence=0.2))
        self._posted = 0

    def post(self, good: Sequence[str], removed: Sequence[str]) -> None:
        self._posted += len(self._classifier.decide([*good, *removed]))
        self._classifier.label(
            dict.fromkeys(range(self._posted - len(removed), self._posted), True)
        )

    def risks(self, texts: Sequence[str]) -> Array:
        return np.array([self._classifier.risk(peers.features(text)) for text in texts])


class WordRegression:
    """Logistic regression on tf-idf words, fitted on all comments so far with balanced classes."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._removed: list[bool] = []

    def post(self, good: Sequence[str], removed: Sequence[str]) -> None:
        self._texts += [*good, *removed]
        self._removed += [False] * len(good) + [True] * len(removed)

    def risks(self, texts: Sequence[str]) -> Array:
        words = peers.library("sklearn.feature_extraction.text").TfidfVectorizer(binary=True)
        model = peers.library("sklearn.linear_model").LogisticRegression(class_weight="balanced")
        model.fit(words.fit_transform(self._texts), self._removed)
        return np.asarray(model.predict_proba(words.transform(texts))[:, 1])
