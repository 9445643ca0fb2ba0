"""The order of the review queue: what a label is worth, and the audits that go between."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

DAY_S = 24 * 3600
REPORT, REVIEW = 1e5, 1e6  # each outranks any worth and any age
MAX_REPORTS = 20  # that raise a comment
AUDIT_EVERY = 5  # places


def priority(risk: float, uncertainty: float, explored: bool, at: float) -> float:
    """The log of a label's worth, which halves with each day. So the order never changes.

    A label removes about risk (1 - risk) uncertainty^2 nats of doubt about the weights. One on an
    explored comment counts double: the public has already been put to its risk.
    """
    worth = risk * (1 - risk) * uncertainty**2 * (1 + explored)
    return math.log2(max(worth, 1e-9)) + at / DAY_S


def audit_order(at: float) -> float:
    """Rising: the newest day first, and each day from its start."""
    day, seconds = divmod(at, DAY_S)
    return seconds / DAY_S - day


def interleave(by_worth: Iterable[T], audits: Iterable[T], start: int = 0) -> Iterator[T]:
    """Audits take every fifth place, counted from `start`, and any that is left. None repeats."""
    seen: set[T] = set()
    sources = [(each for each in own if each not in seen) for own in (by_worth, audits)]
    for place in itertools.count(start + 1):
        in_turn = sources if place % AUDIT_EVERY else sources[::-1]
        if (found := next(itertools.chain(*in_turn), None)) is None:
            return
        seen.add(found)
        yield found
