"""The counts of decisions that are deleted for their age, and the key that created a community."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def _always(name: str, kind: Any, key: bool = False) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, primary_key=key)


def upgrade() -> None:
    for name, kind in {"pruned_until": sa.Double, "forgotten_until": sa.BigInteger}.items():
        column: sa.Column[Any] = sa.Column(name, kind, nullable=False, server_default=sa.text("0"))
        op.add_column("communities", column)
    op.add_column("communities", sa.Column("created_by", sa.Text))
    op.create_index("ix_communities_creator", "communities", ["created_by"])
    op.create_table(
        "pruned_audits",
        _always("community", sa.Text, key=True),
        _always("day", sa.Integer, key=True),
        _always("meant", sa.Text, key=True),
        _always("share", sa.Double, key=True),
        _always("flagged", sa.Boolean, key=True),
        _always("doubtful", sa.Boolean, key=True),
        _always("audits", sa.BigInteger),
        _always("risks", sa.Double),
    )
    op.create_table(
        "pruned_hits",
        _always("community", sa.Text, key=True),
        _always("rule", sa.Text, key=True),
        _always("hits", sa.BigInteger),
    )
