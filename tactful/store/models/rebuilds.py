"""This module records the rebuilds that communities are owed. No other module writes that state.

Two needs are kept apart. A model may need a rebuild as it is, after an erasure or an undo, and any
worker that can train it does that. Or a replica may need another model in its place, and then a
worker of that model builds one. So a request for a model that no worker has holds up nothing.
"""

import time

import sqlalchemy as sa

from tactful.store.db.tables import communities as table
from tactful.store.db.tables import feedback, undoes, versions

NOW, BROKEN = 0, -1  # values of `rebuild_at`: due at once, and the model cannot be loaded
PAUSE_S = 10  # how long training waits for a rebuild that has asked it to, and then gone quiet


def owe(
    connection: sa.Connection, name: str, fingerprint: str | None = None, due: float = NOW
) -> None:
    """Ask for a rebuild by `due`. With a fingerprint, the result must be of that model."""
    sooner = sa.or_(table.c.rebuild_at.is_(None), table.c.rebuild_at > due)
    _change(connection, table.c.name == name, table.c.version > 0, sooner, rebuild_at=due)
    if fingerprint:
        ask_for_model(connection, name, fingerprint)


def ask_for_model(connection: sa.Connection, name: str, fingerprint: str) -> None:
    """Have a model of other settings replaced by one with this fingerprint."""
    other = table.c.fingerprint != fingerprint, table.c.rebuild_for.is_distinct_from(fingerprint)
    _change(connection, table.c.name == name, *other, rebuild_for=fingerprint)


def keep_model(connection: sa.Connection, fingerprint: str) -> None:
    """Drop the requests to replace models that have this fingerprint."""
    asked = table.c.fingerprint == fingerprint, table.c.rebuild_for.is_not(None)
    _change(connection, *asked, rebuild_for=None)


def owe_erasure(connection: sa.Connection, name: str, decisions: int, seen: int) -> None:
    """Record that the model had learned from some erased decisions, and ask for a rebuild.

    `decisions` is their number, and `seen` is how many of them had feedback.
    """
    counts = {"erasures": table.c.erasures + decisions}
    _change(connection, table.c.name == name, feedback_seen=table.c.feedback_seen - seen, **counts)
    owe(connection, name)


def change_encoder(
    connection: sa.Connection, which: sa.ColumnElement[bool], tuning: str | None
) -> None:
    """Have some communities rebuilt on the encoder of a tuning, or with None on the prior's."""
    _change(connection, which, next_tuning=tuning, rebuild_at=NOW)
    if tuning:  # it was made on today's model, and has passed its check on their labels
        _change(connection, which, next_earlier=None)


def leave_earlier_model(connection: sa.Connection, name: str, fingerprint: str) -> None:
    """Have a community rebuilt on today's model. One at version 0 gets its fingerprint for that."""
    stored = sa.func.coalesce(table.c.fingerprint, fingerprint)
    today = {"next_earlier": None, "next_tuning": None, "fingerprint": stored}
    _change(connection, table.c.name == name, rebuild_at=NOW, **today)


def moving_to(connection: sa.Connection, tuning: str) -> int:
    """Return how many communities are still to be rebuilt on a tuning's encoder."""
    behind = table.c.next_tuning == tuning, table.c.tuning.is_distinct_from(tuning)
    owed = sa.select(sa.func.count()).where(*behind, table.c.rebuild_at.is_not(None))
    return connection.execute(owed).scalar_one()


def due(connection: sa.Connection, fingerprint: str) -> list[str]:
    """Return the communities that a worker with this fingerprint should rebuild now.

    A rebuild waits for undos that are not trained on yet, unless it has an erasure to apply, or
    nothing can be trained.
    """
    undoing = sa.exists().where(
        feedback.c.community == table.c.name, feedback.c.batch.is_(None), undoes(feedback)
    )
    needed = sa.or_(
        table.c.rebuild_at == BROKEN,
        table.c.erasures > table.c.erasures_applied,
        (table.c.rebuild_at <= time.time()) & ~undoing,
    )
    same_model = (table.c.fingerprint == fingerprint) & needed
    other_model = (table.c.fingerprint != fingerprint) & (table.c.rebuild_for == fingerprint)
    names = sa.select(table.c.name).where(same_model | other_model)
    return list(connection.scalars(names.order_by(sa.func.coalesce(table.c.rebuild_at, NOW))))


def done_since(connection: sa.Connection, name: str, version: int) -> bool:
    """Return whether a rebuild has made any of the community's versions after this one."""
    later = versions.c.community == name, versions.c.version > version, versions.c.rebuilt
    return bool(connection.scalar(sa.select(sa.exists().where(*later))))


def pause_training(connection: sa.Connection, name: str) -> None:
    """Pause training so that a rebuild can catch up, until it ends or for `PAUSE_S`."""
    _change(connection, table.c.name == name, paused_at=time.time())


def settle(connection: sa.Connection, name: str, erasures: int | None = None) -> None:
    """Record a finished rebuild. `erasures` is the community's count of them when it began.

    Any later erasure is owed another rebuild.
    """
    applied = table.c.erasures if erasures is None else sa.literal(erasures)
    still_asked = table.c.rebuild_for != table.c.fingerprint
    _change(
        connection,
        table.c.name == name,
        erasures_applied=applied,
        rebuild_at=sa.case((table.c.erasures > applied, float(NOW))),
        rebuild_for=sa.case((still_asked, table.c.rebuild_for)),
        paused_at=0,
    )


def _change(connection: sa.Connection, *where: sa.ColumnElement[bool], **values: object) -> None:
    connection.execute(table.update().where(*where).values(values))
