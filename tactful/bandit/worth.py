"""Order the review queue by what a label is worth, and put audits in between."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

DAY_S = 24 * 3600
# A report, being held for review and being urgent add these to a priority. Each outranks any worth
# and any age.
REPORT, REVIEW, URGENT = 1e5, 1e6, 1e7
DOUBTED = 30  # The adviser's doubt adds this, which outranks any worth and a few weeks of age.
MAX_REPORTS = 20  # Further reports do not raise a comment's priority.
AUDIT_EVERY = 5  # One place in this many goes to an audit.


def priority(risk: float, explored: bool, threshold: float, at: float) -> float:
    """Return a comment's priority in the queue, which is the base-2 log of its label's worth.

    A label teaches most at even odds, and changes most decisions near the threshold. So its worth
    is a wide bell curve around the middle of the two. The worth halves with each day of age, for
    all comments alike, so their order never changes.

    Args:
        risk: The comment's risk at the decision.
        explored: Whether the action went against the best guess. That doubles the worth.
        threshold: The community's threshold of risk.
        at: The time of the decision, in seconds since the epoch.

    >>> [round(priority(risk, False, threshold=0.5, at=0), 2) for risk in (0.01, 0.4, 0.9)]
    [-4.22, -0.03, -0.97]
    >>> priority(0.5, explored=True, threshold=0.5, at=2 * DAY_S)
    3.0
    """
    distance = _logit(risk) - _logit(threshold) / 2
    bonus = 1 if explored else 0
    return -(distance**2) / 5 + bonus + at / DAY_S


def _logit(p: float) -> float:
    return math.log(max(p, 1e-6) / max(1 - p, 1e-6))


def audit_order(at: float) -> float:
    """Return a sort key that puts the newest day's audits first, and each day's oldest first.

    Args:
        at: The time of the decision, in seconds since the epoch.

    >>> sorted([10, 20, DAY_S + 10, DAY_S + 20], key=audit_order)
    [86410, 86420, 10, 20]
    """
    day, seconds = divmod(at, DAY_S)
    return seconds / DAY_S - day


def interleave(by_worth: Iterable[T], audits: Iterable[T], start: int = 0) -> Iterator[T]:
    """Yield the queue with an audit in every fifth place, and no item twice.

    When either source runs out, the other fills the remaining places.

    Args:
        by_worth: The waiting comments, highest priority first.
        audits: The comments that were drawn for audit, in their order.
        start: The number of places that have been served already.

    >>> "".join(interleave("abcdef", audits="XaYZ"))
    'abcdXefYZ'
    """
    seen: set[T] = set()
    ranked = (item for item in by_worth if item not in seen)
    audited = (item for item in audits if item not in seen)
    for place in itertools.count(start + 1):
        in_turn = (audited, ranked) if place % AUDIT_EVERY == 0 else (ranked, audited)
        if (item := next(itertools.chain(*in_turn), None)) is None:
            return
        seen.add(item)
        yield item
