"""Take labels that have all but faded out of the model, to free their stand-ins.

One removal keeps up to 40 unlabelled comments as its stand-ins, so on a site that labels only what
it removes, most decisions could otherwise never be pruned. The labels stay in the ledger, but a
rebuild begins after them. Leaving them in without their stand-ins would not do: the model would go
on rehearsing the false alarms that they then teach.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from tactful.store.db import tables
from tactful.store.db.database import Database
from tactful.store.db.rows import STANDS
from tactful.store.db.tables import IMPORT, feedback, stand_ins
from tactful.store.queries import communities, rebuilds
from tactful.store.queries.communities import Community

HALF_LIVES = 7  # A label of this age has under 1% of its weight left.
LABELS = 16  # One transaction releases the stand-ins of this many labels.

_MORE_BACKGROUND = (
    feedback.update()
    .where(feedback.c.id == sa.bindparam("label"))
    .values(background=feedback.c.background + sa.bindparam("released"))
)


def forget(database: Database, name: str, half_life: int) -> int:
    """Take the faded labels out of a community's model, and return its `forgotten_until`.

    Each such step costs a rebuild, so it waits until a further half-life of labels has faded. It is
    not taken where it would free no stand-in.
    """
    with database.read() as connection:
        found = communities.find(connection, [name])
        if not found:
            return 0
        [community] = found
        if not half_life or not _version_before(
            connection, community, half_life * (HALF_LIVES + 1)
        ):
            return community.forgotten_until
        until = _version_before(connection, community, half_life * HALF_LIVES)
        theirs = sa.select(sa.func.count()).where(
            stand_ins.c.label_id == feedback.c.id,
            feedback.c.community == name,
            feedback.c.batch.between(community.forgotten_until + 1, until),
        )
        freed = connection.execute(theirs).scalar_one()
        if not freed:
            return community.forgotten_until
    row = tables.communities.c
    same = row.created_at == community.created_at, row.forgotten_until == community.forgotten_until
    with database.write() as connection:
        update = tables.communities.update().where(row.name == name, *same)
        if not connection.execute(update.values(forgotten_until=until)).rowcount:
            return community.forgotten_until  # Another worker has been quicker.
        # As after an erasure, a rebuild that is just ending is followed by another.
        rebuilds.request_for_erasure(connection, name, freed, seen=0)
    return until


def _version_before(connection: sa.Connection, community: Community, count: int) -> int:
    """Return the last version before the newest `count` labels in the model, or 0 if none is.

    Each of these labels has aged the earlier ones, which an imported label does not.
    """
    if community.feedback_seen < count:
        return 0
    query = sa.select(feedback.c.batch).where(
        feedback.c.community == community.name,
        feedback.c.batch > community.forgotten_until,
        feedback.c.key != IMPORT,
        STANDS,
    )
    oldest = connection.scalar(query.order_by(feedback.c.batch.desc()).offset(count - 1).limit(1))
    return oldest - 1 if oldest else 0


def release(database: Database, community: str, until: int) -> Iterator[None]:
    """Release the stand-ins of the labels up to a forgotten version, and yield after each chunk."""
    later = feedback.alias()
    is_renewed = sa.exists().where(  # An undo has brought it back since.
        later.c.decision_id == feedback.c.decision_id,
        later.c.restores == feedback.c.id,
        later.c.batch.is_(None) | (later.c.batch > until),
    )
    has_any = sa.exists().where(stand_ins.c.label_id == feedback.c.id)
    forgotten = sa.select(feedback.c.id).where(
        feedback.c.community == community, feedback.c.batch <= until, has_any, ~is_renewed
    )
    with database.read() as connection:
        ids = connection.scalars(forgotten.order_by(feedback.c.id)).all()
    for start in range(0, len(ids), LABELS):
        with database.write() as connection:
            communities.hold(connection, community)
            chunk = forgotten.where(feedback.c.id.in_(ids[start : start + LABELS]))
            _release(connection, connection.scalars(chunk).all())
        yield


def _release(connection: sa.Connection, label_ids: Sequence[int]) -> None:
    """Put the built-in background in the stand-ins' place, in case an undo brings a label back."""
    delete = stand_ins.delete().where(stand_ins.c.label_id.in_(label_ids))
    counts = Counter(connection.scalars(delete.returning(stand_ins.c.label_id)))
    rows = [{"label": label, "released": n} for label, n in sorted(counts.items())]
    if rows:
        connection.execute(_MORE_BACKGROUND, rows)
