"""Tallies count each day's decisions as they come. Counting on request would take too long."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from tactful.bandit.worth import DAY_S
from tactful.store.db.tables import communities
from tactful.store.db.tables import tallies as table

SLOT = random.randrange(16)


class Day(NamedTuple):
    decided: int = 0
    published: int = 0
    # These count the part of those two that rules decided.
    ruled: int = 0
    ruled_published: int = 0
    # These count the decisions on which a label now stands that goes the other way.
    removed: int = 0
    restored: int = 0


_ADD = sa.text(
    f"INSERT INTO tallies (community, day, slot, {', '.join(Day._fields)}) "
    f"VALUES (:community, :day, :slot, :{', :'.join(Day._fields)}) "
    "ON CONFLICT (community, day, slot) DO UPDATE SET "
    + ", ".join(f"{name} = tallies.{name} + excluded.{name}" for name in Day._fields)
)


def add(connection: sa.Connection, decisions: Iterable[Mapping[str, Any]]) -> None:
    counts = Counter(
        (row["community"], int(row["created_at"] // DAY_S), row["meant"], bool(row.get("ruled_by")))
        for row in decisions
        if row["meant"]
    )
    rows = [
        {"community": name, "day": day, "slot": SLOT}
        | Day(n, published := n * (meant == "publish"), n * ruled, published * ruled)._asdict()
        for (name, day, meant, ruled), n in sorted(counts.items())
    ]
    if rows:
        connection.execute(_ADD, rows)


def overrule(connection: sa.Connection, changes: Mapping[tuple[str, int, str], int]) -> None:
    """Change `removed` or `restored`. The keys are a community, a day and one of those names."""
    rows = [
        {"community": name, "day": day, "slot": SLOT} | Day()._asdict() | {column: change}
        for (name, day, column), change in sorted(changes.items())
        if change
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
