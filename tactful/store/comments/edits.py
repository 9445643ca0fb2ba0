"""This module tracks edits: of the texts that a site posts under one id, the last is current.

The others are superseded: the site no longer shows them, so nothing is said to it about them.
"""

import zlib
from collections.abc import Collection, Sequence

import sqlalchemy as sa

from tactful.moderation.records import Comment
from tactful.store.comments import authors
from tactful.store.db.database import AnyRow, update_by_id
from tactful.store.db.tables import decisions, reversals

# PostgreSQL has room for more locks than this. The number of their class spells "edit".
_LOCKS, _LOCK_CLASS = 4096, 0x65646974
_TAKE_LOCKS = sa.text(
    f"SELECT pg_advisory_xact_lock({_LOCK_CLASS}, n) FROM unnest(CAST(:locks AS int[])) AS n"
)
_CURRENT = sa.select(*decisions.c["id", "community", "external_id"]).where(
    decisions.c.community.in_(sa.bindparam("communities")),
    decisions.c.external_id.in_(sa.bindparam("ids")),
    decisions.c.origin == "decide",
    ~decisions.c.superseded,
)


def take_turns(connection: sa.Connection, comments: Sequence[Comment]) -> None:
    """Lock the comments' ids, so that two replicas store texts for one id one after the other."""
    names = {
        (c.community, c.external_id) for c in comments if c.external_id and c.origin == "decide"
    }
    if names and connection.dialect.name == "postgresql":
        locks = {zlib.crc32(repr(name).encode()) % _LOCKS for name in names}
        connection.execute(_TAKE_LOCKS, {"locks": sorted(locks)})


def make_current(
    connection: sa.Connection, stored: Sequence[AnyRow], fresh: Collection[str]
) -> authors.Changes:
    """Make the last of these decisions under each id current, and supersede that id's others.

    `stored` is in the order of posting. A superseded text that is posted again becomes current.
    Return what that changes in the authors' counts, which do not hold the `fresh` decisions yet.
    """
    if not (last := {(r.community, r.external_id): r for r in stored if r.origin == "decide"}):
        return authors.Changes()
    asked = {"communities": list({name for name, _ in last}), "ids": [id for _, id in last]}
    older = [
        row.id
        for row in connection.execute(_CURRENT, asked)
        if (posted := last.get((row.community, row.external_id))) and posted.id != row.id
    ]
    back = [row.id for row in last.values() if row.superseded]
    in_lock_order = {id: {"superseded": id not in back} for id in sorted(older + back)}
    if not in_lock_order:
        return authors.Changes()
    locked = sa.select(decisions.c.id).where(decisions.c.id.in_(in_lock_order))
    connection.execute(locked.order_by(decisions.c.id).with_for_update(key_share=True))
    counted = [id for id in in_lock_order if id not in fresh]
    before = authors.among(connection, counted)
    update_by_id(connection, decisions, in_lock_order)
    if back:  # The answer tells the site what stands, so earlier reversals may be out of date.
        connection.execute(reversals.delete().where(reversals.c.decision_id.in_(back)))
    changes = authors.among(connection, counted)
    changes.subtract(before)
    return changes
