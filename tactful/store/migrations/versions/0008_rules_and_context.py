"""Rules, the decisions that they made, each author's count, and a comment's context."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_TEXTS = "ruled_by ignored_by read_as author_role parent_id parent_text thread url"
_COUNT_APPROVED = """
    INSERT INTO authors (community, author, approved)
    SELECT community, author, count(*) FROM decisions
    WHERE author IS NOT NULL AND NOT superseded AND CASE
        WHEN standing = 'label' THEN NOT verdict
        ELSE coalesce(meant, action) = 'publish' AND verdict IS NOT TRUE END
    GROUP BY community, author
"""


def _always(name: str, kind: Any, **more: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **more)


def _sparse_index(name: str, *columns: str, where: str) -> None:
    some = sa.text(f"{where} IS NOT NULL")
    op.create_index(
        name, "decisions", ["community", *columns], sqlite_where=some, postgresql_where=some
    )


def upgrade() -> None:
    for name in _TEXTS.split():
        op.add_column("decisions", sa.Column(name, sa.Text))
    op.add_column("decisions", sa.Column("author_since", sa.Double))
    _sparse_index("ix_decisions_ruled", "ruled_by", "verdict", "meant", where="ruled_by")
    _sparse_index("ix_decisions_ignored", "ignored_by", "verdict", "meant", where="ignored_by")
    _sparse_index("ix_decisions_parent", "parent_id", where="parent_text")
    for name in ("ruled", "ruled_published"):
        op.add_column("tallies", _always(name, sa.BigInteger, server_default=sa.text("0")))
    op.create_table(
        "rule_versions",
        _always("community", sa.Text),
        _always("version", sa.BigInteger),
        _always("created_at", sa.Double),
        _always("key", sa.Text),
        _always("summary", sa.Text),
        _always("rules", sa.JSON),
        sa.PrimaryKeyConstraint("community", "version", name="pk_rule_versions"),
    )
    op.create_table(
        "authors",
        _always("community", sa.Text),
        _always("author", sa.Text),
        _always("approved", sa.BigInteger),
        sa.PrimaryKeyConstraint("community", "author", name="pk_authors"),
    )
    op.execute(_COUNT_APPROVED)
