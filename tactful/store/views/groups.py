"""Find the comments that a moderator judges together: an author's, or near-copies."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import sqlalchemy as sa

from tactful.moderation.likeness import Likeness, Sketches
from tactful.moderation.state import StoredDecision
from tactful.store.db import states
from tactful.store.db.tables import decisions as table
from tactful.store.queries import decisions

RECORD = 200  # An author's record covers this many of their newest comments.
MAX_GROUP = 2000
ON_A_CARD = 199  # Further copies get the next card.

Query = TypeVar("Query", bound=sa.Select[*tuple[Any, ...]])


@dataclass(frozen=True)
class AuthorRecord:
    comments: int
    withheld: int  # automatically, and not published since
    removed: int  # A person found these to be toxic.
    approved: int
    reported: int


def record_of(connection: sa.Connection, community: str, author: str) -> AuthorRecord:
    query = sa.select(
        states.value(states.IS_REMOVED).label("removed"),
        states.value(states.IS_APPROVED).label("approved"),
        states.value(f"NOT {states.IS_LABELLED} AND {states.JUDGED} = 'withhold'").label(
            "withheld"
        ),
        table.c.reports,
    )
    rows = connection.execute(_by_author(query, community, author).limit(RECORD)).all()
    return AuthorRecord(
        comments=len(rows),
        withheld=sum(row.withheld for row in rows),
        removed=sum(row.removed for row in rows),
        approved=sum(row.approved for row in rows),
        reported=sum(row.reports > 0 for row in rows),
    )


def unlabelled_of(connection: sa.Connection, community: str, author: str) -> list[str]:
    """Return an author's newest comments that have no label."""
    query = sa.select(table.c.id).where(~states.value(states.IS_LABELLED))
    return list(connection.scalars(_by_author(query, community, author).limit(MAX_GROUP)))


def _by_author(query: Query, community: str, author: str) -> Query:
    theirs = table.c.community == community, table.c.author == author, ~table.c.superseded
    return query.where(*theirs).order_by(table.c.created_at.desc())


def near_copies(
    connection: sa.Connection, community: str, ids: Collection[str], scan: int
) -> Mapping[str, list[str]]:
    """Return each decision's near-copies that have no label, among the newest `scan` comments."""
    wanted = [row for row in decisions.columns(connection, list(ids), "id", "likeness") if row[1]]
    if not wanted:
        return {}
    is_open = ~states.value(states.IS_LABELLED) & ~table.c.superseded
    query = sa.select(table.c.id, sa.case((is_open, table.c.likeness)).label("likeness"))
    query = query.where(table.c.community == community).order_by(table.c.created_at.desc())
    recent = [row for row in connection.execute(query.limit(scan)) if row.likeness]
    sketches = Sketches([Likeness.from_bytes(row.likeness) for row in recent])
    found = {}
    for row in wanted:
        near = (recent[place].id for place in sketches.near(Likeness.from_bytes(row.likeness)))
        found[row.id] = [id for id in near if id != row.id][:MAX_GROUP]
    return found


def held_with(connection: sa.Connection, decision: StoredDecision) -> list[StoredDecision]:
    """Return the other copies that share a held copy's card, oldest first."""
    if not decision.is_held_copy:
        return []
    query = decisions.ALL.where(
        table.c.precedent == decision.precedent,
        states.where(states.IS_HELD_COPY),
        table.c.id != decision.id,
    )
    return decisions.fetch(connection, query.order_by(table.c.id).limit(ON_A_CARD))
