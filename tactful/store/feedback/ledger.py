"""The trainer's side of the feedback ledger: what waits, and which batch took each row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from tactful.bandit.policy import Outcome, Term
from tactful.bandit.stand_ins import Label
from tactful.store.comments import traces
from tactful.store.communities import rewards_of
from tactful.store.db.tables import communities, decisions, feedback, undoes
from tactful.store.feedback import stand_ins
from tactful.store.feedback.intake import IMPORT

# While learning is switched off, only undos are taken, with the rows that they undo.
_undo = feedback.alias()
_TRAINABLE = sa.or_(
    sa.exists().where(communities.c.name == feedback.c.community, communities.c.learning),
    undoes(feedback),
    sa.exists().where(
        _undo.c.decision_id == feedback.c.decision_id,
        _undo.c.revision > feedback.c.revision,
        undoes(_undo),
    ),
)


@dataclass(frozen=True)
class Entry:
    """A row of the ledger, with what its decision kept."""

    id: int
    decision_id: str
    revision: int
    created_at: float
    outcome: Outcome
    fingerprint: str  # of the outcome's trace
    batch: int | None
    term: Term | None
    retraction: bool  # it only takes out the row before it
    given_id: int = 0  # the row as it was first given, before any undo brought it back
    background: float | None = None  # None: its stand-ins are not chosen yet
    label: Label | None = None  # None: it does not say what the comment was


@dataclass(frozen=True)
class Backlog:
    rows: int
    since: float
    first_id: int


def backlogs(connection: sa.Connection) -> dict[str, Backlog]:
    """Untrained rows by community. There is no cursor: ids commit out of order."""
    query = (
        sa.select(
            feedback.c.community,
            sa.func.count(),
            sa.func.min(feedback.c.created_at),
            sa.func.min(feedback.c.id),
        )
        .where(feedback.c.batch.is_(None), _TRAINABLE)
        .group_by(feedback.c.community)
    )
    return {name: Backlog(*rest) for name, *rest in connection.execute(query)}


def untrained(connection: sa.Connection, community: str, limit: int) -> list[Entry]:
    ours = feedback.c.community == community
    return _entries(connection, ours, feedback.c.batch.is_(None), _TRAINABLE, limit=limit)


def replaced_by(connection: sa.Connection, batch: Sequence[Entry]) -> list[Entry]:
    """The rows of earlier batches that this one replaces."""
    first: dict[str, int] = {}
    for entry in batch:
        first[entry.decision_id] = min(entry.revision, first.get(entry.decision_id, entry.revision))
    revised = [id for id, revision in first.items() if revision > 1]
    history = _entries(connection, feedback.c.decision_id.in_(revised)) if revised else []
    return [entry for entry in history if entry.revision == first[entry.decision_id] - 1]


def next_batch(
    connection: sa.Connection, community: str, after: int, until: int
) -> tuple[int, list[Entry]] | None:
    """The first batch in (after, until], less the rows that were replaced by version `until`."""
    ours = feedback.c.community == community
    version = connection.scalar(
        sa.select(sa.func.min(feedback.c.batch)).where(
            ours, feedback.c.batch > after, feedback.c.batch <= until
        )
    )
    if version is None:
        return None
    later = feedback.alias()
    replaced = sa.exists().where(
        later.c.decision_id == feedback.c.decision_id,
        later.c.revision > feedback.c.revision,
        later.c.batch <= until,
    )
    return version, _entries(connection, ours, feedback.c.batch == version, ~replaced)


def taken_by(connection: sa.Connection, community: str, version: int) -> list[Entry]:
    return _entries(connection, feedback.c.community == community, feedback.c.batch == version)


def all_there(connection: sa.Connection, batch: Sequence[Entry]) -> bool:
    """Return False if any of the rows has been erased since it was read."""
    there = sa.select(*feedback.c["id", "decision_id"]).where(
        feedback.c.id.in_([entry.id for entry in batch])
    )
    # SQLite gives the id of a deleted last row to the next.
    return set(map(tuple, connection.execute(there))) == {(e.id, e.decision_id) for e in batch}


def mark(
    connection: sa.Connection, terms: Mapping[int, Term | None], batch: int | None = None
) -> None:
    """Store each row's term and, for rows that are new to the model, the batch that took them."""
    update = feedback.update().where(feedback.c.id == sa.bindparam("row"))
    taken = {} if batch is None else {"batch": batch}
    rows = [
        {"row": id, "term": term and term.value, "term_clock": term and term.clock, **taken}
        for id, term in terms.items()
    ]
    if rows:
        connection.execute(update, rows)


def _entries(
    connection: sa.Connection, *where: sa.ColumnElement[bool], limit: int | None = None
) -> list[Entry]:
    kept = ("action", "trace", "fingerprint", "published_ok", "published_toxic", "withheld")
    of_label = ("risk", "meant", "reports")
    given = feedback.alias()
    query = (
        sa.select(feedback, *decisions.c[kept + of_label], given.c.background.label("brings"))
        .join_from(feedback, decisions)
        .join(given, given.c.id == sa.func.coalesce(feedback.c.restores, feedback.c.id))
        .where(*where)
    )
    rows = connection.execute(query.order_by(feedback.c.id).limit(limit))
    return [
        Entry(
            row.id,
            row.decision_id,
            row.revision,
            row.created_at,
            Outcome(
                trace,
                row.action,
                rewards_of(row),
                row.toxic,
                row.key == IMPORT,
                row.reviewed,
                row.brings or 0.0,
            ),
            fingerprint,
            row.batch,
            None if row.term is None else Term(row.term, row.term_clock or 0.0),
            row.kind == "retraction",
            row.restores or row.id,
            row.brings,
            None if row.toxic is None else stand_ins.label_of(row),
        )
        for row in rows
        for trace, fingerprint in [traces.of_row(row)]
    ]
