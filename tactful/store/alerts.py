"""Floods of labels that go against the model: a stolen key, a broken script, or new rules."""

import time
from dataclasses import dataclass, fields

import sqlalchemy as sa

from tactful.settings import REPLAY_PREFIX
from tactful.store.database import insert_new
from tactful.store.feedback import IMPORT, SILENCE
from tactful.store.tables import alerts as table
from tactful.store.tables import feedback, undoes

WINDOW_S = 600
NEWEST = 10_000  # rows of the ledger that are looked at
LEAST, SHARE = 20, 0.35  # surprising labels of one key in the window, and of all its labels there


@dataclass(frozen=True)
class Alert:
    community: str
    key: str
    since: float
    labels: int
    surprising: int


def floods(connection: sa.Connection) -> list[Alert]:
    """Those under way."""
    start = (connection.scalar(sa.select(sa.func.max(feedback.c.id))) or 0) - NEWEST
    recent = feedback.select().where(
        feedback.c.id > start, ~undoes(feedback), ~feedback.c.withdrawn
    )
    rows = recent.order_by(feedback.c.id).limit(NEWEST).subquery().c
    surprising = sa.func.sum(sa.cast(rows.surprising, sa.Integer))
    began = sa.func.min(sa.case((rows.surprising, rows.created_at)))
    query = sa.select(rows.community, rows.key, began, sa.func.count(), surprising).where(
        rows.created_at > time.time() - WINDOW_S,
        rows.toxic.is_not(None),
        rows.key.not_in([IMPORT, SILENCE]),
        ~rows.community.startswith(REPLAY_PREFIX),
    )
    found = [Alert(*row) for row in connection.execute(query.group_by(rows.community, rows.key))]
    return [each for each in found if each.surprising >= max(LEAST, SHARE * each.labels)]


def raise_one(connection: sa.Connection, alert: Alert) -> bool:
    """False if that key has raised one in the last hour."""
    hour = int(time.time() // 3600)
    same = table.c.community == alert.community, table.c.key == alert.key
    if connection.scalar(sa.select(sa.exists().where(*same, table.c.since > alert.since - 3600))):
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
