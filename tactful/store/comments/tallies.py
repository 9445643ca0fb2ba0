"""Tallies count each day's decisions as they come. Counting on request would take too long."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import sqlalchemy as sa

from tactful.bandit.worth import DAY_S
from tactful.store.db.tables import communities
from tactful.store.db.tables import tallies as table

_SLOT = random.randrange(16)
_ADD = sa.text(
    "INSERT INTO tallies (community, day, slot, decided, published) "
    "VALUES (:community, :day, :slot, :decided, :published) "
    "ON CONFLICT (community, day, slot) DO UPDATE SET "
    "decided = tallies.decided + excluded.decided, "
    "published = tallies.published + excluded.published"
)


def add(connection: sa.Connection, decisions: Iterable[Mapping[str, Any]]) -> None:
    counts = Counter(
        (row["community"], int(row["created_at"] // DAY_S), row["meant"])
        for row in decisions
        if row["meant"]
    )
    rows = [
        {"community": name, "day": day, "slot": _SLOT, "decided": n}
        | {"published": n if meant == "publish" else 0}
        for (name, day, meant), n in sorted(counts.items())
    ]
    if rows:
        connection.execute(_ADD, rows)


def since(connection: sa.Connection, community: str, first: int) -> dict[int, tuple[int, int]]:
    """Return how many comments were decided and published on each day, from day `first` on."""
    sums = sa.select(table.c.day, sa.func.sum(table.c.decided), sa.func.sum(table.c.published))
    sums = sums.where(table.c.community == community, table.c.day >= first).group_by(table.c.day)
    rows = connection.execute(sums)
    return {day: (int(decided), int(published)) for day, decided, published in rows}


def by_community(connection: sa.Connection, first: int) -> dict[str, int]:
    """Return how many comments each community has decided from a day on, where it has any."""
    sums = sa.select(table.c.community, sa.func.sum(table.c.decided)).where(
        table.c.community.in_(sa.select(communities.c.name)), table.c.day >= first
    )
    rows = connection.execute(sums.group_by(table.c.community))
    return {name: int(count) for name, count in rows}
