"""Record which unlabelled comments stand in for missing labels, and for which label.

A stand-in is not feedback. It counts in the batch that took its label, for as long as that label
stands and nothing is known of its own comment. It belongs to the label as it was first given, so
a label that an undo brings back has the same stand-ins again.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from tactful.bandit.policy import Outcome, Term
from tactful.bandit.stand_ins import HABIT_LABELS, Label, Recent
from tactful.store.db import traces
from tactful.store.db.database import AnyRow, update_by_id
from tactful.store.db.rows import STANDS, label_of, term_columns
from tactful.store.db.tables import decisions, feedback
from tactful.store.db.tables import stand_ins as table

Key = tuple[int, str]  # the row of the label in the ledger, and the stand-in's own decision


@dataclass(frozen=True)
class StandIn:
    label_id: int
    decision_id: str
    outcome: Outcome
    fingerprint: str  # of the outcome's trace
    term: Term | None = None  # None: it is not in the model

    @property
    def key(self) -> Key:
        return self.label_id, self.decision_id


def newest_labels(
    connection: sa.Connection, community: str, waiting: int
) -> dict[int, tuple[str, Label]]:
    """Return the labels that show the sources' habits, with their decisions, oldest first.

    They are the last that were learned and the next that wait, at least `waiting` of those.
    """
    query = sa.select(
        *feedback.c["id", "decision_id", "toxic", "key", "reviewed"],
        *decisions.c["risk", "meant", "action", "reports"],
    ).join_from(feedback, decisions)
    query = query.where(feedback.c.community == community)
    learned = query.where(feedback.c.batch.is_not(None))
    learned = learned.order_by(feedback.c.batch.desc(), feedback.c.id.desc()).limit(HABIT_LABELS)
    next_up = query.where(feedback.c.batch.is_(None)).order_by(feedback.c.id)
    stands = STANDS.label("stands")
    rows = [
        *connection.execute(learned.add_columns(stands)).all()[::-1],
        *connection.execute(next_up.add_columns(stands).limit(max(waiting, HABIT_LABELS))),
    ]
    return {row.id: (row.decision_id, label_of(row)) for row in rows if row.stands}


def of_labels(connection: sa.Connection, label_ids: Collection[int], until: int) -> list[StandIn]:
    """Return the labels' stand-ins, less those whose own comment is known by version `until`."""
    last = sa.select(sa.case((feedback.c.teaches, feedback.c.toxic))).where(
        feedback.c.decision_id == table.c.decision_id, feedback.c.batch <= until
    )
    known = last.order_by(feedback.c.revision.desc()).limit(1).scalar_subquery()
    return _find(connection, table.c.label_id.in_(label_ids), known.is_(None)) if label_ids else []


def displaced(
    connection: sa.Connection, label_ids: Collection[int], decision_ids: Collection[str]
) -> list[StandIn]:
    """Return the stand-ins of labels that are replaced, and those whose comments are now known."""
    either = table.c.label_id.in_(label_ids) | table.c.decision_id.in_(decision_ids)
    return _find(connection, either) if label_ids or decision_ids else []


def _find(connection: sa.Connection, *where: sa.ColumnElement[bool]) -> list[StandIn]:
    query = sa.select(table, *decisions.c["trace", "fingerprint", "meant"]).where(*where)
    query = query.join(decisions, decisions.c.id == table.c.decision_id)
    rows = connection.execute(query.order_by(table.c.label_id, table.c.decision_id))
    return [_stand_in_of(row) for row in rows]


def _stand_in_of(row: AnyRow) -> StandIn:
    trace, fingerprint = traces.of_row(row)
    outcome = Recent(trace, row.meant == "withhold", False).presumed(row.target)
    term = None if row.term is None else Term(row.term, row.term_clock)
    return StandIn(row.label_id, row.decision_id, outcome, fingerprint, term)


def record(
    connection: sa.Connection, backgrounds: Mapping[int, float], new: Sequence[StandIn]
) -> bool:
    """Store the background weights and the stand-ins that were chosen for new labels.

    Return False, and store nothing, if one of the comments has been erased since.
    """
    ids = {each.decision_id for each in new}
    count = sa.select(sa.func.count()).where(decisions.c.id.in_(ids))
    if ids and connection.scalar(count) != len(ids):
        return False
    update_by_id(connection, feedback, {id: {"background": w} for id, w in backgrounds.items()})
    rows = [
        {"label_id": s.label_id, "decision_id": s.decision_id, "target": s.outcome.presumed}
        for s in new
    ]
    if rows:
        connection.execute(table.insert(), rows)
    return True


def mark(connection: sa.Connection, terms: Mapping[Key, Term | None]) -> None:
    update = table.update().where(
        table.c.label_id == sa.bindparam("label"), table.c.decision_id == sa.bindparam("decision")
    )
    rows = [
        {"label": label, "decision": id, **term_columns(term)}
        for (label, id), term in terms.items()
    ]
    if rows:
        connection.execute(update, rows)


def erase(connection: sa.Connection, ids: Collection[str]) -> set[str]:
    """Delete these decisions' records, and return the decisions that were stand-ins.

    Call it before their feedback is deleted.
    """
    delete = table.delete().where(table.c.decision_id.in_(ids)).returning(table.c.decision_id)
    stood_in = set(connection.scalars(delete))
    their_labels = sa.select(feedback.c.id).where(feedback.c.decision_id.in_(ids))
    connection.execute(table.delete().where(table.c.label_id.in_(their_labels)))
    return stood_in
