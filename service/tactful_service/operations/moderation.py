"""These functions do the work on single decisions, for the routes and the console alike."""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from tactful.store import communities
from tactful.store.comments import decisions, reversals
from tactful.store.comments.decisions import Reach
from tactful.store.db.database import AnyRow
from tactful.store.feedback import history, intake, undo
from tactful.store.feedback.intake import Feedback, Giver, Receipt
from tactful.store.reviewing import appeals, groups, leases, reports
from tactful.store.reviewing import search as searching
from tactful.store.reviewing.search import Search
from tactful_service.auth.callers import Caller
from tactful_service.replica import Replica
from tactful_service.schemas.records import Case, Found, Record, UnsentOut


def take_feedback(
    replica: Replica, items: Sequence[Feedback], giver: Giver, refused: dict[str, str] | None = None
) -> list[Receipt]:
    """Commit feedback, wake a trainer, and update the metrics."""
    receipts, last_ids = replica.write(intake.append, items, giver, refused)
    replica.bus.send_feedback(last_ids)
    for receipt in receipts:
        replica.metrics.feedback.labels(receipt.status).inc()
        if receipt.first:
            replica.metrics.reward_sum.labels(receipt.action).inc(receipt.reward)
            replica.metrics.reward_count.labels(receipt.action).inc()
    return receipts


def lease(replica: Replica, caller: Caller, community: str, wanted: leases.Wanted) -> leases.Leased:
    """Lease comments to a moderator, but no appeal against them that a colleague can answer."""
    with replica.database.write() as connection:
        if not communities.find(connection, [community]):
            return leases.Leased([], 0)
        if decisions.reaches(replica.keyring.moderator(caller).colleagues, community):
            own = appeals.open_against(connection, caller.key.id)
            wanted = replace(wanted, skip=[*wanted.skip, *own])
        return leases.take(connection, community, caller.person, wanted)


def near_copies(connection: sa.Connection, decision: AnyRow) -> dict[str, int]:
    """Return the revision of each of a comment's near-copies that has no label."""
    found = groups.near_copies(connection, decision.community, [decision.id], searching.SCAN)
    return decisions.revisions(connection, found.get(decision.id, []))


def search(connection: sa.Connection, community: str, asked: Search) -> Found:
    rows, before = searching.search(connection, community, asked)
    return Found(decisions=[Record.of(row) for row in rows], before=before)


def case(connection: sa.Connection, id: str, reach: Reach) -> Case:
    decision = decisions.get(connection, id, reach)
    whole = history.load(connection, [id]).get(id)
    stood = [entry.row for entry in whole.entries if not entry.reserve] if whole else []
    parent = decisions.parent_of(connection, decision)
    appeal = appeals.find(connection, [id]).get(id)
    return Case(decision, stood, reports.reasons(connection, id), whole, parent, appeal)


def unsent(connection: sa.Connection, community: str, limit: int) -> UnsentOut:
    records = [Record.of(row) for row in reversals.unsent(connection, community, limit)]
    return UnsentOut(count=reversals.count_unsent(connection, community), decisions=records)


def send_unsent(replica: Replica, community: str) -> int:
    """Send a reversal wherever the site has not heard what stands, and return the count."""
    sent = 0
    while True:
        with replica.database.write() as connection:
            if not (rows := reversals.unsent(connection, community, undo.CHUNK)):
                return sent
            locked = decisions.find(connection, [row.id for row in rows], lock=True)
            sent += reversals.send_unsent(connection, locked)
