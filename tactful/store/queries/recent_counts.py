"""Count an author's recent posts and removals, and a text's recent copies.

Each query stops at the limit that a rule asks about, so none reads an author's history.
"""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from tactful.moderation.likeness import Likeness, Sketches
from tactful.store.db import states
from tactful.store.db.database import Database, insert_new
from tactful.store.db.rows import Row
from tactful.store.db.tables import decisions, recent_texts

# Two texts that have 70% in common share one of these keys 92 times in 100.
KEYS, KEY_BYTES = 6, 3
SPARE = 20  # further rows that are read, for texts that share a key by chance, and for edits
CHUNK = 2000

_THEIRS = (
    decisions.c.community == sa.bindparam("community"),
    decisions.c.author == sa.bindparam("author"),
)
_SINCE, _UNTIL = (sa.bindparam(name, type_=sa.Double) for name in ("since", "until"))
_MOST = sa.bindparam("most", type_=sa.Integer)
_IS_FIRST_TEXT = decisions.c.posted_at.is_(None) | (decisions.c.posted_at == decisions.c.created_at)
_POSTS = (
    sa.select(decisions.c.id)
    .where(*_THEIRS, decisions.c.created_at > _SINCE, decisions.c.created_at < _UNTIL)
    .where(sa.text("origin IN ('decide', 'score')"), _IS_FIRST_TEXT)
    .limit(_MOST)
)
_REMOVED = (
    sa.select(sa.func.coalesce(decisions.c.external_id, decisions.c.id))
    .where(*_THEIRS, decisions.c.judged_at > _SINCE, decisions.c.judged_at < _UNTIL)
    .where(states.where(states.STRIKES))
    .limit(_MOST)
)
_UNDER_KEYS = sa.text(
    " UNION ALL ".join(
        f"SELECT * FROM (SELECT post, sketch FROM recent_texts WHERE key = :key{n} "
        f"AND created_at > :since ORDER BY created_at DESC LIMIT :most) AS under{n}"
        for n in range(KEYS)
    )
)


@dataclass(frozen=True)
class Span:
    """One author's comments in a community, between two times."""

    community: str
    author: str
    since: float
    until: float = 1e18


def posts(connection: sa.Connection, span: Span, most: int) -> int:
    """Count, up to `most`, the comments that an author sent. An edit is no further one."""
    return len(connection.execute(_POSTS, vars(span) | {"most": most}).all())


def removals(connection: sa.Connection, span: Span, most: int) -> int:
    """Count an author's comments that people removed, at least up to `most`."""
    return len(set(connection.scalars(_REMOVED, vars(span) | {"most": most + SPARE})))


def keys(community: str, likeness: Likeness) -> list[int]:
    salt = int.from_bytes(hashlib.sha256(community.encode()).digest()[:8], signed=True)
    sketch = likeness.comparable
    bands = (sketch[KEY_BYTES * n : KEY_BYTES * (n + 1)] for n in range(KEYS))
    return [salt ^ (n << 8 * KEY_BYTES | int.from_bytes(band)) for n, band in enumerate(bands)]


def copies(
    connection: sa.Connection, community: str, likeness: Likeness, since: float, most: int
) -> set[str]:
    """Return the posts that are near-copies of a text, at least up to `most` of them."""
    values = {f"key{n}": key for n, key in enumerate(keys(community, likeness))}
    rows = connection.execute(_UNDER_KEYS, {**values, "since": since, "most": most + SPARE}).all()
    if not rows:
        return set()
    sketches = Sketches([Likeness(0, 0, bytes(row.sketch)) for row in rows])
    return {rows[place].post for place in sketches.near(likeness)}


@dataclass(frozen=True)
class RecentText:
    community: str
    post: str
    decision_id: str
    created_at: float
    until: float
    likeness: Likeness


def remember(connection: sa.Connection, texts: Sequence[RecentText]) -> None:
    rows: list[Row] = []
    for text in texts:
        row = vars(text) | {"sketch": text.likeness.comparable}
        rows += [row | {"key": key} for key in keys(text.community, text.likeness)]
    if rows:
        connection.execute(insert_new(connection, recent_texts), rows)


def expire(database: Database) -> int:
    """Delete a chunk of the texts that no rule can count any more, and return how many rows."""
    old = sa.select(recent_texts.c.until).where(recent_texts.c.until < time.time())
    with database.read() as connection:
        ends = connection.scalars(old.order_by(recent_texts.c.until).limit(CHUNK)).all()
    if ends:
        with database.write() as connection:
            connection.execute(recent_texts.delete().where(recent_texts.c.until <= ends[-1]))
    return len(ends)
