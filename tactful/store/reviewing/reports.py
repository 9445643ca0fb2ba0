"""This module stores readers' reports. They raise a comment in the queue, and never train."""

import hashlib
import secrets
import time
from typing import Any

import sqlalchemy as sa

from tactful.bandit import worth
from tactful.store.db.database import AnyRow, insert_new
from tactful.store.db.tables import decisions
from tactful.store.db.tables import reports as table
from tactful.store.reviewing import transparency
from tactful.store.reviewing.transparency import Event

REOPEN = 3  # This many new reports bring a labelled comment back to the queue.


def report(
    connection: sa.Connection, decision: AnyRow, reporter: str | None, reason: str | None
) -> int:
    """Raise a locked decision in the queue, once for each reporter. Return its report count."""
    who, now = _reporter_hash(decision.id, reporter or secrets.token_hex()), time.time()
    row = {"decision_id": decision.id, "reporter": who, "created_at": now}
    row["reason"] = reason if decision.text else None
    count: int = decision.reports
    if not connection.execute(insert_new(connection, table).returning(table.c.reporter), row).all():
        return count
    changes: dict[str, Any] = {"reports": count + 1}
    if count < worth.MAX_REPORTS:
        changes["priority"] = decisions.c.priority + worth.REPORT
    enough = decision.standing != "label" or count + 1 - decision.reports_seen >= REOPEN
    if decision.text and enough and not (decision.waiting and decision.flagged_at):
        changes |= {"waiting": True, "flagged_at": now}
    connection.execute(decisions.update().where(decisions.c.id == decision.id).values(changes))
    transparency.count(connection, [Event(decision.community, "reports")])
    return count + 1


def _reporter_hash(decision_id: str, reporter: str) -> str:
    return hashlib.sha256(f"{decision_id} {reporter}".encode()).hexdigest()[:32]


def reported_by(connection: sa.Connection, reporter: str) -> list[tuple[str, str]]:
    """Return the community and the decision of each of a reader's reports.

    It reads every report, since nothing that is stored links those of one reader.
    """
    rows = connection.execute(sa.select(*table.c["decision_id", "reporter"]))
    ids = [id for id, who in rows if who == _reporter_hash(id, reporter)]
    community = sa.select(decisions.c.community).where(decisions.c.id == sa.bindparam("decision"))
    return [(name, id) for id in ids for name in connection.scalars(community, {"decision": id})]


def erase(connection: sa.Connection, decision: AnyRow, reporter: str) -> None:
    """Delete a reader's report of a locked decision, and lower it in the queue again."""
    ours = table.c.decision_id == decision.id
    in_order = sa.select(table.c.reporter).where(ours).order_by(table.c.created_at)
    reporters, who = connection.scalars(in_order).all(), _reporter_hash(decision.id, reporter)
    if who not in reporters:
        return
    connection.execute(table.delete().where(ours, table.c.reporter == who))
    changes: dict[str, Any] = {"reports": decision.reports - 1}
    if reporters.index(who) < decision.reports_seen:
        changes["reports_seen"] = decision.reports_seen - 1
    if decision.reports <= worth.MAX_REPORTS:
        changes["priority"] = decisions.c.priority - worth.REPORT
    if decision.priority < 2 * worth.REPORT:  # Nothing else had flagged it.
        changes["flagged_at"] = None
    connection.execute(decisions.update().where(decisions.c.id == decision.id).values(changes))


def reasons(connection: sa.Connection, id: str, limit: int = worth.MAX_REPORTS) -> list[str]:
    """Return the newest reasons that were given for a decision's reports, oldest first."""
    query = sa.select(table.c.reason).where(table.c.decision_id == id, table.c.reason.is_not(None))
    return list(connection.scalars(query.order_by(table.c.created_at.desc()).limit(limit)))[::-1]
