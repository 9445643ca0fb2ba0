"""Keep a bounded sample of a community's removed comments, and of its others."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np

from tactful.bandit import gists
from tactful.bandit.policy import Array, Tensors

REMOVED, APPROVED, PRESUMED_OK, BUILT_IN = range(4)

MOST_REMOVED = 192
NEWEST_OK = 768
LOOK_ALIKES = 192  # older OK comments, which are kept because they look most like removed ones
# Above this cosine similarity two comments are copies. Many copies are no more a pattern than few.
COPY, MOST_COPIES = 0.9, 2


@dataclass(frozen=True)
class Cases:
    """Comments in the order in which they were learned.

    Args:
        gists: A row for each.
        kinds: Whether each was removed, or why it counts as OK.
        abuse: The risk that the other factor would give each if it were new.
    """

    gists: Array = field(default_factory=lambda: np.zeros((0, gists.SIZE), np.float16))
    kinds: Array = field(default_factory=lambda: np.zeros(0, np.int8))
    abuse: Array = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def of(
        cls, rows: Array | Sequence[Array], kinds: Array | int, abuse: Array | float = 0
    ) -> Self:
        """Return the cases of some gists. A single kind or risk holds for all."""
        rows = np.reshape(np.asarray(rows, np.float16), (-1, gists.SIZE))
        return cls(rows, np.full(len(rows), kinds, np.int8), np.full(len(rows), abuse, np.float64))

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, which: Array) -> "Cases":
        return Cases(self.gists[which], self.kinds[which], self.abuse[which])

    def __add__(self, later: "Cases") -> "Cases":
        ours, theirs = self.tensors(), later.tensors()
        return Cases(**{name: np.concatenate([ours[name], theirs[name]]) for name in ours})

    @property
    def is_removed(self) -> Array:
        return np.asarray(self.kinds == REMOVED)

    @property
    def is_recent(self) -> Array:
        """Whether each is among the newest OK comments, which are a sample of the traffic."""
        is_ok = ~self.is_removed
        return np.asarray(is_ok & (np.cumsum(is_ok[::-1])[::-1] <= NEWEST_OK))

    def without(self, retracted: "Cases") -> "Cases":
        """Return these cases, less the newest one that equals each retracted one."""
        if not len(retracted):
            return self
        wanted = Counter(zip(map(gists.identity, retracted.gists), retracted.kinds, strict=True))
        kept = np.ones(len(self), bool)
        for place in reversed(range(len(self))):
            case = gists.identity(self.gists[place]), self.kinds[place]
            if wanted[case]:
                wanted[case] -= 1
                kept[place] = False
        return self[kept]

    def without_copies(self) -> "Cases":
        """Return these cases, less the removed ones that have enough newer copies."""
        places = np.flatnonzero(self.is_removed)
        topics = gists.topics(self.gists[places])
        newer_copies = np.triu(topics @ topics.T > COPY, 1).sum(1)
        return self[np.delete(np.arange(len(self)), places[newer_copies >= MOST_COPIES])]

    def trimmed(self, risks: Array) -> "Cases":
        """Return the cases that fit, given the house factor's held-out risk of each.

        A rule that works gets no more removals. So the removed comments that go first are not the
        oldest, but those of the older half that are least like any others.
        """
        kept = self.is_recent
        older_ok = np.flatnonzero(~self.is_removed & ~kept)
        distinct = {gists.identity(self.gists[place]): place for place in older_ok}
        older_ok = np.sort(np.fromiter(distinct.values(), int))
        kept[older_ok[_highest(risks[older_ok], LOOK_ALIKES)]] = True
        removed = np.flatnonzero(self.is_removed)
        half = MOST_REMOVED // 2
        kept[removed[-half:]] = True
        older = removed[:-half]
        kept[older[_highest(risks[older] * (1 - self.abuse[older]), half)]] = True
        return self[kept]

    def tensors(self) -> Tensors:
        return {each.name: getattr(self, each.name) for each in fields(self)}


def _highest(values: Array, count: int) -> Array:
    """Return the places of the highest values. Of equal ones, the later are taken."""
    return np.argsort(values, kind="stable")[-count:]
