"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _rewards() -> list[sa.Column[float]]:
    names = ("published_ok", "published_toxic", "withheld")
    return [sa.Column(name, sa.Double, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "secrets",
        sa.Column("name", sa.Text),
        sa.Column("value", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_secrets"),
    )
    op.create_table(
        "communities",
        sa.Column("name", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
        *_rewards(),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("feedback_seen", sa.BigInteger, nullable=False),
        sa.Column("trained_at", sa.Double, nullable=False),
        sa.Column("fingerprint", sa.Text),
        sa.Column("rebuild_at", sa.Double),
        sa.Column("rebuild_for", sa.Text),
        sa.PrimaryKeyConstraint("name", name="pk_communities"),
    )
    op.create_table(
        "decisions",
        sa.Column("id", sa.Text),
        sa.Column("community", sa.Text, nullable=False),
        sa.Column("external_id", sa.Text),
        sa.Column("author", sa.Text),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("text_hash", sa.LargeBinary, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("risk", sa.Double, nullable=False),
        sa.Column("uncertainty", sa.Double, nullable=False),
        sa.Column("propensity", sa.Double),
        sa.Column("explored", sa.Boolean, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("policy", sa.Text, nullable=False),
        sa.Column("model_version", sa.BigInteger, nullable=False),
        *_rewards(),
        sa.Column("trace", sa.LargeBinary, nullable=False),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_decisions"),
        sa.ForeignKeyConstraint(["community"], ["communities.name"], name="fk_decisions_community"),
        sa.UniqueConstraint(
            "community",
            "external_id",
            "text_hash",
            name="uq_decisions_community_external_id_text_hash",
        ),
    )
    op.create_table(
        "feedback",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite")),
        sa.Column("decision_id", sa.Text, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("community", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("toxic", sa.Boolean),
        sa.Column("reward", sa.Double, nullable=False),
        sa.Column("batch", sa.BigInteger),
        sa.Column("term", sa.Double),
        sa.PrimaryKeyConstraint("id", name="pk_feedback"),
        sa.ForeignKeyConstraint(["decision_id"], ["decisions.id"], name="fk_feedback_decision_id"),
        sa.UniqueConstraint("decision_id", "revision", name="uq_feedback_decision_id_revision"),
    )
    op.create_index("ix_feedback_batch", "feedback", ["community", "batch", "id"])
    untrained = sa.text("batch IS NULL")
    op.create_index(
        "ix_feedback_untrained",
        "feedback",
        ["community", "id"],
        sqlite_where=untrained,
        postgresql_where=untrained,
    )
    op.create_table(
        "snapshots",
        sa.Column("community", sa.Text),
        sa.Column("version", sa.BigInteger),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("checksum", sa.Text, nullable=False),
        sa.Column("weights", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("community", "version", name="pk_snapshots"),
        sa.ForeignKeyConstraint(["community"], ["communities.name"], name="fk_snapshots_community"),
    )
