"""This module lets go of the stand-ins of labels that have all but faded from the model.

One removal keeps up to 40 unlabelled comments as its stand-ins, so on a site that labels only what
it removes, most decisions could otherwise never be pruned. The label gets as much more of the
built-in background in their place, so that it stays balanced in a rebuild and after a rollback.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from tactful.store import communities
from tactful.store.db.database import Database
from tactful.store.db.tables import decisions, feedback, stand_ins
from tactful.store.models import rebuilds

HALF_LIVES = 7  # A label of this age has under 1% of its weight left.
LABELS = 16  # One transaction releases the stand-ins of this many labels.

_MORE_BACKGROUND = (
    feedback.update()
    .where(feedback.c.id == sa.bindparam("label"))
    .values(background=feedback.c.background + sa.bindparam("released"))
)


def horizon(connection: sa.Connection, community: str) -> int:
    """Return the reading of the community's fading clock before which its labels have faded.

    It moves a whole half-life at a time, because each move costs a rebuild.
    """
    query = sa.select(feedback.c.term_clock).where(
        feedback.c.community == community,
        feedback.c.batch.is_not(None),
        feedback.c.term_clock.is_not(None),
    )
    now = connection.scalar(query.order_by(feedback.c.batch.desc(), feedback.c.id.desc()).limit(1))
    return max(0, math.floor(now or 0) - HALF_LIVES)


def release(database: Database, community: str, before: int) -> Iterator[None]:
    """Release the stand-ins of the labels from before a horizon, and yield after each chunk."""
    with database.read() as connection:
        labels = _with_stand_ins(connection, community, before)
    for start in range(0, len(labels), LABELS):
        with database.write() as connection:
            _release(connection, community, labels[start : start + LABELS])
        yield


def _with_stand_ins(connection: sa.Connection, community: str, before: int) -> Sequence[int]:
    """Return the faded labels that have stand-ins. One that an undo has renewed is not faded."""
    ours = feedback.c.community == community
    last = connection.scalar(
        sa.select(sa.func.max(feedback.c.batch)).where(ours, feedback.c.term_clock < before)
    )
    later = feedback.alias()
    renewed = sa.exists().where(
        later.c.decision_id == feedback.c.decision_id,
        later.c.restores == feedback.c.id,
        later.c.batch.is_(None) | (later.c.batch > (last or 0)),
    )
    has_any = sa.exists().where(stand_ins.c.label_id == feedback.c.id)
    query = sa.select(feedback.c.id).where(ours, feedback.c.batch <= (last or 0), has_any, ~renewed)
    return connection.scalars(query.order_by(feedback.c.id)).all()


def _release(connection: sa.Connection, community: str, labels: Sequence[int]) -> None:
    communities.lock(connection, community)
    # SQLite gives the id of an erased last row to the next, which may be another community's.
    ours = sa.select(feedback.c.id).where(
        feedback.c.id.in_(labels), feedback.c.community == community
    )
    theirs = stand_ins.c.label_id.in_(ours)
    unlabelled = decisions.c.id == stand_ins.c.decision_id, decisions.c.verdict.is_(None)
    counts = Counter(connection.scalars(sa.select(stand_ins.c.label_id).where(theirs, *unlabelled)))
    connection.execute(stand_ins.delete().where(theirs))
    if counts:
        rows = [{"label": label, "released": n} for label, n in sorted(counts.items())]
        connection.execute(_MORE_BACKGROUND, rows)
        # As after an erasure, a rebuild that is under way is followed by another.
        rebuilds.owe_erasure(connection, community, counts.total(), seen=0)
