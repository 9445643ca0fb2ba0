"""This module has what moderators read: the queue, readers' reports, and search."""

import hashlib
import itertools
import secrets
import time
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from tactful.bandit import worth
from tactful.bandit.rewards import Action
from tactful.store.comments import decisions
from tactful.store.comments.decisions import READABLE
from tactful.store.db.database import AnyRow, insert_new
from tactful.store.db.tables import decisions as table
from tactful.store.db.tables import other_authors
from tactful.store.db.tables import reports as reported

SCAN = 20_000  # decisions that one search reads
_EXACT = 200  # the most decisions that a search finds by one id or author


def queue(connection: sa.Connection, community: str, limit: int) -> list[AnyRow]:
    waiting = sa.select(table.c.id).where(
        table.c.community == community, table.c.waiting == sa.true(), ~table.c.superseded
    )
    by_worth = waiting.order_by(table.c.priority.desc()).limit(limit)
    # `IS NOT FALSE` keeps the planner off the queue's own index, which would read every row.
    audits = sa.select(table.c.id).where(
        table.c.community == community,
        table.c.audit_order.is_not(None),
        table.c.waiting.is_not(sa.false()),
        ~table.c.superseded,
    )
    audits = audits.order_by(table.c.audit_order).limit(limit)
    worth_ids = connection.scalars(by_worth).all()
    audit_ids = connection.scalars(audits).all()
    ids = list(itertools.islice(worth.interleave(worth_ids, audit_ids), limit))
    rows = decisions.find(connection, ids)
    return [rows[id] for id in ids if id in rows]


def report(
    connection: sa.Connection, decision: AnyRow, reporter: str | None, reason: str | None
) -> int:
    """Raise a locked decision in the queue, once for each reporter. Return its report count."""
    who = _reporter_hash(decision.id, reporter or secrets.token_hex())
    row = {"decision_id": decision.id, "reporter": who, "created_at": time.time()}
    row["reason"] = reason if decision.text else None
    insert = insert_new(connection, reported).returning(reported.c.reporter)
    count: int = decision.reports
    if connection.execute(insert, row).first() is None:
        return count
    priority = table.c.priority + (worth.REPORT if count < worth.MAX_REPORTS else 0.0)
    waiting = bool(decision.text) and decision.standing != "label"
    update = table.update().where(table.c.id == decision.id)
    connection.execute(update.values(reports=count + 1, priority=priority, waiting=waiting))
    return count + 1


def _reporter_hash(decision_id: str, reporter: str) -> str:
    return hashlib.sha256(f"{decision_id} {reporter}".encode()).hexdigest()[:32]


def reported_by(connection: sa.Connection, reporter: str) -> list[tuple[str, str]]:
    """Return the community and the decision of each of a reader's reports.

    It reads every report, since nothing that is stored links those of one reader.
    """
    rows = connection.execute(sa.select(*reported.c["decision_id", "reporter"]))
    ids = [id for id, who in rows if who == _reporter_hash(id, reporter)]
    community = sa.select(table.c.community).where(table.c.id == sa.bindparam("decision"))
    return [(name, id) for id in ids for name in connection.scalars(community, {"decision": id})]


def erase_report(connection: sa.Connection, decision: AnyRow, reporter: str) -> None:
    """Delete a reader's report of a locked decision, and lower it in the queue again."""
    by_reporter = reported.c.reporter == _reporter_hash(decision.id, reporter)
    delete = reported.delete().where(reported.c.decision_id == decision.id, by_reporter)
    if connection.execute(delete).rowcount:
        lower = table.c.priority - (worth.REPORT if decision.reports <= worth.MAX_REPORTS else 0.0)
        update = table.update().where(table.c.id == decision.id)
        connection.execute(update.values(reports=decision.reports - 1, priority=lower))


def report_reasons(connection: sa.Connection, id: str) -> list[str]:
    query = sa.select(reported.c.reason).where(
        reported.c.decision_id == id, reported.c.reason.is_not(None)
    )
    return list(connection.scalars(query.order_by(reported.c.created_at).limit(worth.MAX_REPORTS)))


@dataclass(frozen=True)
class Search:
    q: str = ""  # words of the text, or a whole id or author
    action: Action | None = None
    label: Literal["ok", "toxic", "none"] | None = None
    before: float | None = None
    limit: int = 50


def search(
    connection: sa.Connection, community: str, asked: Search
) -> tuple[list[AnyRow], float | None]:
    """Return the matches, newest first, and the next page's `before` if there may be more."""
    conditions = [table.c.community == community]
    if asked.before is not None:
        conditions.append(table.c.created_at < asked.before)
    newest = table.c.created_at.desc()
    wanted = sa.select(*READABLE).where(*conditions).order_by(newest).limit(asked.limit + 1)
    if asked.action:
        wanted = wanted.where(sa.func.coalesce(table.c.meant, table.c.action) == asked.action)
    if asked.label:
        verdict = {"ok": False, "toxic": True, "none": None}[asked.label]
        wanted = wanted.where(table.c.verdict.is_(verdict))
    floor = connection.scalar(
        sa.select(table.c.created_at).where(*conditions).order_by(newest).offset(SCAN).limit(1)
    )
    scan = wanted.where(table.c.created_at >= (floor or 0))
    for word in asked.q.split():
        # SQLite folds the case of ASCII alone.
        forms = {word} if word.isascii() else {word, word.lower(), word.capitalize(), word.upper()}
        scan = scan.where(sa.or_(*(table.c.text.icontains(f, autoescape=True) for f in forms)))
    rows = {row.id: row for row in connection.execute(scan)}
    if named := _named(connection, community, asked.q.strip()):
        rows |= {row.id: row for row in connection.execute(wanted.where(table.c.id.in_(named)))}
        floor = None
    matches = sorted(rows.values(), key=lambda row: -row.created_at)
    if len(matches) > asked.limit:
        return matches[: asked.limit], matches[asked.limit - 1].created_at
    return matches, floor


def _named(connection: sa.Connection, community: str, name: str) -> list[str]:
    """Return the newest decisions whose id, site's id or author is exactly `name`."""
    in_community = sa.select(table.c.id).where(table.c.community == community)
    queries = [
        in_community.where(table.c[field] == name) for field in ("id", "external_id", "author")
    ]
    others = other_authors.c.community == community, other_authors.c.author == name
    queries.append(sa.select(other_authors.c.decision_id).where(*others))
    per_query = (sorted(connection.scalars(query))[-_EXACT:] for query in queries if name)
    return [id for ids in per_query for id in ids]
