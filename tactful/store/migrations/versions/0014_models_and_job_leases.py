"""A community has a model and perhaps a next one, and background jobs share one kind of lease."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("communities", sa.Column("next_fingerprint", sa.Text))
    # `fingerprint` named the settings that could serve a community, and `earlier` its own model.
    op.execute(
        """UPDATE communities SET
        fingerprint = coalesce(earlier, fingerprint),
        next_fingerprint = CASE
            WHEN rebuild_for IS NOT NULL THEN rebuild_for
            WHEN earlier != fingerprint AND next_earlier IS NULL THEN fingerprint
            WHEN coalesce(tuning, '') != coalesce(next_tuning, '')
                THEN coalesce(earlier, fingerprint)
        END"""
    )
    op.execute("UPDATE communities SET next_tuning = NULL WHERE next_fingerprint IS NULL")
    for column in ("earlier", "next_earlier", "rebuild_for"):
        op.execute(f"ALTER TABLE communities DROP COLUMN {column}")
    op.execute("ALTER TABLE tunings DROP COLUMN owner")
    op.create_table(
        "job_leases",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("holder", sa.Text, nullable=False),
        sa.Column("until", sa.Double, nullable=False),
    )
