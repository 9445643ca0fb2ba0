"""Take silence for approval, in the communities that opt in."""

import time

import sqlalchemy as sa

from tactful.store.db import tables
from tactful.store.db.database import Database
from tactful.store.queries import communities, decisions
from tactful.store.transactions import intake
from tactful.store.transactions.intake import SILENCE, Feedback, Sender

CHUNK = 256
IDLE_S = 60  # how far the sweep may fall behind where it finds nothing


def approve(database: Database) -> int:
    """Label as ok a chunk of the published comments that drew no feedback or report in time.

    Return how many comments it examined.
    """
    columns = tables.communities.c
    due = sa.select(columns.name, columns.silence_hours, columns.silence_until)
    with database.read() as connection:
        rows = connection.execute(due.where(columns.silence_hours.is_not(None))).all()
    return sum(
        _approve(database, name, since, time.time() - hours * 3600) for name, hours, since in rows
    )


def _approve(database: Database, name: str, since: float, until: float) -> int:
    columns = tables.decisions.c
    set_back = since > time.time() + IDLE_S
    if set_back:  # the clock was ahead when it last swept
        since = time.time() - IDLE_S
    query = sa.select(columns.id, columns.created_at).where(
        columns.community == name,
        columns.created_at.between(since, until),
        columns.meant == "publish",  # nobody chose to leave up what only shadow mode let through
        columns.origin == "decide",
        columns.reports == 0,
        ~columns.superseded,
        ~sa.exists().where(tables.feedback.c.decision_id == columns.id),
    )
    with database.read() as connection:
        rows = connection.execute(query.order_by(columns.created_at).limit(CHUNK)).all()
    if not (rows or set_back) and since + IDLE_S > until:
        return 0
    with database.write() as connection:
        if communities.lock(connection, name).controls.silence_hours is None:
            return 0
        update = tables.communities.update().where(tables.communities.c.name == name)
        swept = rows[-1].created_at if rows else max(since, until)
        connection.execute(update.values(silence_until=swept))
        locked = decisions.find(connection, [row.id for row in rows], lock=True).values()
        items = [Feedback(decision.id, "ok") for decision in locked if not decision.reports]
        intake.append(connection, items, Sender(SILENCE))
    return len(rows)
