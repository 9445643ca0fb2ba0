"""Edits: of the texts that a site posts under one id, the last is current.

The others are superseded: the site no longer shows them, so nothing is said to it about them.
Reports and an open appeal belong to the comment, so they move to its current text.
"""

import time
import zlib
from collections.abc import Iterable
from dataclasses import replace

import sqlalchemy as sa

from tactful.bandit import worth
from tactful.moderation.state import StoredDecision
from tactful.store.db.tables import appeals, reports

CommentId = tuple[str, str | None]  # the community, and the site's id

# PostgreSQL has room for more locks than this. The number of their class spells "edit".
_LOCKS, _LOCK_CLASS = 4096, 0x65646974
_TAKE_LOCKS = sa.text(
    f"SELECT pg_advisory_xact_lock({_LOCK_CLASS}, n) FROM unnest(CAST(:locks AS int[])) AS n"
)


def lock_comment_ids(connection: sa.Connection, names: Iterable[CommentId]) -> None:
    """Lock some communities' ids, so that two replicas store texts for one id in turn."""
    if connection.dialect.name != "postgresql":
        return
    locks = {zlib.crc32(repr(name).encode()) % _LOCKS for name in names if name[1]}
    if locks:
        connection.execute(_TAKE_LOCKS, {"locks": sorted(locks)})


def hand_over(
    connection: sa.Connection, old: StoredDecision, current: StoredDecision
) -> tuple[StoredDecision, StoredDecision]:
    """Move reports and an open appeal to the current text, and return both decisions to save."""
    since = old.flagged_at if old.waiting and old.flagged_at else time.time()
    if old.reports:
        made_on = sa.func.coalesce(reports.c.made_on, old.id)
        update = reports.update().where(reports.c.decision_id == old.id)
        connection.execute(update.values(decision_id=current.id, made_on=made_on))
        current = current.with_reports(
            current.reports + old.reports, current.reports_seen + old.reports_seen, since
        )
        old = old.with_reports(0, 0, since)
    if old.appeal == "open":
        connection.execute(appeals.delete().where(appeals.c.decision_id == current.id))
        update = appeals.update().where(appeals.c.decision_id == old.id)
        connection.execute(update.values(decision_id=current.id, answer=None))
        current = current.appealed(since)
        old = replace(old, appeal=None, priority=old.priority - worth.REVIEW)
    return old, current
