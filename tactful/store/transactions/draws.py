"""Give the copies of a doubtful comment one chance of being published, and not one each."""

from collections.abc import Sequence

import sqlalchemy as sa

from tactful.moderation.exploring import RECENT, DrawnTexts
from tactful.moderation.likeness import Likeness
from tactful.moderation.records import NewDecision
from tactful.store.db.tables import decisions
from tactful.store.queries import edits

_NEWEST = (
    sa.select(decisions.c.draw_key, decisions.c.likeness)
    .where(decisions.c.community == sa.bindparam("community"), sa.text("draw_key IS NOT NULL"))
    .order_by(decisions.c.created_at.desc())
    .limit(RECENT)
)


def lock_names(rows: Sequence[NewDecision]) -> set[edits.CommentId]:
    """Return what to lock with the comments' ids, so that two replicas draw for copies in turn."""
    return {(new.comment.community, "\0draws") for new in rows if new.draw_key is not None}


def for_first_copies(connection: sa.Connection, rows: Sequence[NewDecision]) -> list[NewDecision]:
    """Return the decisions, with the draw taken back wherever a copy has had one."""
    names = {new.comment.community for new in rows if new.draw_key is not None}
    drawn = {name: _drawn_in(connection, name) for name in names}
    return [
        new if new.draw_key is None else drawn[new.comment.community].limit(new) for new in rows
    ]


def _drawn_in(connection: sa.Connection, community: str) -> DrawnTexts:
    drawn = DrawnTexts()
    for key, packed in reversed(connection.execute(_NEWEST, {"community": community}).all()):
        drawn.add(key, Likeness.from_bytes(packed) if packed else None)
    return drawn
