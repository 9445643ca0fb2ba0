"""Each giver's feedback, superseded texts, what the site was told, and erasures that are owed."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_UNSENT = (
    "meant IS NOT NULL AND NOT superseded AND coalesce(shown, action) != CASE "
    "WHEN standing = 'label' AND verdict THEN 'withhold' "
    "WHEN standing = 'label' THEN 'publish' ELSE action END"
)
_MARK_SUPERSEDED = """
    UPDATE decisions SET superseded = true WHERE id IN (
        SELECT id FROM (
            SELECT id, row_number() OVER (
                PARTITION BY community, external_id ORDER BY created_at DESC, id DESC
            ) AS place
            FROM decisions WHERE origin = 'decide' AND external_id IS NOT NULL
        ) AS texts WHERE place > 1
    )
"""
# Where a rebuild is due at once, the last erasure may still be in the model.
_COUNT_APPLIED = """
    UPDATE communities SET erasures_applied = CASE
        WHEN rebuild_at <= 0 AND erasures > 0 THEN erasures - 1 ELSE erasures END
"""


def _always(name: str, kind: Any, default: object = None) -> sa.Column[Any]:
    given = None if default is None else sa.text(repr(default))
    return sa.Column(name, kind, nullable=False, server_default=given)


def _partial_index(name: str, table: str, columns: list[str], where: str) -> None:
    some = sa.text(where)
    op.create_index(name, table, columns, sqlite_where=some, postgresql_where=some)


def upgrade() -> None:
    op.add_column("decisions", _always("superseded", sa.Boolean, False))
    op.add_column("communities", _always("erasures_applied", sa.BigInteger, 0))
    op.add_column("communities", _always("paused_at", sa.Double, 0))
    op.add_column("feedback", sa.Column("promotes", sa.Integer))
    op.add_column("feeds", _always("tried_at", sa.Double, 0))
    op.add_column("feeds", _always("gone", sa.Boolean, False))
    op.add_column("alerts", _always("undone", sa.Integer, 0))
    op.execute(_MARK_SUPERSEDED)
    op.execute(_COUNT_APPLIED)
    _partial_index("ix_decisions_unsent", "decisions", ["community"], _UNSENT)
    _partial_index("ix_decisions_texts", "decisions", ["community", "created_at"], "text != ''")
    op.create_table(
        "other_authors",
        _always("decision_id", sa.Text),
        _always("author", sa.Text),
        _always("community", sa.Text),
        sa.PrimaryKeyConstraint("decision_id", "author", name="pk_other_authors"),
    )
    op.create_index("ix_other_authors_author", "other_authors", ["community", "author"])
    op.create_table(
        "reserves",
        _always("decision_id", sa.Text),
        _always("number", sa.Integer),
        _always("community", sa.Text),
        _always("created_at", sa.Double),
        _always("version", sa.BigInteger),
        _always("kind", sa.Text),
        sa.Column("toxic", sa.Boolean),
        _always("reward", sa.Double),
        _always("key", sa.Text),
        _always("surprising", sa.Boolean),
        _always("reviewed", sa.Boolean),
        _always("withdrawn", sa.Boolean, False),
        sa.PrimaryKeyConstraint("decision_id", "number", name="pk_reserves"),
    )
    op.create_index("ix_reserves_version", "reserves", ["community", "version"])
    op.create_index("ix_reserves_time", "reserves", ["created_at"])
    op.create_table(
        "withdrawals",
        _always("decision_id", sa.Text),
        _always("turn", sa.Integer),
        _always("community", sa.Text),
        _always("created_at", sa.Double),
        _always("version", sa.BigInteger),
        _always("revision", sa.Integer),
        _always("number", sa.Integer),
        _always("withdrawn", sa.Boolean),
        _always("key", sa.Text),
        _always("how", sa.Text),
        sa.PrimaryKeyConstraint("decision_id", "turn", name="pk_withdrawals"),
    )
    op.create_index("ix_withdrawals_version", "withdrawals", ["community", "version"])
    _partial_index("ix_withdrawals_undos", "withdrawals", ["created_at"], "how = 'undo'")
