"""This module detects floods of undos, or of labels that go against the model.

The cause may be a stolen key, a faulty script, or a community's new rules.
"""

import time
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from tactful.settings import REPLAY_PREFIX
from tactful.store.db.database import AnyRow, insert_new
from tactful.store.db.tables import IMPORT, SILENCE, feedback, reserves, undoes, withdrawals
from tactful.store.db.tables import alerts as table

WINDOW_S = 600
PAUSE_S = 3600  # After a pause this long, a key's next flood has an alert of its own.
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
    """Return the floods that are under way. An undo counts like a surprising label.

    What came before an alert was closed does not raise it again.
    """
    now = time.time()
    start = (connection.scalar(sa.select(sa.func.max(feedback.c.id))) or 0) - NEWEST
    parts = (
        _labels(feedback).where(feedback.c.id > start, ~undoes(feedback)).order_by(feedback.c.id),
        _labels(reserves).where(reserves.c.created_at > now - WINDOW_S),
        _undos().where(withdrawals.c.created_at > now - WINDOW_S),
    )
    rows = sa.union_all(*(part.limit(NEWEST).subquery().select() for part in parts)).subquery().c
    is_closed = sa.exists().where(
        table.c.community == rows.community,
        table.c.key == rows.key,
        table.c.dismissed,
        table.c.until.between(rows.created_at, now + WINDOW_S),
    )
    query = _totals(rows).where(
        rows.created_at.between(now - WINDOW_S, now + WINDOW_S),
        rows.key.not_in([IMPORT, SILENCE]),
        ~rows.community.startswith(REPLAY_PREFIX),
        ~is_closed,
    )
    totals = [Alert(*row) for row in connection.execute(query)]
    return [total for total in totals if _is_flood(total)]


def _totals(rows: Any) -> sa.Select[*tuple[Any, ...]]:
    return sa.select(
        rows.community,
        rows.key,
        sa.func.min(sa.case((rows.surprising + rows.undone > 0, rows.created_at))),
        sa.func.sum(1 - rows.undone),
        sa.func.sum(rows.surprising),
        sa.func.sum(rows.undone),
    ).group_by(rows.community, rows.key)


def _is_flood(total: Alert) -> bool:
    return total.surprising + total.undone >= max(LEAST, SHARE * (total.labels + total.undone))


def _labels(source: sa.Table) -> sa.Select[*tuple[Any, ...]]:
    return sa.select(
        *source.c["community", "key", "created_at"],
        sa.cast(source.c.surprising, sa.Integer).label("surprising"),
        sa.literal(0).label("undone"),
    ).where(source.c.toxic.is_not(None), ~source.c.withdrawn)


def _undos() -> sa.Select[*tuple[Any, ...]]:
    """Select the single undos that are still in force."""
    later = withdrawals.alias()
    is_overtaken = sa.exists().where(
        later.c.decision_id == withdrawals.c.decision_id,
        later.c.number == withdrawals.c.number,
        later.c.turn > withdrawals.c.turn,
    )
    return sa.select(
        *withdrawals.c["community", "key", "created_at"],
        sa.literal(0).label("surprising"),
        sa.literal(1).label("undone"),
    ).where(sa.text("withdrawals.how = 'undo'"), ~is_overtaken)


def raise_one(connection: sa.Connection, alert: Alert) -> bool:
    """Store an alert, or bring the key's open one up to date. Return whether it is new."""
    now = time.time()
    same = table.c.community == alert.community, table.c.key == alert.key
    going_on = table.c.until > now - PAUSE_S
    if row := connection.execute(table.select().where(*same, ~table.c.dismissed, going_on)).first():
        total = _in_force(connection, row)
        _change(connection, row, until=now, **{n: max(getattr(row, n), total[n]) for n in total})
        return False
    # `hour` only numbers a key's alerts.
    last = connection.scalar(sa.select(sa.func.max(table.c.hour)).where(*same))
    new = vars(alert) | {"hour": (last or 0) + 1, "until": now}
    connection.execute(insert_new(connection, table), new)
    return True


def recount(connection: sa.Connection, community: str) -> None:
    """Count each open alert again after an undo, and close it if too little of it is left."""
    open_here = table.select().where(table.c.community == community, ~table.c.dismissed)
    for row in connection.execute(open_here).all():
        total = _in_force(connection, row)
        if total["surprising"] + total["undone"] < LEAST:
            _change(connection, row, dismissed=True, until=time.time())
        else:
            _change(connection, row, **total)


def _in_force(connection: sa.Connection, alert: AnyRow) -> dict[str, int]:
    """Count what the alert's key has done since it began, less what has been taken back."""
    parts = {
        feedback: _labels(feedback).where(~undoes(feedback)),
        reserves: _labels(reserves),
        withdrawals: _undos(),
    }
    theirs = (
        part.where(
            t.c.community == alert.community, t.c.key == alert.key, t.c.created_at >= alert.since
        )
        for t, part in parts.items()
    )
    row = connection.execute(_totals(sa.union_all(*theirs).subquery().c)).first()
    return dict(zip(("labels", "surprising", "undone"), row[3:] if row else (0, 0, 0), strict=True))


def _change(connection: sa.Connection, alert: AnyRow, **values: object) -> None:
    same = (column == getattr(alert, column.name) for column in table.primary_key)
    connection.execute(table.update().where(*same).values(values))


def open_ones(connection: sa.Connection, community: str | None = None) -> list[Alert]:
    query = sa.select(*(table.c[field.name] for field in fields(Alert))).where(~table.c.dismissed)
    if community is not None:
        query = query.where(table.c.community == community)
    return [Alert(*row) for row in connection.execute(query.order_by(table.c.since))]


def dismiss(connection: sa.Connection, community: str) -> None:
    update = table.update().where(table.c.community == community, ~table.c.dismissed)
    connection.execute(update.values(dismissed=True, until=time.time()))
