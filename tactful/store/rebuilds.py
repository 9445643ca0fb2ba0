"""Rebuilds that are owed. A community's row has at most one: requests coalesce."""

import time

import sqlalchemy as sa

from tactful.store.tables import communities as table
from tactful.store.tables import feedback, undoes

NOW, BROKEN = 0, -1  # when one is due: at once, and for a model that cannot be loaded


def owe(connection: sa.Connection, name: str, fingerprint: str, due: float = NOW) -> None:
    """Ask for one by `due`, of a trainer with that fingerprint."""
    sooner = sa.or_(table.c.rebuild_at.is_(None), table.c.rebuild_at > due)
    connection.execute(
        table.update()
        .where(table.c.name == name, sa.or_(sooner, table.c.rebuild_for != fingerprint))
        .values(rebuild_at=due, rebuild_for=fingerprint)
    )


def move(
    connection: sa.Connection, which: sa.ColumnElement[bool], tuning: str | None, fingerprint: str
) -> None:
    """Have the heads of some communities rebuilt on the encoder of a tuning."""
    owed = {"next_tuning": tuning, "rebuild_at": NOW, "rebuild_for": fingerprint}
    connection.execute(table.update().where(which).values(owed))


def moving_to(connection: sa.Connection, tuning: str) -> int:
    """How many heads are still to be rebuilt on its encoder."""
    behind = table.c.next_tuning == tuning, table.c.tuning.is_distinct_from(tuning)
    owed = sa.select(sa.func.count()).where(*behind, table.c.rebuild_at.is_not(None))
    return connection.execute(owed).scalar_one()


def due(connection: sa.Connection, fingerprint: str) -> list[str]:
    """A rebuild waits for undos that are not trained on yet, unless nothing can be trained."""
    undoing = sa.exists().where(
        feedback.c.community == table.c.name, feedback.c.batch.is_(None), undoes(feedback)
    )
    stuck = sa.or_(table.c.fingerprint != fingerprint, table.c.rebuild_at == BROKEN)
    names = sa.select(table.c.name).where(
        table.c.rebuild_for == fingerprint, table.c.rebuild_at <= time.time(), stuck | ~undoing
    )
    return list(connection.scalars(names.order_by(table.c.rebuild_at)))


def settle(connection: sa.Connection, name: str) -> None:
    connection.execute(
        table.update().where(table.c.name == name).values(rebuild_at=None, rebuild_for=None)
    )
