"""The work on single decisions, for the routes and the console alike."""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from tactful.errors import TactfulError
from tactful.moderation.state import StoredDecision
from tactful.phrases import counted
from tactful.store.queries import acts, advice, communities, decisions, feeds, history
from tactful.store.queries.decisions import Reach
from tactful.store.transactions import appeals, intake, leases, reports, reversals, undo
from tactful.store.transactions.intake import Feedback, Receipt, Sender
from tactful.store.transactions.reversals import Reversal
from tactful.store.views import groups
from tactful.store.views import search as searching
from tactful.store.views.search import Search
from tactful_service.auth.callers import Caller
from tactful_service.replica import Replica
from tactful_service.schemas.records import Case, Found, Record, UnsentOut
from tactful_service.schemas.reviewing import ActOut
from tactful_service.schemas.settings import WebhookOut

IDS_OF_AN_ACT = 50


def take_feedback(
    replica: Replica,
    items: Sequence[Feedback],
    sender: Sender,
    refused: dict[str, TactfulError] | None = None,
) -> list[Receipt]:
    """Commit feedback, wake a trainer, and update the metrics."""
    receipts, last_ids = replica.write(intake.append, items, sender, refused)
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


def near_copies(connection: sa.Connection, decision: StoredDecision) -> dict[str, int]:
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
    advised = advice.find(connection, [id]).get(id)
    return Case(decision, stood, reports.reasons(connection, id), whole, parent, appeal, advised)


def undoable(connection: sa.Connection, caller: Caller, community: str) -> list[ActOut]:
    """Describe the caller's acts that can be undone, newest first."""
    found = acts.undoable(connection, caller.person, caller.key.id, community)
    firsts = [act.decision_ids[0] for act in found]
    texts = {row.id: row.text for row in decisions.columns(connection, firsts, "id", "text")}
    return [
        ActOut(
            id=act.id,
            description=_describe(act, texts.get(act.decision_ids[0], "")),
            count=len(act.decision_ids),
            decision_ids=act.decision_ids[:IDS_OF_AN_ACT],
        )
        for act in found
    ]


def _describe(act: acts.Act, first_text: str) -> str:
    count = len(act.decision_ids)
    label = {0: "OK", count: "toxic"}.get(act.toxic, "your verdicts")
    if count > 1 and not act.teaches:
        return f"{label} without learning, on {counted(count, 'comment')}"
    if count > 1 or not first_text:
        return f"{label} on {counted(count, 'comment')}"
    words = " ".join(first_text[:200].split())
    start = words if len(words) <= 40 else f"{words[:40]}\u2026"
    return f"{label} on \u201c{start}\u201d"


def poll(replica: Replica, community: str, after: int, limit: int) -> list[Reversal]:
    """Give the site its next reversals, and record that it has them.

    It also gets those that it has never received though its cursor is past them, as when the
    database has been set back.
    """
    with replica.database.read() as connection:
        feed = feeds.get(connection, community)
        waiting = reversals.first_waiting(connection, community)
        start = after if waiting is None else min(after, waiting - 1)
        found = reversals.after(connection, community, start, limit)
    if (found and waiting is not None) or feed.polled_after < start <= feed.last:
        with replica.database.write() as connection:
            if found:
                reversals.mark_heard(connection, found)
            feeds.note_cursor(connection, community, start)
    return found


def site_hears(connection: sa.Connection, community: str) -> bool:
    """Return whether reversals are delivered to the site, or it has ever fetched one."""
    feed = feeds.get(connection, community)
    return bool(feed.url or feed.polled_after) or reversals.any_heard(connection, community)


def last_number(connection: sa.Connection, community: str) -> int:
    return max(feeds.get(connection, community).last, feeds.floor(connection, community))


def webhook(connection: sa.Connection, community: str) -> WebhookOut:
    feed = feeds.get(connection, community)
    return WebhookOut.of(feed, feeds.count_undelivered(connection, feed))


def unheard(connection: sa.Connection, community: str, limit: int) -> UnsentOut:
    records = [Record.of(each) for each in reversals.unheard(connection, community, limit)]
    return UnsentOut(count=reversals.count_unheard(connection, community), decisions=records)


def send_unsent(replica: Replica, community: str) -> int:
    """Make a reversal wherever the site needs one, and return the count."""
    sent = 0
    while True:
        with replica.database.write() as connection:
            ids = reversals.unsent_ids(connection, community, undo.CHUNK)
            if not ids:
                return sent
            locked = decisions.find(connection, ids, lock=True).values()
            unsent = [each for each in locked if each.is_unsent]
            sent += len(reversals.send(connection, unsent, in_shadow_too=True))
