"""The part of a community's snapshot that holds its house rules."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from tactful.bandit import gists
from tactful.bandit.house import factor
from tactful.bandit.house.cases import Cases
from tactful.bandit.house.factor import Factor
from tactful.bandit.policy import Array, Tensors

LEAST_REMOVED = 3  # Fewer removals show no pattern.
SPARE = 32  # A factor holds at most this many removed comments that the cases have dropped.
_CASES, _FACTOR, _TRACES, _COUNTS = "house.cases.", "house.factor.", "house.traces", "house.counts"


@dataclass(frozen=True)
class Lesson:
    """What one batch brings to the house factor.

    Args:
        added, retracted: Its cases, and those that it takes back.
        traces: Those of its removed comments.
        background: The weight of the built-in comments that those bring.
    """

    added: Cases
    retracted: Cases
    traces: list[Array]
    background: float


@dataclass(frozen=True)
class House:
    """What a community's labels have taught about its house rules. It never changes.

    Args:
        cases: The comments that it has kept.
        traces: A row for each removed one among them.
        removed, ok: The weight of all that it has seen of each kind, also what it has not kept.
        factor: What the cases show, or None while there are too few.
    """

    cases: Cases = field(default_factory=Cases)
    traces: Array = field(default_factory=lambda: np.zeros(0, np.float16))
    removed: float = 0
    ok: float = 0
    factor: Factor | None = None

    def update(
        self, lesson: Lesson, abuse_of: Callable[[Array], Array], ordinary: Callable[[], Array]
    ) -> "House":
        """Return the state after a batch.

        Args:
            lesson: What it brings.
            abuse_of: Returns the other factor's present risks of some traces.
            ordinary: Returns the gists of the built-in comments.
        """
        added, retracted = lesson.added, lesson.retracted
        if not len(added) and not len(retracted):
            return self
        more_removed = int(added.is_removed.sum() - retracted.is_removed.sum())
        removed = max(0, self.removed + more_removed)
        ok = max(0, self.ok + lesson.background + len(added) - len(retracted) - more_removed)
        by_gist = {gists.within(each).tobytes(): each for each in [*self.traces, *lesson.traces]}

        def traces_of(cases: Cases) -> Array:
            found = [by_gist[gist.tobytes()] for gist in cases.gists[cases.is_removed]]
            return np.array(found, np.float16)

        cases = (self.cases.without(retracted) + added).without_copies()
        fitted, risks = None, np.zeros(len(cases))
        if cases.is_removed.sum() >= LEAST_REMOVED:
            # What the other factor has forgotten since, this one must explain.
            abuse, is_removed = cases.abuse.copy(), cases.is_removed
            abuse[is_removed] = np.minimum(abuse[is_removed], abuse_of(traces_of(cases)))
            cases = replace(cases, abuse=abuse)
            fitted, risks = factor.fit(cases, ordinary, ok / max(1, removed))
        kept = cases.trimmed(risks)
        if cases.is_removed.sum() > kept.is_removed.sum() + SPARE:
            fitted, _ = factor.fit(kept, ordinary, ok / max(1, removed))
        return House(kept, traces_of(kept), removed, ok, fitted)

    def for_acting(self) -> "House":
        return House(factor=self.factor)

    def tensors(self) -> Tensors:
        if not len(self.cases):
            return {}
        parts = {
            _CASES: self.cases.tensors(),
            _FACTOR: self.factor.tensors() if self.factor else {},
        }
        named = {start + name: a for start, part in parts.items() for name, a in part.items()}
        counts = np.array([self.removed, self.ok], np.float64)
        return named | {_TRACES: self.traces, _COUNTS: counts}

    @classmethod
    def restore(cls, tensors: Tensors) -> "House":
        if _COUNTS not in tensors:
            return cls()
        cases, fitted = (
            {name.removeprefix(start): a for name, a in tensors.items() if name.startswith(start)}
            for start in (_CASES, _FACTOR)
        )
        removed, ok = tensors[_COUNTS].tolist()
        restored = Factor.restore(fitted) if fitted else None
        return cls(Cases(**cases), tensors[_TRACES], removed, ok, restored)
