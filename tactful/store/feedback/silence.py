"""Silence as approval, for communities that opt in."""

import time

import sqlalchemy as sa

from tactful.store import communities
from tactful.store.comments import decisions
from tactful.store.db import tables
from tactful.store.db.database import Database
from tactful.store.feedback import intake
from tactful.store.feedback.intake import SILENCE, Feedback, Giver

CHUNK = 256
IDLE_S = 60  # how far the sweep may fall behind where it finds nothing


def approve(database: Database) -> int:
    """Count as ok some published comments that drew no feedback and no report in their window."""
    own = tables.communities.c
    due = sa.select(own.name, own.silence_hours, own.silence_until)
    with database.read() as connection:
        found = connection.execute(due.where(own.silence_hours.is_not(None))).all()
    return sum(
        _approve(database, name, since, time.time() - hours * 3600) for name, hours, since in found
    )


def _approve(database: Database, name: str, since: float, until: float) -> int:
    own = tables.decisions.c
    if set_back := since > time.time() + IDLE_S:  # the clock was ahead when it last swept
        since = time.time() - IDLE_S
    query = sa.select(own.id, own.created_at).where(
        own.community == name,
        own.created_at.between(since, until),
        own.meant == "publish",  # what only shadow mode let through was left up by nobody's choice
        own.origin == "decide",
        own.reports == 0,
        ~own.superseded,
        ~sa.exists().where(tables.feedback.c.decision_id == own.id),
    )
    with database.read() as connection:
        rows = connection.execute(query.order_by(own.created_at).limit(CHUNK)).all()
    if not (rows or set_back) and since + IDLE_S > until:
        return 0
    with database.write() as connection:
        if communities.lock(connection, name).controls.silence_hours is None:
            return 0
        ours = tables.communities.update().where(tables.communities.c.name == name)
        swept = rows[-1].created_at if rows else max(since, until)
        connection.execute(ours.values(silence_until=swept))
        still = decisions.find(connection, [row.id for row in rows], lock=True).values()
        items = [Feedback(decision.id, "ok") for decision in still if not decision.reports]
        intake.append(connection, items, Giver(SILENCE))
    return len(rows)
