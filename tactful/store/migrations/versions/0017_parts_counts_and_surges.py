"""A comment has a title, a name and images. Rules count over time, and raids are found."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"

_STRIKES = "standing = 'label' AND verdict AND author IS NOT NULL AND origin != 'import'"
_JUDGES_A_NAME = "standing = 'label' AND part IN ('author_name', 'author_url')"


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.text("False"))


def _partial(name: str, table: str, where: str, *columns: str) -> None:
    op.create_index(
        name, table, list(columns), sqlite_where=sa.text(where), postgresql_where=sa.text(where)
    )


def upgrade() -> None:
    for name in ("part", "title", "author_name", "author_url"):
        op.add_column("decisions", sa.Column(name, sa.Text))
    op.add_column("decisions", sa.Column("images", sa.JSON(none_as_null=True)))
    op.add_column("decisions", _flag("answers_urgent"))
    op.add_column("decisions", _flag("brief"))
    op.add_column("decisions", sa.Column("judged_at", sa.Double))
    op.execute(
        "UPDATE decisions SET judged_at = (SELECT max(created_at) FROM feedback "
        "WHERE feedback.decision_id = decisions.id) WHERE standing = 'label'"
    )
    _partial("ix_decisions_strikes", "decisions", _STRIKES, "community", "author", "judged_at")
    _partial("ix_decisions_names", "decisions", _JUDGES_A_NAME, "community", "author_name")
    _partial("ix_decisions_websites", "decisions", _JUDGES_A_NAME, "community", "author_url")

    op.add_column("rule_versions", sa.Column("ends_at", sa.Double))
    _partial("ix_rule_versions_ending", "rule_versions", "ends_at IS NOT NULL", "ends_at")
    op.add_column(
        "notifications",
        sa.Column("surge_at", sa.Double, nullable=False, server_default=sa.text("0")),
    )
    op.create_table(
        "recent_texts",
        sa.Column("key", sa.BigInteger, primary_key=True),
        sa.Column("created_at", sa.Double, primary_key=True),
        sa.Column("post", sa.Text, primary_key=True),
        sa.Column("decision_id", sa.Text, nullable=False),
        sa.Column("community", sa.Text, nullable=False),
        sa.Column("until", sa.Double, nullable=False),
        sa.Column("sketch", sa.LargeBinary, nullable=False),
    )
    op.create_index("ix_recent_texts_until", "recent_texts", ["until"])
    op.create_index("ix_recent_texts_decision", "recent_texts", ["decision_id"])
    op.create_table(
        "surge_comments",
        sa.Column("decision_id", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("community", sa.Text, nullable=False),
        sa.Column("found_at", sa.Double, nullable=False),
        _flag("announced"),
        _flag("dismissed"),
    )
    op.create_index("ix_surge_comments_community", "surge_comments", ["community", "kind"])
