"""Of the texts that a site has posted under one id, the last is current.

The others are superseded: the site no longer shows them, so nothing is said to it about them.
"""

import zlib
from collections.abc import Sequence

import sqlalchemy as sa

from tactful.moderation.records import Comment
from tactful.store.db.database import AnyRow
from tactful.store.db.tables import decisions, reversals

_LOCKS, _LOCK_CLASS = 4096, 0x65646974  # fewer than PostgreSQL has room for; "edit"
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
    """Make two replicas that got texts for one id store them one after the other."""
    names = {
        (c.community, c.external_id) for c in comments if c.external_id and c.origin == "decide"
    }
    if names and connection.dialect.name == "postgresql":
        locks = {zlib.crc32(repr(name).encode()) % _LOCKS for name in names}
        connection.execute(_TAKE_LOCKS, {"locks": sorted(locks)})


def make_current(connection: sa.Connection, stored: Sequence[AnyRow]) -> None:
    """Take the decisions that have just been posted, in order. One may be an edit back."""
    if not (last := {(r.community, r.external_id): r for r in stored if r.origin == "decide"}):
        return
    asked = {"communities": list({name for name, _ in last}), "ids": [id for _, id in last]}
    older = [
        row.id
        for row in connection.execute(_CURRENT, asked)
        if (posted := last.get((row.community, row.external_id))) and posted.id != row.id
    ]
    back = [row.id for row in last.values() if row.superseded]
    if older or back:
        update = decisions.update().where(decisions.c.id == sa.bindparam("decision"))
        in_lock_order = sorted(older + back)
        connection.execute(
            update, [{"decision": id, "superseded": id not in back} for id in in_lock_order]
        )
    if back:  # the answer says what stands, which these may no longer do
        connection.execute(reversals.delete().where(reversals.c.decision_id.in_(back)))
