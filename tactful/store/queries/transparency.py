"""Count what was done each day, for the transparency report.

The counts name no comment and no person, so they outlast erasure and retention.
"""

import math
import time
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

import sqlalchemy as sa

from tactful.bandit.worth import DAY_S
from tactful.store.db.rows import SLOT
from tactful.store.db.tables import daily_counts as table

Measure = Literal[
    "withheld",  # automatically
    "removed",  # by a person, after it was published
    "restored",  # by a person, after it was withheld
    "undone",  # one of those two was taken back
    "reports",
    "appeals",
    "granted",
    "refused",
    "reversals",
    "handled",
]
Wait = Literal["urgent", "held", "reported", "appealed"]

STEP = 1.1  # A handling time is kept as the nearest power of this, so to within 5%.
_ADD = sa.text(
    "INSERT INTO daily_counts (community, day, slot, measure, ground, category, step, count) "
    "VALUES (:community, :day, :slot, :measure, :ground, :category, :step, :count) "
    "ON CONFLICT (community, day, slot, measure, ground, category, step) "
    "DO UPDATE SET count = daily_counts.count + excluded.count"
)


class Event(NamedTuple):
    community: str
    measure: Measure
    ground: str = ""
    category: str = ""
    step: int = 0

    @classmethod
    def handled(cls, community: str, wait: Wait, seconds: float) -> "Event":
        return cls(community, "handled", wait, step=round(math.log(max(1, seconds), STEP)))

    @property
    def seconds(self) -> float:
        return STEP**self.step


def count(connection: sa.Connection, events: Iterable[Event]) -> None:
    """Add to today's counts. Call it after the tallies are changed, and before a feed is."""
    today = {"day": int(time.time() // DAY_S), "slot": SLOT}
    rows = [e._asdict() | today | {"count": n} for e, n in sorted(Counter(events).items())]
    if rows:
        connection.execute(_ADD, rows)


def between(connection: sa.Connection, community: str, first: int, last: int) -> Counter[Event]:
    """Return the counts of these days, both included."""
    kind = table.c[Event._fields]
    query = sa.select(sa.func.sum(table.c["count"]), *kind).group_by(*kind)
    query = query.where(table.c.community == community, table.c.day.between(first, last))
    return Counter({Event(*event): int(total) for total, *event in connection.execute(query)})
