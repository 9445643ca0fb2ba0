"""This module keeps a run's precedents in memory."""

import functools
import itertools
from collections import defaultdict

from tactful.bandit.rewards import Action
from tactful.moderation import likeness, precedent
from tactful.moderation.precedent import PER_KEY, Precedent
from tactful_replay.runs import REWARDS

_likeness = functools.lru_cache(maxsize=50_000)(likeness.of)


class LocalPrecedents:
    def __init__(self) -> None:
        self._filed: defaultdict[int, list[Precedent]] = defaultdict(list)
        self._ranks = itertools.count()

    def file(self, text: str, toxic: bool, risk: float) -> None:
        """Record a labelled comment as a precedent."""
        if alike := _likeness(text):
            new = Precedent("", toxic, alike, risk, next(self._ranks))
            for key in precedent.keys_to_file(alike, toxic):
                self._filed[key] = [new, *self._filed[key]][:PER_KEY]

    def action_on(self, text: str, risk: float) -> Action | None:
        """Return the action that a precedent sets for this comment, or None if none applies."""
        if not self._filed or not (alike := _likeness(text)):
            return None
        match = precedent.find(lambda key: self._filed.get(key, ()), alike, risk, REWARDS.threshold)
        return match.action if match else None
