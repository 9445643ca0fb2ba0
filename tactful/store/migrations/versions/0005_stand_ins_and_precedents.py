"""Stand-ins for missing labels, precedents, and the guard on the withheld share."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def _partial_index(name: str, column: str, where: str) -> None:
    some = sa.text(where)
    op.create_index(name, "decisions", [column], sqlite_where=some, postgresql_where=some)


def upgrade() -> None:
    op.add_column("decisions", sa.Column("likeness", sa.LargeBinary))
    op.add_column("decisions", sa.Column("precedent", sa.Text))
    op.add_column("feedback", sa.Column("background", sa.Double))
    op.add_column("versions", sa.Column("shift", sa.Double))
    op.add_column(
        "communities",
        sa.Column("guarded_from", sa.BigInteger, nullable=False, server_default=sa.text("0")),
    )
    _partial_index("ix_decisions_precedent", "precedent", "precedent IS NOT NULL")
    _partial_index(
        "ix_decisions_unindexed", "id", "likeness IS NULL AND standing = 'label' AND text != ''"
    )
    op.create_table(
        "stand_ins",
        sa.Column("label_id", sa.BigInteger, nullable=False),
        sa.Column("decision_id", sa.Text, nullable=False),
        sa.Column("target", sa.Double, nullable=False),
        sa.Column("term", sa.Double),
        sa.Column("term_clock", sa.Double),
        sa.PrimaryKeyConstraint("label_id", "decision_id", name="pk_stand_ins"),
    )
    op.create_index("ix_stand_ins_decision", "stand_ins", ["decision_id"])
    op.create_table(
        "precedents",
        sa.Column("decision_id", sa.Text, nullable=False),
        sa.Column("key", sa.BigInteger, nullable=False),
        sa.Column("community", sa.Text, nullable=False),
        sa.Column("rank", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("decision_id", "key", name="pk_precedents"),
    )
    op.create_index("ix_precedents_key", "precedents", ["community", "key", "rank"])
    op.create_table(
        "guard_alerts",
        sa.Column("community", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("since", sa.Double, nullable=False),
        sa.Column("before", sa.Double),
        sa.Column("after", sa.Double, nullable=False),
        sa.Column("rollback_to", sa.BigInteger),
        sa.Column("givers", sa.JSON, nullable=False),
        sa.Column("examples", sa.JSON, nullable=False),
        sa.Column("dismissed", sa.Boolean, nullable=False, server_default=sa.text("False")),
        sa.PrimaryKeyConstraint("community", "kind", name="pk_guard_alerts"),
    )
