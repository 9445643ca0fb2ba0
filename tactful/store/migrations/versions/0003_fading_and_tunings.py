"""Evidence fades, and the encoder is tuned on the ledger."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("feedback", sa.Column("term_clock", sa.Double))
    op.add_column("communities", sa.Column("tuning", sa.Text))
    op.add_column("communities", sa.Column("next_tuning", sa.Text))
    op.add_column(
        "communities",
        sa.Column("tunes_encoder", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.execute("UPDATE communities SET tunes_encoder = TRUE WHERE name = 'default'")
    op.create_table(
        "tunings",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("open", sa.Boolean),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("updated_at", sa.Double, nullable=False),
        sa.Column("owner", sa.Text),
        sa.Column("fingerprint", sa.Text),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("labels", sa.Integer, nullable=False),
        sa.Column("detail", sa.Text),
        sa.Column("checks", sa.JSON),
        sa.Column("checksum", sa.Text),
        sa.Column("weights", sa.LargeBinary),
        sa.PrimaryKeyConstraint("id", name="pk_tunings"),
        sa.UniqueConstraint("open", name="uq_tunings_open"),
    )
    op.create_table(
        "tuning_labels",
        sa.Column("tuning", sa.Text, nullable=False),
        sa.Column("decision_id", sa.Text, nullable=False),
        sa.Column("toxic", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("tuning", "decision_id", name="pk_tuning_labels"),
        sa.ForeignKeyConstraint(["tuning"], ["tunings.id"], name="fk_tuning_labels_tuning"),
    )
