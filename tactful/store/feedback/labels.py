"""The labels that stand: each decision's last feedback, where it says what the comment was."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from tactful.store.communities import KEEPS_TEXTS
from tactful.store.db.tables import communities, decisions, feedback

RARER_KIND = 0.01  # the least share of it

_later = feedback.alias()
STANDS = sa.and_(
    feedback.c.toxic.is_not(None),
    ~sa.exists().where(
        _later.c.decision_id == feedback.c.decision_id, _later.c.revision > feedback.c.revision
    ),
)
OPTED_IN = feedback.c.community.in_(
    sa.select(communities.c.name).where(communities.c.tunes_encoder, KEEPS_TEXTS)
)


@dataclass(frozen=True)
class Label:
    decision_id: str
    toxic: bool


def newest(connection: sa.Connection, community: str, limit: int) -> list[Label]:
    """In the order that the model took them."""
    query = (
        sa.select(feedback.c.decision_id, feedback.c.toxic)
        .where(feedback.c.community == community, feedback.c.batch.is_not(None), STANDS)
        .order_by(feedback.c.batch.desc(), feedback.c.id.desc())
    )
    return [Label(*row) for row in connection.execute(query.limit(limit))][::-1]


def of_both_kinds(found: Sequence[Label]) -> bool:
    """An encoder cannot be tuned or checked on the labels of a site that gives one kind only."""
    toxic = sum(label.toxic for label in found)
    return min(toxic, len(found) - toxic) >= max(1, RARER_KIND * len(found))


def without_text(connection: sa.Connection, community: str) -> int:
    """How many could not be read again by another encoder."""
    lost = sa.select(sa.func.count()).select_from(feedback.join(decisions))
    ours = feedback.c.community == community
    return connection.execute(lost.where(ours, STANDS, decisions.c.text == "")).scalar_one()


def text_loss(community: str, count: int) -> str:
    """Why a change of model is refused."""
    return (
        f"{community!r} has {count:,} labels whose texts are gone, and this policy, prior or "
        "encoder could not learn from them. Go back to the last settings, or set "
        "TACTFUL_ACCEPT_TEXT_LOSS=true"
    )


def offered(connection: sa.Connection, since: float, limit: int) -> int:
    """How many the communities that opt in have got since a time, counted up to `limit`."""
    rows = sa.select(feedback.c.id).where(OPTED_IN, STANDS, feedback.c.created_at > since)
    return connection.execute(
        sa.select(sa.func.count()).select_from(rows.limit(limit).subquery())
    ).scalar_one()
