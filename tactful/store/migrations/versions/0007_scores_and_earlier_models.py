"""Each decision's scores, and the model that each community had before the upgrade."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("decisions", sa.Column("scores", sa.JSON(none_as_null=True)))
    op.add_column(
        "decisions", sa.Column("urgent", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("communities", sa.Column("earlier", sa.Text))
    op.add_column("communities", sa.Column("next_earlier", sa.Text))
    # A community that has learned nothing has no fingerprint, but its decisions may yet get labels.
    op.execute(
        "UPDATE communities SET earlier = coalesce(fingerprint, (SELECT fingerprint FROM decisions "
        "WHERE community = communities.name ORDER BY created_at DESC LIMIT 1))"
    )
    op.execute("UPDATE communities SET next_earlier = earlier")
