"""Forgetting: erasure of whole decisions, and the expiry of texts."""

import time

import sqlalchemy as sa

from tactful.bandit.worth import DAY_S
from tactful.store import communities, feedback, precedents, stand_ins, tables
from tactful.store.database import Database
from tactful.store.tables import decisions

CHUNK = 256
LATE_S = 60  # a decision commits within this long of its time


def erase(database: Database, community: str, field: str, value: str) -> int:
    """Delete the decisions with that `id`, `external_id` or `author`, and all that came of them.

    The rebuild that follows takes them out of the model, and deletes its older snapshots.
    """
    which = sa.select(decisions.c.id).where(
        decisions.c.community == community, decisions.c[field] == value
    )
    erased = 0
    while True:
        with database.write() as connection:
            head = communities.lock(connection, community)
            locked = which.order_by(decisions.c.id).limit(CHUNK).with_for_update()
            if not (ids := list(connection.scalars(locked))):
                break
            stood_in = stand_ins.erase(connection, ids)
            if (histories := feedback.histories(connection, ids).values()) or stood_in:
                trained = [[row for row in own if row["batch"] is not None] for own in histories]
                seen = sum(own[-1]["kind"] != "retraction" for own in trained if own)
                communities.forget(connection, head, seen)
            for table in (tables.feedback, tables.reports, tables.reversals, tables.precedents):
                connection.execute(table.delete().where(table.c.decision_id.in_(ids)))
            connection.execute(decisions.delete().where(decisions.c.id.in_(ids)))
            precedents.reopen(connection, ids)
        erased += len(ids)
    database.scrub()
    return erased


def expire(database: Database) -> int:
    """Blank some of the texts that are past their retention. Returns how many."""
    own = tables.communities.c
    # One that is still on a tuned encoder needs its texts to leave it.
    due = sa.select(own.name, own.retention_days, own.expired_until)
    due = due.where(own.retention_days.is_not(None), own.tuning.is_(None))
    with database.read() as connection:
        found = connection.execute(due).all()
    expired = sum(
        _expire(database, name, since, time.time() - days * DAY_S) for name, days, since in found
    )
    if expired:
        database.scrub()
    return expired


def _expire(database: Database, name: str, since: float, until: float) -> int:
    query = sa.select(decisions.c.id, decisions.c.created_at).where(
        decisions.c.community == name,
        decisions.c.created_at.between(since - LATE_S, until),
        decisions.c.text != "",
    )
    with database.read() as connection:
        rows = connection.execute(query.order_by(decisions.c.created_at).limit(CHUNK)).all()
    if not rows and since + LATE_S > until:
        return 0
    ids, swept = [row.id for row in rows], rows[-1].created_at if rows else until
    with database.write() as connection:
        ours = tables.communities.update().where(tables.communities.c.name == name)
        connection.execute(ours.values(expired_until=swept))
        for id in sorted(ids):  # in the order of all other locks
            blank = decisions.update().where(decisions.c.id == id)
            connection.execute(blank.values(text="", reason=None, likeness=None, waiting=False))
        precedents.remove(connection, ids)
        reports = tables.reports.update().where(tables.reports.c.decision_id.in_(ids))
        connection.execute(reports.values(reason=None))
    return len(ids)
