"""Tallies count each day's comments as they come. Counting on request would take too long.

A comment counts once, on the day when it was first posted, and by the text that it has now.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import sqlalchemy as sa

from tactful.bandit.worth import DAY_S
from tactful.moderation.state import StoredDecision
from tactful.store.db.rows import SLOT
from tactful.store.db.tables import communities
from tactful.store.db.tables import tallies as table


class Day(NamedTuple):
    decided: int = 0
    published: int = 0
    # These count the part of those two that rules decided.
    ruled: int = 0
    ruled_published: int = 0
    # These count the decisions on which a label now stands that goes the other way.
    removed: int = 0
    restored: int = 0
    # These count at most how many of each there would have been, had the model had no labels.
    removed_untaught: int = 0
    restored_untaught: int = 0


_ADD = sa.text(
    f"INSERT INTO tallies (community, day, slot, {', '.join(Day._fields)}) "
    f"VALUES (:community, :day, :slot, :{', :'.join(Day._fields)}) "
    "ON CONFLICT (community, day, slot) DO UPDATE SET "
    + ", ".join(f"{name} = tallies.{name} + excluded.{name}" for name in Day._fields)
)


def _tally(decision: StoredDecision) -> Day:
    published = decision.meant == "publish"
    ruled = decision.ruled_by is not None
    # Where nobody has said otherwise, what Tactful did is taken to be right.
    is_bad = decision.is_removed if decision.is_labelled else not published
    would_publish = (decision.untaught or decision.meant) == "publish"
    return Day(
        decided=1,
        published=published,
        ruled=ruled,
        ruled_published=ruled and published,
        removed=published and decision.is_removed,
        restored=not published and decision.is_approved,
        removed_untaught=would_publish and is_bad,
        restored_untaught=not would_publish and not is_bad,
    )


def follow(
    connection: sa.Connection, before: Iterable[StoredDecision], after: Iterable[StoredDecision]
) -> None:
    """Make the tallies follow a change. Call it after `authors.follow`."""
    changes: dict[tuple[str, int], Day] = defaultdict(Day)
    for sign, some in ((-1, before), (1, after)):
        for decision in some:
            if decision.meant is None or decision.superseded:
                continue
            key = decision.community, int((decision.posted_at or decision.created_at) // DAY_S)
            pairs = zip(changes[key], _tally(decision), strict=True)
            changes[key] = Day(*(total + sign * count for total, count in pairs))
    add(connection, changes)


def add(connection: sa.Connection, changes: Mapping[tuple[str, int], Day]) -> None:
    """Add to the tallies of some days, by community and day."""
    rows = [
        {"community": name, "day": day, "slot": SLOT} | change._asdict()
        for (name, day), change in sorted(changes.items())
        if any(change)
    ]
    if rows:
        connection.execute(_ADD, rows)


def since(connection: sa.Connection, community: str, first: int) -> dict[int, Day]:
    """Return how many comments were decided and published on each day, from day `first` on."""
    sums = sa.select(table.c.day, *(sa.func.sum(table.c[name]) for name in Day._fields))
    sums = sums.where(table.c.community == community, table.c.day >= first).group_by(table.c.day)
    rows = connection.execute(sums)
    return {day: Day(*map(int, counts)) for day, *counts in rows}


def by_community(connection: sa.Connection, first: int) -> dict[str, int]:
    """Return how many comments each community has decided from a day on, where it has any."""
    sums = sa.select(table.c.community, sa.func.sum(table.c.decided)).where(
        table.c.community.in_(sa.select(communities.c.name)), table.c.day >= first
    )
    rows = connection.execute(sums.group_by(table.c.community))
    return {name: int(count) for name, count in rows}
