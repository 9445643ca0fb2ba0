"""Keep a run's precedents in memory."""

import functools
import itertools
from collections import defaultdict
from dataclasses import replace

from tactful.bandit.controls import Override
from tactful.bandit.scores import Scores
from tactful.moderation import likeness, precedent
from tactful.moderation.precedent import PER_KEY, Candidate, Precedent
from tactful_replay.runs import REWARDS

likeness_of = functools.lru_cache(maxsize=50_000)(likeness.of)


class LocalPrecedents:
    """Comments are known by their positions in the run. They have no authors."""

    def __init__(self) -> None:
        self._labelled: dict[str, Precedent] = {}
        self._filed: defaultdict[int, list[str]] = defaultdict(list)
        self._decided_by: dict[int, str] = {}
        self._ranks = itertools.count()

    def file(self, position: int, text: str, toxic: bool, risk: float) -> None:
        """Record a labelled comment as a precedent."""
        alike = likeness_of(text)
        if alike is None:
            return
        id, rank = str(position), next(self._ranks)
        self._labelled[id] = Precedent(id, toxic, alike, risk, rank)
        for key in precedent.keys_to_file(alike, toxic):
            self._filed[key] = [id, *self._filed[key]][:PER_KEY]
        if not toxic and (overruled := self._decided_by.get(position)):
            self._labelled[overruled] = replace(self._labelled[overruled], overruled_at=rank)

    def apply(
        self, position: int, text: str, risk: float, scores: Scores | None
    ) -> Override | None:
        """Return what a precedent does to a comment, or None if none applies."""
        if not self._filed or not (alike := likeness_of(text)):
            return None
        candidate = Candidate(alike, None, risk, REWARDS.threshold, scores)
        found = precedent.find(self._index, candidate)
        if found is None:
            return None
        self._decided_by[position] = found.decision_id
        return precedent.override(found, candidate)

    def _index(self, key: int) -> list[Precedent]:
        return [self._labelled[id] for id in self._filed.get(key, ())]
