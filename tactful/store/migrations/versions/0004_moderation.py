"""What a moderation team needs: controls, a queue, undo, keys and a feed of reversals."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def _always(name: str, kind: type[sa.types.TypeEngine], default: object = None) -> sa.Column:  # type: ignore[type-arg]
    given = None if default is None else sa.text(repr(default))
    return sa.Column(name, kind, nullable=False, server_default=given)


def upgrade() -> None:
    added = {
        "communities": [
            sa.Column("exploration", sa.Double),
            sa.Column("risk_ceiling", sa.Double),
            _always("exploring", sa.Boolean, True),
            _always("learning", sa.Boolean, True),
            _always("explore_by_review", sa.Boolean, False),
            _always("shadow", sa.Boolean, False),
            _always("audit_share", sa.Double, 0.02),
            sa.Column("silence_hours", sa.Double),
            sa.Column("retention_days", sa.Double),
            sa.Column("rule", sa.Text),
            _always("edits", sa.BigInteger, 0),
            _always("erasures", sa.BigInteger, 0),
            _always("silence_until", sa.Double, 0),
            _always("expired_until", sa.Double, 0),
        ],
        "decisions": [
            _always("origin", sa.Text, "decide"),
            _always("ground", sa.Text, "risk"),
            sa.Column("rule", sa.Text),
            sa.Column("meant", sa.Text),
            sa.Column("audit_share", sa.Double),
            sa.Column("audit_order", sa.Double),
            _always("priority", sa.Double, 0),
            _always("waiting", sa.Boolean, False),
            _always("reports", sa.Integer, 0),
            sa.Column("standing", sa.Text),
            sa.Column("verdict", sa.Boolean),
            sa.Column("shown", sa.Text),
        ],
        "feedback": [
            _always("key", sa.Text, "local"),
            _always("surprising", sa.Boolean, False),
            _always("reviewed", sa.Boolean, False),
            sa.Column("restores", sa.BigInteger),
            _always("withdrawn", sa.Boolean, False),
        ],
    }
    for table, columns in added.items():
        for column in columns:
            op.add_column(table, column)
    last = "FROM feedback WHERE decision_id = decisions.id ORDER BY revision DESC LIMIT 1"
    op.execute(
        "UPDATE decisions SET meant = action, "
        "ground = CASE WHEN explored THEN 'exploration' ELSE 'risk' END, "
        f"standing = (SELECT kind {last}), verdict = (SELECT toxic {last})"
    )
    op.create_index("ix_decisions_time", "decisions", ["community", "created_at"])
    op.create_index("ix_decisions_queue", "decisions", ["community", "waiting", "priority"])
    audit = ["audit_order", "audit_share", "meant", "verdict", "waiting"]
    for name, indexed in {"author": ["author"], "audit": audit}.items():
        some = sa.text(f"{indexed[0]} IS NOT NULL")
        op.create_index(
            f"ix_decisions_{name}",
            "decisions",
            ["community", *indexed],
            sqlite_where=some,
            postgresql_where=some,
        )
    if op.get_bind().dialect.name == "postgresql":  # weights do not compress, and trying is slow
        op.execute("ALTER TABLE snapshots ALTER weights SET STORAGE EXTERNAL")
    _new_tables()


def _new_tables() -> None:
    def create(name: str, key: list[str], *columns: sa.Column) -> None:  # type: ignore[type-arg]
        op.create_table(name, *columns, sa.PrimaryKeyConstraint(*key, name=f"pk_{name}"))

    create(
        "versions",
        ["community", "version"],
        _always("community", sa.Text),
        _always("version", sa.BigInteger),
        _always("created_at", sa.Double),
        _always("feedback_seen", sa.BigInteger),
        _always("rebuilt", sa.Boolean),
    )
    op.create_index("ix_versions_time", "versions", ["community", "created_at"])
    create(
        "tallies",
        ["community", "day", "slot"],
        _always("community", sa.Text),
        _always("day", sa.Integer),
        _always("slot", sa.Integer),
        _always("decided", sa.BigInteger),
        _always("published", sa.BigInteger),
    )
    op.execute(
        "INSERT INTO tallies SELECT community, floor(created_at / 86400), 0, count(*), "
        "count(*) FILTER (WHERE action = 'publish') FROM decisions GROUP BY 1, 2"
    )
    create(
        "reports",
        ["decision_id", "reporter"],
        _always("decision_id", sa.Text),
        _always("reporter", sa.Text),
        _always("created_at", sa.Double),
        sa.Column("reason", sa.Text),
    )
    create(
        "feeds",
        ["community"],
        _always("community", sa.Text),
        _always("last", sa.BigInteger, 0),
        sa.Column("url", sa.Text),
        sa.Column("secret", sa.Text),
        _always("delivered", sa.BigInteger, 0),
        _always("failures", sa.Integer, 0),
        _always("due_at", sa.Double, 0),
        sa.Column("error", sa.Text),
    )
    create(
        "reversals",
        ["community", "number"],
        _always("community", sa.Text),
        _always("number", sa.BigInteger),
        _always("created_at", sa.Double),
        _always("decision_id", sa.Text),
        sa.Column("external_id", sa.Text),
        _always("action", sa.Text),
    )
    op.create_index("ix_reversals_decision", "reversals", ["decision_id"])
    create(
        "alerts",
        ["community", "key", "hour"],
        _always("community", sa.Text),
        _always("key", sa.Text),
        _always("hour", sa.BigInteger),
        _always("since", sa.Double),
        _always("labels", sa.Integer),
        _always("surprising", sa.Integer),
        _always("dismissed", sa.Boolean, False),
    )
    create(
        "keys",
        ["id"],
        _always("id", sa.Text),
        _always("name", sa.Text),
        _always("scopes", sa.JSON),
        sa.Column("communities", sa.JSON),
        sa.Column("per_minute", sa.Integer),
        _always("created_at", sa.Double),
        sa.Column("revoked_at", sa.Double),
        _always("digest", sa.Text),
    )
    create(
        "sessions",
        ["digest"],
        _always("digest", sa.Text),
        _always("seal", sa.Text),
        _always("key", sa.Text),
        _always("expires_at", sa.Double),
    )
