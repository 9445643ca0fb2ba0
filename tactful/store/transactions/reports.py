"""Store readers' reports. They raise a comment in the queue, and never train."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from tactful.bandit import worth
from tactful.moderation.state import StoredDecision
from tactful.store.db import tables
from tactful.store.db.database import AnyRow
from tactful.store.db.tables import reports as table
from tactful.store.queries import decisions, transparency
from tactful.store.queries.transparency import Event

_MADE_ON = sa.func.coalesce(table.c.made_on, table.c.decision_id).label("made_on")


def report(
    connection: sa.Connection, decision: StoredDecision, reporter: str | None, reason: str | None
) -> int:
    """Raise a locked decision in the queue, once for each reporter. Return its report count."""
    if reporter and _has_reported(connection, decision, reporter):
        return decision.reports
    now = time.time()
    row = {
        "decision_id": decision.id,
        "reporter": _reporter_hash(decision.id, reporter or secrets.token_hex()),
        "created_at": now,
        "reason": reason if decision.text else None,
    }
    connection.execute(table.insert(), row)
    reported = decision.with_reports(decision.reports + 1, decision.reports_seen, now)
    decisions.save(connection, [reported])
    transparency.count(connection, [Event(decision.community, "reports")])
    return reported.reports


def _reporter_hash(decision_id: str, reporter: str) -> str:
    return hashlib.sha256(f"{decision_id} {reporter}".encode()).hexdigest()[:32]


def _has_reported(connection: sa.Connection, decision: StoredDecision, reporter: str) -> bool:
    """Return whether a reader has reported any of a comment's texts."""
    ours = table.c.decision_id == decision.id
    texts = {decision.id}
    if decision.reports:
        texts.update(connection.scalars(sa.select(_MADE_ON).where(ours).distinct()))
    hashes = [_reporter_hash(id, reporter) for id in texts]
    return bool(connection.scalar(sa.select(sa.exists().where(ours, table.c.reporter.in_(hashes)))))


def _is_by(row: AnyRow, reporter: str) -> bool:
    return bool(row.reporter == _reporter_hash(row.made_on, reporter))


def reported_by(connection: sa.Connection, reporter: str) -> list[tuple[str, str]]:
    """Return the community and the decision of each of a reader's reports.

    It reads every report, since nothing that is stored links those of one reader.
    """
    rows = connection.execute(sa.select(table.c.decision_id, table.c.reporter, _MADE_ON))
    ids = [row.decision_id for row in rows if _is_by(row, reporter)]
    decided = tables.decisions.c
    community = sa.select(decided.community).where(decided.id == sa.bindparam("decision"))
    return [(name, id) for id in ids for name in connection.scalars(community, {"decision": id})]


def erase(connection: sa.Connection, decision: StoredDecision, reporter: str) -> None:
    """Delete a reader's reports of a locked decision, and lower it in the queue again."""
    ours = table.c.decision_id == decision.id
    in_order = sa.select(table.c.reporter, _MADE_ON).where(ours).order_by(table.c.created_at)
    rows: Sequence[AnyRow] = connection.execute(in_order).all()
    theirs = {place: row.reporter for place, row in enumerate(rows) if _is_by(row, reporter)}
    if not theirs:
        return
    connection.execute(table.delete().where(ours, table.c.reporter.in_(theirs.values())))
    seen = decision.reports_seen - sum(place < decision.reports_seen for place in theirs)
    lowered = decision.with_reports(decision.reports - len(theirs), seen, time.time())
    if lowered.priority < worth.REPORT:  # Nothing else had flagged it.
        lowered = replace(lowered, flagged_at=None)
    decisions.save(connection, [lowered])


def reasons(connection: sa.Connection, id: str, limit: int = worth.MAX_REPORTS) -> list[str]:
    """Return the newest reasons that were given for a decision's reports, oldest first."""
    query = sa.select(table.c.reason).where(table.c.decision_id == id, table.c.reason.is_not(None))
    return list(connection.scalars(query.order_by(table.c.created_at.desc()).limit(limit)))[::-1]
