"""Read what it takes to pick comments for the adviser, to ask about one, and to measure it."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from tactful.bandit.policy import Array
from tactful.bandit.worth import DAY_S
from tactful.moderation.advising import leads, questions
from tactful.moderation.advising.leads import Answered
from tactful.moderation.advising.questions import Example, Question
from tactful.moderation.advising.weighing import Agreement
from tactful.moderation.state import StoredDecision
from tactful.store.db import states, traces
from tactful.store.db.database import AnyRow
from tactful.store.db.tables import advice, feedback
from tactful.store.db.tables import decisions as table
from tactful.store.queries import decisions

RECENT, RECENT_S = 500, 2 * DAY_S  # Picks are made among so many comments, of this long.
COUNTED, COUNTED_S = 2000, 7 * DAY_S  # The share is kept over so many, of this long.
ANSWERS, LABELS, EXAMPLES = 500, 300, 4
COPY = 0.95  # With this cosine between their topics, an example would give the verdict away.

_IS_ASKED = sa.exists().where(advice.c.decision_id == table.c.id)


@dataclass(frozen=True)
class Candidate:
    id: str
    risk: float
    withheld: bool
    has_images: bool
    topic: Array


def _topic(packed: bytes) -> Array:
    return leads.topic_of(traces.unpack(packed))


def traffic(connection: sa.Connection, community: str) -> tuple[int, float]:
    """Return the number of the newest comments, and since when they have come."""
    since = time.time() - COUNTED_S
    newest = sa.select(*table.c["created_at", "meant"]).where(
        table.c.community == community, table.c.created_at > since
    )
    rows = newest.order_by(table.c.created_at.desc()).limit(COUNTED).subquery()
    figures = sa.func.count(rows.c.meant), sa.func.min(rows.c.created_at)
    count, first = connection.execute(sa.select(*figures)).one()
    return count, first or since


def candidates(connection: sa.Connection, community: str) -> list[Candidate]:
    """Return the newest comments that the model decided, and that nobody has looked at."""
    newest = sa.select(table.c.id).where(
        table.c.community == community, table.c.created_at > time.time() - RECENT_S
    )
    ids = newest.order_by(table.c.created_at.desc()).limit(RECENT).subquery()
    query = sa.select(*table.c["id", "risk", "meant", "images", "trace"])
    query = query.join_from(ids, table, table.c.id == ids.c.id).where(
        table.c.ground.in_(["risk", "exploration", "review"]),
        *(table.c[name].is_(None) for name in ("ruled_by", "precedent", "verdict", "appeal")),
        sa.func.coalesce(table.c.part, "title").in_(["title", "images"]),
        table.c.text != "",
        ~table.c.superseded,
        ~table.c.recalled,
        ~_IS_ASKED,
    )
    return [
        Candidate(row.id, row.risk, row.meant == "withhold", bool(row.images), _topic(row.trace))
        for row in connection.execute(query.order_by(table.c.id.desc()))
    ]


def _answers(connection: sa.Connection, community: str, setup: str, *more: str) -> Sequence[AnyRow]:
    query = sa.select(advice.c.verdict.label("said"), advice.c.cause, *table.c[("verdict", *more)])
    query = query.join_from(advice, table, table.c.id == advice.c.decision_id).where(
        advice.c.community == community,
        advice.c.setup == setup,
        advice.c.verdict.in_(["ok", "toxic"]),
    )
    return connection.execute(query.order_by(advice.c.created_at.desc()).limit(ANSWERS)).all()


def answered(connection: sa.Connection, community: str, setup: str) -> list[Answered]:
    """Return the newest answers. Where a person has labelled the comment, that counts instead."""
    return [
        Answered(_topic(r.trace), r.risk, r.said == "toxic" if r.verdict is None else r.verdict)
        for r in _answers(connection, community, setup, "risk", "trace")
    ]


def agreement(connection: sa.Connection, community: str, setup: str) -> Agreement:
    found = Counter[str]()
    for row in _answers(connection, community, setup, "audit_share"):
        kind = "checked" if row.cause == "check" or row.audit_share else "judged"
        if row.verdict is None:
            found["unjudged"] += 1
        else:
            found[kind] += 1
            found[f"{kind}_wrong"] += row.verdict != (row.said == "toxic")
    return Agreement(**found)


def agreement_by_day(
    connection: sa.Connection, community: str, first: int
) -> list[tuple[int, bool]]:
    """Return the day of each answer that has a person's label, and whether the two agree."""
    query = sa.select(advice.c.created_at, advice.c.verdict.label("said"), table.c.verdict)
    query = query.join_from(advice, table, table.c.id == advice.c.decision_id).where(
        advice.c.community == community,
        advice.c.created_at >= first * DAY_S,
        advice.c.verdict.in_(["ok", "toxic"]),
        table.c.verdict.is_not(None),
    )
    rows = connection.execute(query)
    return [(int(at // DAY_S), toxic == (said == "toxic")) for at, said, toxic in rows]


def labelled(connection: sa.Connection, community: str) -> Sequence[AnyRow]:
    """Return the newest comments whose words a person has labelled, newest first."""
    labels = sa.select(feedback.c.decision_id).where(
        feedback.c.community == community, feedback.c.kind == "label"
    )
    learned = labels.where(feedback.c.batch.is_not(None))
    ids = [
        *connection.scalars(labels.where(feedback.c.batch.is_(None)).limit(LABELS)),
        *connection.scalars(learned.order_by(feedback.c.batch.desc()).limit(LABELS)),
    ]
    text = sa.func.substr(table.c.text, 1, questions.MAX_EXAMPLE).label("text")
    query = sa.select(*table.c["id", "verdict", "trace", "risk"], text, _IS_ASKED.label("is_asked"))
    query = query.where(
        table.c.id.in_(ids), table.c.part.is_(None), states.where(states.SETS_PRECEDENT)
    )
    return connection.execute(query.order_by(table.c.judged_at.desc())).all()


def newest_with_text(connection: sa.Connection, community: str, limit: int) -> Sequence[str]:
    query = sa.select(table.c.id).where(
        table.c.community == community, states.where(states.HAS_TEXT)
    )
    return connection.scalars(query.order_by(table.c.created_at.desc()).limit(limit)).all()


def question(
    connection: sa.Connection, decision: StoredDecision, guidelines: str | None
) -> Question:
    parent = None if decision.parent_text else decisions.parent_of(connection, decision)
    return Question(
        decision,
        guidelines,
        parent=decision.parent_text or (parent.text if parent else None),
        parent_decision=parent.id if parent else None,
        examples=_examples(connection, decision),
    )


def _examples(connection: sa.Connection, decision: StoredDecision) -> list[Example]:
    """Return the labelled comments that are most like a comment, of both kinds."""
    rows = [row for row in labelled(connection, decision.community) if row.id != decision.id]
    own = decisions.columns(connection, [decision.id], "trace")
    if not rows or not own:
        return []
    cosines = np.array([_topic(row.trace) for row in rows]) @ _topic(own[0].trace)
    found: list[Example] = []
    for place in np.argsort(-cosines, kind="stable"):
        row = rows[place]
        gives_it_away = decision.is_labelled and cosines[place] >= COPY
        has_room = sum(each.toxic == row.verdict for each in found) < EXAMPLES // 2
        if has_room and not gives_it_away and not questions.speaks_to_the_adviser(row.text):
            found.append(Example(row.id, row.text, row.verdict))
    return found
