"""This module keeps, for each author, the number of their comments that stand as published.

In shadow mode a comment counts only if it would have been published.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa

from tactful.moderation.records import Comment
from tactful.moderation.rules.applying import Approvals
from tactful.store.db.tables import authors as table
from tactful.store.db.tables import decisions

Changes = Counter[tuple[str, str]]  # by community and author

APPROVED = sa.and_(
    decisions.c.author.is_not(None),
    ~decisions.c.superseded,
    sa.case(
        (decisions.c.standing == "label", ~decisions.c.verdict),
        else_=(sa.func.coalesce(decisions.c.meant, decisions.c.action) == "publish")
        & decisions.c.verdict.is_not(sa.true()),
    ),
)
_ADD = sa.text(
    "INSERT INTO authors (community, author, approved) VALUES (:name, :who, :change) "
    "ON CONFLICT (community, author) DO UPDATE SET approved = authors.approved + excluded.approved"
)
_DROP_EMPTY = table.delete().where(
    table.c.community == sa.bindparam("name"),
    table.c.author == sa.bindparam("who"),
    table.c.approved <= 0,
)
_OF_DECISIONS = sa.select(decisions.c.community, decisions.c.author, APPROVED).where(
    decisions.c.id.in_(sa.bindparam("ids"))
)


def among(connection: sa.Connection, ids: Collection[str]) -> Changes:
    """Return what these decisions now add to their authors' counts."""
    rows = connection.execute(_OF_DECISIONS, {"ids": list(ids)}) if ids else ()
    return Counter((community, author) for community, author, approved in rows if approved)


def change(connection: sa.Connection, changes: Changes) -> None:
    """Change the counts. Call it once in a transaction, after its decisions are locked.

    An author with no such comment has no row, so an erasure leaves no name behind.
    """
    rows = [{"name": n, "who": who, "change": by} for (n, who), by in sorted(changes.items()) if by]
    if rows:
        connection.execute(_ADD, rows)
    if lowered := [row for row in rows if changes[str(row["name"]), str(row["who"])] < 0]:
        connection.execute(_DROP_EMPTY, lowered)


@contextmanager
def following(connection: sa.Connection, ids: Collection[str]) -> Iterator[None]:
    """Make the counts follow whatever the block does to these locked decisions."""
    before = among(connection, ids)
    yield
    changes = among(connection, ids)
    changes.subtract(before)
    change(connection, changes)


def forget(connection: sa.Connection, communities: Collection[str], author: str) -> None:
    """Delete an author's counts, which outlast the decisions that are pruned."""
    theirs = table.c.community.in_(communities), table.c.author == author
    connection.execute(table.delete().where(*theirs))


def counts(connection: sa.Connection, community: str, names: Collection[str]) -> Counter[str]:
    query = sa.select(table.c.author, table.c.approved).where(table.c.community == community)
    rows = connection.execute(query.where(table.c.author.in_(names))) if names else ()
    return Counter({author: approved for author, approved in rows})  # noqa: C416


def approvals(connection: sa.Connection, community: str, comments: Sequence[Comment]) -> Approvals:
    """Return the counts of these comments' authors."""
    found = Approvals(counts(connection, community, {c.author for c in comments if c.author}))
    if ids := {c.external_id for c in comments if c.external_id and c.author in found.by_author}:
        query = sa.select(decisions.c.author, decisions.c.external_id, APPROVED)
        query = query.where(decisions.c.community == community, decisions.c.external_id.in_(ids))
        found.counted = {(author, id) for author, id, stands in connection.execute(query) if stands}
    return found
