"""Erase whole decisions, and expire texts."""

import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from tactful.bandit.worth import DAY_S
from tactful.settings import DEFAULT_COMMUNITY
from tactful.store.db import states, tables
from tactful.store.db.database import Database, update_by_id
from tactful.store.db.tables import HISTORY_TABLES, WITH_TEXT, decisions, other_authors
from tactful.store.queries import (
    authors,
    communities,
    feeds,
    history,
    precedents,
    rebuilds,
    stand_ins,
)
from tactful.store.queries.decisions import Reach
from tactful.store.queries.decisions import find as find_decisions
from tactful.store.transactions import copies, expired_words, reports

CHUNK = 256
# An erased decision's rows are deleted from these tables.
_DEPENDENT = (
    *HISTORY_TABLES,
    tables.precedents,
    tables.reports,
    tables.reversals,
    other_authors,
    tables.appeals,
    tables.leases,
    tables.example_sources,
    tables.recent_texts,
    tables.surge_comments,
)
# Through Perspective's API a text has one decision, however many people have written it.
_SHARED = decisions.c.origin.in_(["score", "suggestion"])


@dataclass(frozen=True)
class Erasable:
    """What an erasure would delete, by community."""

    decisions: Counter[str]
    reports: list[tuple[str, str]]  # the community and the decision of each of an author's reports


def find(connection: sa.Connection, field: str, value: str) -> Erasable:
    """Look in all communities for the decisions with that `id`, `external_id` or `author`."""
    names = sa.select(tables.communities.c.name)
    counts = Counter(name for _, name in connection.execute(_matching(names, field, value)))
    return Erasable(counts, reports.reported_by(connection, value) if field == "author" else [])


def _matching(
    names: Collection[str] | sa.Select[str], field: str, value: str
) -> sa.Select[str, str] | sa.CompoundSelect[str, str]:
    direct = sa.select(decisions.c.id, decisions.c.community).where(
        decisions.c.community.in_(names), decisions.c[field] == value
    )
    as_other_author = sa.select(*other_authors.c["decision_id", "community"]).where(
        other_authors.c.community.in_(names), other_authors.c.author == value
    )
    return direct.union(as_other_author) if field == "author" else direct


def erase(database: Database, community: str, field: str, value: str, reach: Reach = None) -> int:
    """Delete the decisions with that `id`, `external_id` or `author`, and all that came of them.

    The rebuild that follows takes them out of the model, and deletes its older snapshots.
    """
    with database.read() as connection:
        ids = connection.scalars(_matching([community], field, value)).all()
    copies.erase(database, community, ids, reach)
    return _erase_decisions(database, community, field, value)


def _erase_decisions(database: Database, community: str, field: str, value: str) -> int:
    erased = 0
    while True:
        with database.write() as connection:
            communities.lock(connection, community)
            chunk = connection.scalars(_matching([community], field, value).limit(CHUNK)).all()
            if not chunk:
                break
            locked = sa.select(decisions.c.id).where(decisions.c.id.in_(chunk))
            ids = set(connection.scalars(locked.order_by(decisions.c.id).with_for_update()))
            before = find_decisions(connection, ids)
            if field == "author":
                ids -= _leave_to_others(connection, chunk, value)
            _delete(connection, community, ids)
            authors.follow(connection, before.values(), find_decisions(connection, before).values())
            communities.note_erasure(connection, community)
        erased += len(chunk)
    database.scrub()
    return erased


def erase_community(database: Database, name: str) -> int:
    """Delete a community with all that is stored for it, and return how many decisions it had.

    If this is cut short, what is left is a sound community with fewer decisions.
    """
    erased = _erase_decisions(database, name, "community", name)
    with database.write() as connection:
        ours = tables.communities.c.name == name
        connection.execute(tables.communities.select().where(ours).with_for_update())  # None comes.
        while ids := connection.scalars(_matching([name], "community", name).limit(CHUNK)).all():
            _delete(connection, name, ids)
            erased += len(ids)
        feeds.keep_numbers(connection, name)
        for table in reversed(tables.metadata.sorted_tables):
            if "community" in table.c:
                connection.execute(table.delete().where(table.c.community == name))
        connection.execute(tables.communities.delete().where(ours))
        communities.create(connection, DEFAULT_COMMUNITY)
    database.scrub()
    return erased


def _leave_to_others(connection: sa.Connection, ids: Collection[str], author: str) -> set[str]:
    """Take an author's name off decisions, and return those that stay for another author."""
    in_chunk = other_authors.c.decision_id.in_(ids)
    connection.execute(other_authors.delete().where(in_chunk, other_authors.c.author == author))
    shared = decisions.c.id.in_(ids), _SHARED
    others = sa.select(sa.func.min(other_authors.c.author))
    next_author = others.where(other_authors.c.decision_id == decisions.c.id).scalar_subquery()
    unnamed = decisions.c.author.is_(None) | (decisions.c.author == author)
    connection.execute(decisions.update().where(*shared, unnamed).values(author=next_author))
    kept = sa.select(decisions.c.id).where(*shared, decisions.c.author.is_not(None))
    return set(connection.scalars(kept))


def _delete(connection: sa.Connection, community: str, ids: Collection[str]) -> None:
    own_ids = sa.select(decisions.c.external_id).where(decisions.c.id.in_(ids))
    copies.erase_as_parent(connection, [community], set(connection.scalars(own_ids)) - {None})
    stood_in = stand_ins.erase(connection, ids)
    ledger = history.rows_by_decision(connection, tables.feedback, "revision", ids)
    trained = {
        id: learned[-1]
        for id, rows in ledger.items()
        if (learned := [row for row in rows if row["batch"] is not None])
    }
    learned_from = stood_in | trained.keys()
    if learned_from:
        seen = sum(row["kind"] != "retraction" for row in trained.values())
        rebuilds.request_for_erasure(connection, community, len(learned_from), seen)
    for table in _DEPENDENT:
        connection.execute(table.delete().where(table.c.decision_id.in_(ids)))
    connection.execute(decisions.delete().where(decisions.c.id.in_(ids)))
    precedents.reopen(connection, ids)


def erase_reports(database: Database, ids: Collection[str], reporter: str) -> None:
    """Delete a reader's reports of these decisions, with their reasons."""
    ordered = sorted(ids)
    for start in range(0, len(ordered), CHUNK):
        with database.write() as connection:
            locked = find_decisions(connection, ordered[start : start + CHUNK], lock=True)
            for decision in locked.values():
                reports.erase(connection, decision, reporter)
    if ordered:
        database.scrub()


def expire(database: Database) -> int:
    """Blank a chunk of the texts that are past their retention, and return how many.

    This keeps no cursor, since a clock that jumps would make one wrong.
    """
    columns = tables.communities.c
    # A community that is still on a tuned encoder needs its texts to leave that encoder.
    due = sa.select(columns.name, columns.retention_days, columns.expired_until)
    due = due.where(columns.retention_days.is_not(None), columns.tuning.is_(None))
    with database.read() as connection:
        rows = connection.execute(due).all()
    expired = sum(_expire(database, name, days, bool(before)) for name, days, before in rows)
    if expired:
        database.scrub()
    return expired


def past_retention(connection: sa.Connection, community: str, days: float) -> int:
    """Count the texts that a retention of so many days would delete now."""
    older = decisions.c.created_at <= time.time() - days * DAY_S
    count = sa.select(sa.func.count()).where(decisions.c.community == community, older)
    return connection.execute(count.where(states.where(states.HAS_TEXT))).scalar_one()


def _expire(database: Database, name: str, days: float, has_expired_before: bool) -> int:
    until = time.time() - days * DAY_S
    query = sa.select(decisions.c.id).where(
        decisions.c.community == name, states.where(states.HAS_TEXT)
    )
    if days:
        query = query.where(decisions.c.created_at <= until)
    with database.read() as connection:
        ids = connection.scalars(query.order_by(decisions.c.created_at).limit(CHUNK)).all()
        examples = copies.all_examples(connection) if ids else set()
    if has_expired_before and not ids:
        return 0
    with database.write() as connection:
        update = tables.communities.update().where(tables.communities.c.name == name)
        connection.execute(update.values(expired_until=until))
        copies.note_examples(connection, ids, examples)
        blank = {"text": "", "reason": None, "likeness": None, "waiting": False}
        blank |= dict.fromkeys([*WITH_TEXT, "draw_key"])
        # Every transaction locks decisions in the order of their ids.
        update_by_id(connection, decisions, dict.fromkeys(sorted(ids), blank))
        expired_words.remove(connection, name, ids)
        precedents.remove(connection, ids)
        appealed = decisions.c.id.in_(ids), decisions.c.appeal == "open"
        connection.execute(decisions.update().where(*appealed).values(waiting=True))
        for table, column in ((tables.reports, "reason"), (tables.appeals, "message")):
            update = table.update().where(table.c.decision_id.in_(ids))
            connection.execute(update.values({column: None}))
    return len(ids)
