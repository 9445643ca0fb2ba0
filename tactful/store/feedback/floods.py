"""This module detects floods of undos, or of labels that go against the model.

The cause may be a stolen key, a faulty script, or a community's new rules.
"""

import time
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from tactful.settings import REPLAY_PREFIX
from tactful.store.db.database import insert_new
from tactful.store.db.tables import IMPORT, SILENCE, feedback, reserves, undoes, withdrawals
from tactful.store.db.tables import alerts as table

WINDOW_S = 600
NEWEST = 10_000  # rows of the ledger that are looked at
# In a flood, one key's surprising labels and undos in the window reach this number, and this share
# of all its labels and undos there.
LEAST, SHARE = 20, 0.35


@dataclass(frozen=True)
class Alert:
    community: str
    key: str
    since: float
    labels: int
    surprising: int
    undone: int = 0

    def describe(self, giver: str) -> str:
        """Say what the key did, under the name given."""
        parts = []
        if self.surprising:
            parts.append(f"gave {self.surprising:,} of {self.labels:,} labels against the model")
        if self.undone:
            parts.append(f"undid {self.undone:,} labels")
        return f"{giver} {' and '.join(parts)}"


def floods(connection: sa.Connection) -> list[Alert]:
    """Return the floods that are under way. An undo counts like a surprising label."""
    now = time.time()
    start = (connection.scalar(sa.select(sa.func.max(feedback.c.id))) or 0) - NEWEST
    in_ledger = _labels(feedback).where(feedback.c.id > start, ~undoes(feedback))
    in_reserve = _labels(reserves).where(reserves.c.created_at > now - WINDOW_S)
    undos = sa.select(
        *withdrawals.c["community", "key", "created_at"],
        sa.literal(0).label("surprising"),
        sa.literal(1).label("undone"),
    ).where(sa.text("how = 'undo'"), withdrawals.c.created_at > now - WINDOW_S)
    parts = (in_ledger.order_by(feedback.c.id), in_reserve, undos)
    rows = sa.union_all(*(part.limit(NEWEST).subquery().select() for part in parts)).subquery().c
    query = sa.select(
        rows.community,
        rows.key,
        sa.func.min(sa.case((rows.surprising + rows.undone > 0, rows.created_at))),
        sa.func.sum(1 - rows.undone),
        sa.func.sum(rows.surprising),
        sa.func.sum(rows.undone),
    ).where(
        rows.created_at.between(now - WINDOW_S, now + WINDOW_S),
        rows.key.not_in([IMPORT, SILENCE]),
        ~rows.community.startswith(REPLAY_PREFIX),
    )
    totals = [Alert(*row) for row in connection.execute(query.group_by(rows.community, rows.key))]
    return [total for total in totals if _is_flood(total)]


def _is_flood(total: Alert) -> bool:
    return total.surprising + total.undone >= max(LEAST, SHARE * (total.labels + total.undone))


def _labels(source: sa.Table) -> sa.Select[*tuple[Any, ...]]:
    return sa.select(
        *source.c["community", "key", "created_at"],
        sa.cast(source.c.surprising, sa.Integer).label("surprising"),
        sa.literal(0).label("undone"),
    ).where(source.c.toxic.is_not(None), ~source.c.withdrawn)


def raise_one(connection: sa.Connection, alert: Alert) -> bool:
    """Store an alert. Return False if that key has raised one within an hour of it."""
    hour = int(time.time() // 3600)
    same = table.c.community == alert.community, table.c.key == alert.key
    lately = table.c.since.between(alert.since - 3600, alert.since + 3600)
    if connection.scalar(sa.select(sa.exists().where(*same, lately))):
        return False
    connection.execute(insert_new(connection, table), vars(alert) | {"hour": hour})
    return True


def open_ones(connection: sa.Connection, community: str | None = None) -> list[Alert]:
    query = sa.select(*(table.c[field.name] for field in fields(Alert))).where(~table.c.dismissed)
    if community is not None:
        query = query.where(table.c.community == community)
    return [Alert(*row) for row in connection.execute(query.order_by(table.c.since))]


def dismiss(connection: sa.Connection, community: str) -> None:
    connection.execute(table.update().where(table.c.community == community).values(dismissed=True))
