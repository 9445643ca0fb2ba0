"""This module tracks the overlap of a rolling upgrade, in which 0.1.0 and this release both run.

It begins when the database is migrated while a process of 0.1.0 is connected. A trainer ends it
once the last such process has gone, which is final, as 0.1.0 cannot start on the migrated tables.
"""

import time

import sqlalchemy as sa

from tactful.store.db.tables import secrets as table

EARLIER_APPLICATION = "tactful"  # the name of 0.1.0 in pg_stat_activity
UNFINISHED = (
    "the upgrade from 0.1.0 is not complete: this release learns nothing until every process of "
    "0.1.0 has stopped, and a new worker runs"
)
_NAME = "overlap_since"
_CONNECTIONS = sa.text(
    "SELECT count(*) FROM pg_stat_activity "
    "WHERE datname = current_database() AND application_name = :name AND pid != pg_backend_pid()"
).bindparams(name=EARLIER_APPLICATION)


def earlier_connections(connection: sa.Connection) -> int:
    """Return how many connections the processes of 0.1.0 have to this database."""
    if connection.dialect.name != "postgresql":
        return 0
    count: int = connection.execute(_CONNECTIONS).scalar_one()
    return count


def begin(connection: sa.Connection) -> None:
    connection.execute(table.insert(), {"name": _NAME, "value": repr(time.time())})


def since(connection: sa.Connection) -> float | None:
    """Return when the overlap began, or None if there is none."""
    began = connection.scalar(sa.select(table.c.value).where(table.c.name == _NAME))
    return None if began is None else float(began)


def lock(connection: sa.Connection) -> bool:
    """Wait for any other trainer that holds this lock, and return whether the overlap goes on."""
    row = sa.select(table.c.name).where(table.c.name == _NAME)
    return connection.scalar(row.with_for_update()) is not None


def end(connection: sa.Connection) -> None:
    connection.execute(table.delete().where(table.c.name == _NAME))
