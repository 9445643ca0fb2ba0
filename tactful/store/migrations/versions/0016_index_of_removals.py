"""Index the toxic labels, so that a card finds the removals that its comment is like."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    where = sa.text("toxic")
    columns = ["community", "id"]
    op.create_index(
        "ix_feedback_toxic", "feedback", columns, sqlite_where=where, postgresql_where=where
    )
