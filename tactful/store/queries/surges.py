"""The comments of raids and dogpiles. A warning is open while any of them waits for a label."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from tactful.bandit.worth import DAY_S
from tactful.moderation.surges import Kind
from tactful.phrases import counted
from tactful.store.db import states
from tactful.store.db.database import Database, insert_new
from tactful.store.db.tables import decisions
from tactful.store.db.tables import surge_comments as table

MOST = 2000  # A warning lists this many comments.
_MESSAGES: dict[Kind, str] = {
    "raid": "This may be a raid: new authors, or copies of one text, came far faster than usual.",
    "dogpile": "This may be a dogpile: several people have made hostile replies to one member.",
}


@dataclass(frozen=True)
class Surge:
    community: str
    kind: Kind
    count: int
    found_at: float  # of its newest comment
    is_announced: bool
    is_urgent: bool  # Most of its comments are, and people hear of those anyway.

    @property
    def message(self) -> str:
        return f"{_MESSAGES[self.kind]} Nobody has judged {counted(self.count, 'comment')} of it."


def _waiting(*columns: sa.ColumnElement[Any]) -> sa.Select[*tuple[Any, ...]]:
    is_open = ~states.value(states.IS_LABELLED), ~decisions.c.superseded
    has_no_label = sa.exists().where(decisions.c.id == table.c.decision_id, *is_open)
    return sa.select(*columns).where(~table.c.dismissed, has_no_label)


def open_ones(connection: sa.Connection, community: str | None = None) -> list[Surge]:
    def total(flag: sa.ColumnElement[bool]) -> sa.ColumnElement[int]:
        return sa.func.sum(sa.cast(flag, sa.Integer))

    urgent = sa.exists().where(decisions.c.id == table.c.decision_id, decisions.c.urgent)
    groups = table.c.community, table.c.kind
    figures = sa.func.count(), sa.func.max(table.c.found_at), total(table.c.announced)
    query = _waiting(*groups, *figures, total(urgent)).group_by(*groups).order_by(*groups)
    if community is not None:
        query = query.where(table.c.community == community)
    return [
        Surge(name, kind, count, at, announced == count, 2 * urgent_ones > count)
        for name, kind, count, at, announced, urgent_ones in connection.execute(query)
    ]


def waiting(connection: sa.Connection, community: str, kind: str) -> list[str]:
    """Return the comments that have no label, oldest first."""
    query = _waiting(table.c.decision_id).where(
        table.c.community == community, table.c.kind == kind
    )
    return list(connection.scalars(query.order_by(table.c.decision_id).limit(MOST)))


def unknown(connection: sa.Connection, kind: Kind, ids: Collection[str]) -> set[str]:
    known = sa.select(table.c.decision_id).where(table.c.kind == kind, table.c.decision_id.in_(ids))
    return set(ids).difference(connection.scalars(known)) if ids else set()


def add(connection: sa.Connection, kind: Kind, ids: Collection[str], now: float) -> None:
    """Record some comments, unless they have been erased since they were read."""
    still_there = sa.select(*decisions.c["id", "community"]).where(decisions.c.id.in_(ids))
    rows = [
        {"decision_id": id, "community": community, "kind": kind, "found_at": now}
        for id, community in connection.execute(still_there.order_by(decisions.c.id))
    ]
    if rows:
        connection.execute(insert_new(connection, table), rows)


def mark_announced(connection: sa.Connection, community: str, until: float) -> None:
    theirs = table.c.community == community, table.c.found_at <= until
    connection.execute(table.update().where(*theirs).values(announced=True))


def dismiss(connection: sa.Connection, community: str, kind: Kind | None = None) -> None:
    update = table.update().where(table.c.community == community).values(dismissed=True)
    connection.execute(update.where(table.c.kind == kind) if kind else update)


def expire(database: Database) -> int:
    """Forget what was found over a day ago, and return how many comments."""
    is_old = table.c.found_at < time.time() - DAY_S
    with database.read() as connection:
        if not connection.scalar(sa.select(sa.exists().where(is_old))):
            return 0
    with database.write() as connection:
        return connection.execute(table.delete().where(is_old)).rowcount
