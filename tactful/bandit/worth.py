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


def priority(risk: float, explored: bool, threshold: float, at: float) -> float:
    """The log of a label's worth, which halves with each day. So the order never changes.

    A label teaches most at even odds, and changes most decisions near the threshold: its worth is
    a wide bell around their middle. It is double for a comment that was published to learn from.
    """
    distance = _logit(risk) - _logit(threshold) / 2
    return -(distance**2) / 5 + explored + at / DAY_S


def _logit(p: float) -> float:
    return math.log(max(p, 1e-6) / max(1 - p, 1e-6))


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
