"""These functions do the work on single decisions, for the routes and the console alike."""

from collections.abc import Sequence

import sqlalchemy as sa

from tactful.store.comments import decisions, reversals, review
from tactful.store.comments.decisions import Reach
from tactful.store.comments.review import Search
from tactful.store.feedback import history, intake, undo
from tactful.store.feedback.intake import Feedback, Giver, Receipt
from tactful_service.replica import Replica
from tactful_service.schemas.records import Case, Found, Record, Records, UnsentOut


def take_feedback(replica: Replica, items: Sequence[Feedback], giver: Giver) -> list[Receipt]:
    """Commit feedback, wake a trainer, and update the metrics."""
    receipts, last_ids = replica.write(intake.append, items, giver)
    replica.bus.send_feedback(last_ids)
    for receipt in receipts:
        replica.metrics.feedback.labels(receipt.status).inc()
        if receipt.first:
            replica.metrics.reward_sum.labels(receipt.action).inc(receipt.reward)
            replica.metrics.reward_count.labels(receipt.action).inc()
    return receipts


def queue(connection: sa.Connection, community: str, limit: int = 25) -> Records:
    return Records(decisions=[Record.of(row) for row in review.queue(connection, community, limit)])


def search(connection: sa.Connection, community: str, asked: Search) -> Found:
    rows, before = review.search(connection, community, asked)
    return Found(decisions=[Record.of(row) for row in rows], before=before)


def case(connection: sa.Connection, id: str, reach: Reach) -> Case:
    decision = decisions.get(connection, id, reach)
    whole = history.load(connection, [id]).get(id)
    stood = [entry.row for entry in whole.entries if not entry.reserve] if whole else []
    parent = decisions.parent_of(connection, decision)
    return Case(decision, stood, review.report_reasons(connection, id), whole, parent)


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
