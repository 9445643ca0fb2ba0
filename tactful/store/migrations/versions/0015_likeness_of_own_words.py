"""Have the likeness of each comment with a quotation or an address computed again.

A likeness no longer covers quoted words, and tells two images apart. A worker files the labelled
decisions that have no likeness.
"""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

_SIGNS = (">", "&gt;", "[", "/", "From: ", "Original Message", *"\u202b\u202d\u202e\u2067\u2068")


def upgrade() -> None:
    decisions = sa.table("decisions", sa.column("id"), sa.column("text"), sa.column("likeness"))
    precedents = sa.table("precedents", sa.column("decision_id"))
    has_markup = sa.or_(*(decisions.c.text.like(f"%{sign}%") for sign in _SIGNS))
    is_outdated = sa.and_(decisions.c.likeness.is_not(None), has_markup)
    outdated = sa.select(decisions.c.id).where(is_outdated)
    op.execute(precedents.delete().where(precedents.c.decision_id.in_(outdated)))
    op.execute(decisions.update().where(is_outdated).values(likeness=None))
