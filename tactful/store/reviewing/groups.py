"""This module finds the comments that a moderator judges together: an author's, or near-copies."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import sqlalchemy as sa

from tactful.moderation.likeness import HASHES, NEAR, Likeness
from tactful.store.comments import decisions
from tactful.store.db.database import AnyRow
from tactful.store.db.tables import decisions as table

RECORD = 200  # An author's record covers this many of their newest comments.
MAX_GROUP = 2000

Query = TypeVar("Query", bound=sa.Select[*tuple[Any, ...]])


@dataclass(frozen=True)
class AuthorRecord:
    comments: int
    withheld: int  # automatically, and not published since
    removed: int  # A person found these to be toxic.
    approved: int
    reported: int


def record_of(connection: sa.Connection, community: str, author: str) -> AuthorRecord:
    query = sa.select(*table.c["standing", "verdict", "meant", "reports"])
    rows = connection.execute(_by_author(query, community, author).limit(RECORD)).all()
    labels = [row.verdict for row in rows if row.standing == "label"]
    return AuthorRecord(
        comments=len(rows),
        withheld=sum(row.standing != "label" and row.meant == "withhold" for row in rows),
        removed=labels.count(True),
        approved=labels.count(False),
        reported=sum(row.reports > 0 for row in rows),
    )


def unlabelled_of(connection: sa.Connection, community: str, author: str) -> list[str]:
    """Return an author's newest comments that have no label."""
    query = sa.select(table.c.id).where(table.c.standing.is_distinct_from("label"))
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
    is_open = table.c.standing.is_distinct_from("label") & ~table.c.superseded
    query = sa.select(table.c.id, sa.case((is_open, table.c.likeness)).label("likeness"))
    query = query.where(table.c.community == community).order_by(table.c.created_at.desc())
    recent = [row for row in connection.execute(query.limit(scan)) if row.likeness]
    sketches = np.frombuffer(b"".join(map(_sketch, recent)), np.uint8).reshape(-1, HASHES)
    found = {}
    for row in wanted:
        same = (sketches == np.frombuffer(_sketch(row), np.uint8)).sum(axis=1)
        near = (recent[place].id for place in np.flatnonzero(same >= NEAR * HASHES))
        found[row.id] = [id for id in near if id != row.id][:MAX_GROUP]
    return found


def _sketch(row: AnyRow) -> bytes:
    """Return a sketch. A text that is too short for one gets one that only its copies share."""
    likeness = Likeness.from_bytes(row.likeness)
    return likeness.sketch or likeness.toxic_key.to_bytes(8, signed=True) * (HASHES // 8)
