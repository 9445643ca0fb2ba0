"""Leases, appeals, notifications, the category of a verdict, and the transparency counts."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_FLAG = """
    UPDATE decisions SET flagged_at = CASE WHEN urgent OR ground = 'review' THEN created_at
        ELSE (SELECT min(created_at) FROM reports WHERE decision_id = decisions.id) END,
        reports_seen = CASE WHEN standing = 'label' THEN reports ELSE 0 END
    WHERE urgent OR ground = 'review' OR reports > 0
"""
_OVERRULED = "standing = 'label' AND meant IS NOT NULL AND verdict = (meant = 'publish')"
# A day has a tally for each replica. These counts go into its first.
_TALLY_OVERRULED = f"""
    UPDATE tallies SET removed = found.removed, restored = found.restored
    FROM (
        SELECT community, {{day}} AS day, sum(CASE WHEN verdict THEN 1 ELSE 0 END) AS removed,
            sum(CASE WHEN verdict THEN 0 ELSE 1 END) AS restored
        FROM decisions WHERE {_OVERRULED} GROUP BY 1, 2
    ) AS found
    WHERE tallies.community = found.community AND tallies.day = found.day AND tallies.slot = (
        SELECT min(slot) FROM tallies t WHERE t.community = found.community AND t.day = found.day
    )
"""
_EVENTS = """
    SELECT community, created_at, 'withheld' AS measure, CASE WHEN ruled_by IS NOT NULL THEN 'rule'
        WHEN precedent IS NOT NULL THEN 'precedent' ELSE 'model' END AS ground
    FROM decisions WHERE origin = 'decide' AND action = 'withhold'
    UNION ALL
    SELECT d.community, f.created_at, CASE WHEN d.verdict THEN 'removed' ELSE 'restored' END,
        CASE WHEN f.reviewed THEN 'moderator' ELSE 'site' END
    FROM decisions d JOIN feedback f ON f.decision_id = d.id
        AND f.revision = (SELECT max(revision) FROM feedback WHERE decision_id = d.id)
    WHERE d.standing = 'label' AND d.origin != 'import' AND f.key != 'import'
        AND d.verdict != (d.origin = 'decide' AND d.action = 'withhold')
    UNION ALL
    SELECT d.community, r.created_at, 'reports', ''
    FROM reports r JOIN decisions d ON d.id = r.decision_id
    UNION ALL
    SELECT community, created_at, 'reversals', '' FROM reversals
"""
_COUNT_EVENTS = f"""
    INSERT INTO daily_counts (community, day, slot, measure, ground, category, step, count)
    SELECT community, {{day}}, -1, measure, ground, '', 0, count(*) FROM ({_EVENTS}) AS events
    GROUP BY 1, 2, 4, 5
"""


def _always(name: str, kind: Any, default: object = None, key: bool = False) -> sa.Column[Any]:
    value = None if default is None else sa.text(repr(default))
    return sa.Column(name, kind, nullable=False, server_default=value, primary_key=key)


def _partial(name: str, table: str, where: str, columns: str) -> None:
    some = sa.text(where)
    op.create_index(name, table, columns.split(), sqlite_where=some, postgresql_where=some)


def upgrade() -> None:
    _add_columns()
    _add_tables()
    op.execute(_FLAG)
    op.execute("UPDATE alerts SET until = since + CASE WHEN dismissed THEN 3600 ELSE 0 END")
    _add_indexes()
    # A cast rounds in PostgreSQL and cuts in SQLite, which may have no floor().
    in_days = "created_at / 86400"
    days = in_days if op.get_bind().dialect.name == "sqlite" else f"floor({in_days})"
    for statement in (_TALLY_OVERRULED, _COUNT_EVENTS):
        op.execute(statement.format(day=f"CAST({days} AS INTEGER)"))


def _add_columns() -> None:
    added = {
        "decisions": [
            sa.Column("flagged_at", sa.Double),
            _always("reports_seen", sa.Integer, 0),
            sa.Column("closed_by", sa.Integer),
            sa.Column("appeal", sa.Text),
            sa.Column("named_category", sa.Text),
            _always("announced", sa.Boolean, False),
        ],
        "feedback": [sa.Column("category", sa.Text)],
        "reserves": [sa.Column("category", sa.Text)],
        "reversals": [sa.Column("appeal", sa.Text)],
        "tallies": [_always("removed", sa.BigInteger, 0), _always("restored", sa.BigInteger, 0)],
        "alerts": [_always("until", sa.Double, 0)],
    }
    for table, columns in added.items():
        for column in columns:
            op.add_column(table, column)


def _add_tables() -> None:
    op.create_table(
        "leases",
        _always("decision_id", sa.Text, key=True),
        _always("community", sa.Text),
        _always("holder", sa.Text),
        _always("until", sa.Double),
    )
    op.create_table(
        "appeals",
        _always("decision_id", sa.Text, key=True),
        _always("created_at", sa.Double),
        sa.Column("message", sa.Text),
        sa.Column("against", sa.Text),
        sa.Column("answered_at", sa.Double),
        sa.Column("answered_by", sa.Text),
        sa.Column("answer", sa.Integer),
    )
    op.create_table(
        "daily_counts",
        _always("community", sa.Text, key=True),
        _always("day", sa.Integer, key=True),
        _always("slot", sa.Integer, key=True),
        _always("measure", sa.Text, key=True),
        _always("ground", sa.Text, key=True),
        _always("category", sa.Text, key=True),
        _always("step", sa.Integer, key=True),
        _always("count", sa.BigInteger),
    )
    op.create_table(
        "notifications",
        _always("community", sa.Text, key=True),
        _always("addresses", sa.JSON),
        _always("with_text", sa.Boolean),
        sa.Column("wait_minutes", sa.Double),
        sa.Column("console_url", sa.Text),
        _always("urgent_at", sa.Double),
        _always("waiting_at", sa.Double),
        _always("due_at", sa.Double),
        _always("failures", sa.Integer),
        sa.Column("error", sa.Text),
    )


def _add_indexes() -> None:
    op.create_index("ix_leases_community", "leases", ["community"])
    _partial("ix_appeals_open", "appeals", "answered_at IS NULL", "against")
    op.drop_index("ix_decisions_author", "decisions")
    _partial(
        "ix_decisions_author", "decisions", "author IS NOT NULL", "community author created_at"
    )
    waiting = "waiting AND NOT superseded"
    _partial(
        "ix_decisions_flagged",
        "decisions",
        f"flagged_at IS NOT NULL AND {waiting}",
        "community flagged_at priority urgent ground action standing reports reports_seen appeal "
        "waiting superseded id",
    )
    withheld = f"meant = 'withhold' AND verdict IS NULL AND {waiting}"
    _partial("ix_decisions_withheld", "decisions", withheld, "community priority")
    audits = f"audit_order IS NOT NULL AND {waiting}"
    _partial("ix_decisions_audits_waiting", "decisions", audits, "community audit_order")
    unannounced = f"urgent AND NOT announced AND {waiting}"
    _partial("ix_decisions_unannounced", "decisions", unannounced, "community created_at")
