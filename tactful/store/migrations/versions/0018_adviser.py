"""A community may have an adviser, whose answer can stand in place of a decision."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

_BY_LABEL = (
    "WHEN standing = 'label' AND verdict THEN 'withhold' WHEN standing = 'label' THEN 'publish' "
    "WHEN recalled THEN 'withhold'"
)
_IN_QUEUE = "waiting AND NOT superseded"


def _not_null(name: str, kind: Any, default: object = None) -> sa.Column[Any]:
    server_default = None if default is None else sa.text(repr(default))
    return sa.Column(name, kind, nullable=False, server_default=server_default)


def _partial(name: str, table: str, where: str, *columns: str) -> None:
    op.create_index(
        name, table, list(columns), sqlite_where=sa.text(where), postgresql_where=sa.text(where)
    )


def upgrade() -> None:
    op.add_column("communities", sa.Column("guidelines", sa.Text))
    op.add_column("communities", _not_null("adviser", sa.Text, "off"))
    op.add_column("communities", _not_null("adviser_share", sa.Double, 0.05))
    op.add_column("decisions", sa.Column("advised", sa.Text))
    for table in ("feedback", "reserves"):
        op.add_column(table, _not_null("target", sa.Double, 1))
    _change_indexes()
    op.create_table(
        "advice",
        sa.Column("decision_id", sa.Text, primary_key=True),
        _not_null("community", sa.Text),
        _not_null("created_at", sa.Double),
        _not_null("cause", sa.Text),
        _not_null("state", sa.Text, "waiting"),
        _not_null("tries", sa.Integer, 0),
        *(_not_null(name, sa.Double) for name in ("chance", "noise")),
        sa.Column("answered_at", sa.Double),
        *(
            sa.Column(name, sa.Text)
            for name in ("setup", "verdict", "category", "reason", "action")
        ),
        _not_null("retracted", sa.Boolean, False),
    )
    op.create_index("ix_advice_time", "advice", ["community", "created_at"])
    _partial("ix_advice_waiting", "advice", "state = 'waiting'", "community", "tries", "created_at")
    op.create_table(
        "advice_sources",
        sa.Column("decision_id", sa.Text, primary_key=True),
        sa.Column("source", sa.Text, primary_key=True),
    )
    op.create_index("ix_advice_sources_source", "advice_sources", ["source"])
    op.create_table(
        "adviser_usage",
        sa.Column("community", sa.Text, primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True),
        *(
            _not_null(name, sa.BigInteger)
            for name in ("calls", "failures", "tokens_in", "tokens_out")
        ),
    )


def _change_indexes() -> None:
    for name in ("flagged", "withheld", "unsent"):
        op.drop_index(f"ix_decisions_{name}", "decisions")
    _partial(
        "ix_decisions_flagged",
        "decisions",
        f"flagged_at IS NOT NULL AND {_IN_QUEUE}",
        *("community", "flagged_at", "priority", "urgent", "ground", "action", "standing"),
        *("reports", "reports_seen", "appeal", "waiting", "superseded", "id"),
        *("precedent", "recalled", "advised"),
    )
    withheld = (
        f"CASE {_BY_LABEL} ELSE coalesce(advised, meant, action) END = 'withhold' "
        f"AND verdict IS NULL AND {_IN_QUEUE}"
    )
    _partial("ix_decisions_withheld", "decisions", withheld, "community", "priority")
    unsent = (
        "meant IS NOT NULL AND NOT superseded "
        f"AND coalesce(shown, action) != CASE {_BY_LABEL} ELSE coalesce(advised, action) END"
    )
    _partial("ix_decisions_unsent", "decisions", unsent, "community")
