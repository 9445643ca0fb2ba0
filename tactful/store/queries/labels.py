"""Read the labels that stand.

Such a label is a decision's last feedback, where that says whether the comment was toxic. A label
on a rule's decision is about the rule, so it is not among them. Nor is one that must not teach.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from tactful.store.db.rows import KEEPS_TEXTS, STANDS
from tactful.store.db.tables import communities, decisions, feedback

RARER_KIND = 0.01  # the least share of the labels that the rarer kind must have

OPTED_IN = feedback.c.community.in_(
    sa.select(communities.c.name).where(communities.c.tunes_encoder, KEEPS_TEXTS)
)


@dataclass(frozen=True)
class LearnedLabel:
    decision_id: str
    toxic: bool


def newest(connection: sa.Connection, community: str, limit: int) -> list[LearnedLabel]:
    """Return a community's newest labels, in the order in which the model learned them."""
    query = (
        sa.select(feedback.c.decision_id, feedback.c.toxic)
        .where(feedback.c.community == community, feedback.c.batch.is_not(None), STANDS)
        .order_by(feedback.c.batch.desc(), feedback.c.id.desc())
    )
    return [LearnedLabel(*row) for row in connection.execute(query.limit(limit))][::-1]


def of_both_kinds(labels: Sequence[LearnedLabel]) -> bool:
    """Return whether there are enough of each kind to tune or check an encoder on."""
    toxic = sum(label.toxic for label in labels)
    return min(toxic, len(labels) - toxic) >= max(1, RARER_KIND * len(labels))


def without_text(connection: sa.Connection, community: str) -> int:
    """Count the labels whose text is gone, and which another encoder could not read again."""
    query = sa.select(sa.func.count()).select_from(feedback.join(decisions))
    query = query.where(feedback.c.community == community, STANDS, decisions.c.text == "")
    return connection.execute(query).scalar_one()


def text_loss(community: str, count: int) -> str:
    """Return the message with which a change of model is refused."""
    return (
        f"{community!r} has {count:,} labels whose texts are gone, and this policy, prior or "
        "encoder could not learn from them. Go back to the last settings, or set "
        "TACTFUL_ACCEPT_TEXT_LOSS=true"
    )


def offered(connection: sa.Connection, since: float, limit: int) -> int:
    """Count, up to `limit`, the labels since a time in the communities that opt in to tuning."""
    rows = sa.select(feedback.c.id).where(OPTED_IN, STANDS, feedback.c.created_at > since)
    count = sa.select(sa.func.count()).select_from(rows.limit(limit).subquery())
    return connection.execute(count).scalar_one()
