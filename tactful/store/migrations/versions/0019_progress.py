"""Count what learning has changed, and let earlier versions of the rules keep their examples."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def _add(table: str, name: str, kind: type[sa.types.TypeEngine[Any]], default: object) -> None:
    op.add_column(
        table, sa.Column(name, kind, nullable=False, server_default=sa.text(repr(default)))
    )


def upgrade() -> None:
    op.add_column("decisions", sa.Column("untaught", sa.Text))
    for name in ("removed_untaught", "restored_untaught"):
        _add("tallies", name, sa.BigInteger, 0)
    op.execute("UPDATE tallies SET removed_untaught = removed, restored_untaught = restored")
    _add("notifications", "weekly", sa.Boolean, False)
    _add("notifications", "weekly_at", sa.Double, 0)
    op.add_column("rule_versions", sa.Column("older_examples", sa.JSON(none_as_null=True)))
