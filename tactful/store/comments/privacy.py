"""Forgetting: erasure of whole decisions, and the expiry of texts."""

import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from tactful.bandit.worth import DAY_S
from tactful.store import communities
from tactful.store.comments import precedents, review
from tactful.store.comments.decisions import find as find_decisions
from tactful.store.db import tables
from tactful.store.db.database import Database
from tactful.store.db.tables import HAS_TEXT, decisions, other_authors
from tactful.store.feedback import intake, stand_ins
from tactful.store.models import rebuilds

CHUNK = 256
_OF_A_DECISION = (
    *(tables.feedback, tables.reserves, tables.withdrawals, tables.precedents),
    *(tables.reports, tables.reversals, other_authors),
)
# Through Perspective's API a text has one decision, however many people have written it.
_SHARED = decisions.c.origin.in_(["score", "suggestion"])


@dataclass(frozen=True)
class Found:
    """What there is to erase, by community."""

    decisions: Counter[str]
    reports: list[tuple[str, str]]  # the community and the decision of each of an author's reports


def find(connection: sa.Connection, field: str, value: str) -> Found:
    """Look in all communities for the decisions with that `id`, `external_id` or `author`."""
    every = sa.select(tables.communities.c.name)
    found = Counter(name for _, name in connection.execute(_matching(every, field, value)))
    return Found(found, review.reported_by(connection, value) if field == "author" else [])


def _matching(
    names: Collection[str] | sa.Select[str], field: str, value: str
) -> sa.Select[str, str] | sa.CompoundSelect[str, str]:
    own = sa.select(decisions.c.id, decisions.c.community).where(
        decisions.c.community.in_(names), decisions.c[field] == value
    )
    others = sa.select(*other_authors.c["decision_id", "community"]).where(
        other_authors.c.community.in_(names), other_authors.c.author == value
    )
    return own.union(others) if field == "author" else own


def erase(database: Database, community: str, field: str, value: str) -> int:
    """Delete the decisions with that `id`, `external_id` or `author`, and all that came of them.

    The rebuild that follows takes them out of the model, and deletes its older snapshots.
    """
    erased = 0
    while True:
        with database.write() as connection:
            communities.lock(connection, community)
            some = connection.scalars(_matching([community], field, value).limit(CHUNK)).all()
            if not some:
                break
            locked = sa.select(decisions.c.id).where(decisions.c.id.in_(some))
            ids = set(connection.scalars(locked.order_by(decisions.c.id).with_for_update()))
            if field == "author":
                ids -= _leave_to_others(connection, some, value)
            _delete(connection, community, ids)
        erased += len(some)
    database.scrub()
    return erased


def _leave_to_others(connection: sa.Connection, ids: Collection[str], author: str) -> set[str]:
    """Take an author's name off decisions. Returns those that stay, as another author's too."""
    ours = other_authors.c.decision_id.in_(ids)
    connection.execute(other_authors.delete().where(ours, other_authors.c.author == author))
    shared = decisions.c.id.in_(ids), _SHARED
    heirs = sa.select(sa.func.min(other_authors.c.author))
    heir = heirs.where(other_authors.c.decision_id == decisions.c.id).scalar_subquery()
    unnamed = decisions.c.author.is_(None) | (decisions.c.author == author)
    connection.execute(decisions.update().where(*shared, unnamed).values(author=heir))
    kept = sa.select(decisions.c.id).where(*shared, decisions.c.author.is_not(None))
    return set(connection.scalars(kept))


def _delete(connection: sa.Connection, community: str, ids: Collection[str]) -> None:
    stood_in = stand_ins.erase(connection, ids)
    trained = {
        id: rows[-1]
        for id, history in intake.histories(connection, ids).items()
        if (rows := [row for row in history if row["batch"] is not None])
    }
    if learned_from := stood_in | trained.keys():
        seen = sum(row["kind"] != "retraction" for row in trained.values())
        rebuilds.owe_erasure(connection, community, len(learned_from), seen)
    for table in _OF_A_DECISION:
        connection.execute(table.delete().where(table.c.decision_id.in_(ids)))
    connection.execute(decisions.delete().where(decisions.c.id.in_(ids)))
    precedents.reopen(connection, ids)


def erase_reports(database: Database, ids: Collection[str], reporter: str) -> None:
    """Delete a reader's reports of these decisions, with their reasons."""
    ordered = sorted(ids)
    for start in range(0, len(ordered), CHUNK):
        with database.write() as connection:
            for decision in find_decisions(
                connection, ordered[start : start + CHUNK], lock=True
            ).values():
                review.erase_report(connection, decision, reporter)
    if ordered:
        database.scrub()


def expire(database: Database) -> int:
    """Blank some of the texts that are past their retention. Returns how many.

    It keeps no note of how far it has come, which a clock that jumps would make wrong.
    """
    own = tables.communities.c
    # One that is still on a tuned encoder needs its texts to leave it.
    due = sa.select(own.name, own.retention_days, own.expired_until)
    due = due.where(own.retention_days.is_not(None), own.tuning.is_(None))
    with database.read() as connection:
        found = connection.execute(due).all()
    expired = sum(_expire(database, name, days, bool(before)) for name, days, before in found)
    if expired:
        database.scrub()
    return expired


def _expire(database: Database, name: str, days: float, marked: bool) -> int:
    until = time.time() - days * DAY_S
    query = sa.select(decisions.c.id).where(decisions.c.community == name, sa.text(HAS_TEXT))
    if days:
        query = query.where(decisions.c.created_at <= until)
    with database.read() as connection:
        ids = connection.scalars(query.order_by(decisions.c.created_at).limit(CHUNK)).all()
    if marked and not ids:
        return 0
    with database.write() as connection:
        ours = tables.communities.update().where(tables.communities.c.name == name)
        connection.execute(ours.values(expired_until=until))
        for id in sorted(ids):  # in the order of all other locks
            blank = decisions.update().where(decisions.c.id == id)
            connection.execute(blank.values(text="", reason=None, likeness=None, waiting=False))
        precedents.remove(connection, ids)
        reports = tables.reports.update().where(tables.reports.c.decision_id.in_(ids))
        connection.execute(reports.values(reason=None))
    return len(ids)
