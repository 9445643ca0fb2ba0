"""Finish a rolling upgrade from 0.1.0 to 0.2.0 that was left in the middle.

Processes of 0.1.0 then stored decisions, labels and reports without what 0.2.0 derives from them.
"""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_MARGIN_S = 300  # A row may be dated before that upgrade, if it waited for its migration.
_LABELLED_SINCE = "SELECT decision_id FROM feedback WHERE created_at >= :since"
_WITHOUT_FOREIGN_KEYS = (
    *("stand_ins", "precedents", "other_authors", "reserves", "withdrawals", "leases", "appeals"),
    *("reports", "reversals", "tuning_labels"),
)
_STATEMENTS = (
    """UPDATE decisions SET superseded = true WHERE id IN (
        SELECT id FROM (
            SELECT id, row_number() OVER (
                PARTITION BY community, external_id ORDER BY created_at DESC, id DESC
            ) AS place
            FROM decisions
            WHERE origin = 'decide' AND NOT superseded AND external_id IS NOT NULL
        ) AS texts WHERE place > 1
    )""",
    # A worker files the labelled decisions that have no likeness.
    f"DELETE FROM precedents WHERE decision_id IN ({_LABELLED_SINCE})",
    f"UPDATE decisions SET likeness = NULL WHERE id IN ({_LABELLED_SINCE}) AND standing = 'label'",
    """UPDATE decisions SET flagged_at = CASE WHEN ground = 'review' THEN created_at ELSE (
        SELECT min(created_at) FROM reports WHERE decision_id = decisions.id
    ) END
    WHERE flagged_at IS NULL AND waiting AND (ground = 'review' OR reports > reports_seen)""",
    *(
        f"DELETE FROM {table} WHERE NOT EXISTS "
        f"(SELECT 1 FROM decisions WHERE id = {table}.decision_id)"
        for table in _WITHOUT_FOREIGN_KEYS
    ),
    "DELETE FROM authors",
    """INSERT INTO authors (community, author, approved)
    SELECT community, author, count(*) FROM decisions
    WHERE author IS NOT NULL AND NOT superseded AND CASE
        WHEN standing = 'label' THEN NOT verdict
        ELSE coalesce(meant, action) = 'publish' AND verdict IS NOT TRUE END
    GROUP BY community, author""",
    "DELETE FROM secrets WHERE name = 'overlap_since'",
)


def upgrade() -> None:
    connection = op.get_bind()
    began = connection.scalar(sa.text("SELECT value FROM secrets WHERE name = 'overlap_since'"))
    if began is not None:
        for statement in _STATEMENTS:
            connection.execute(sa.text(statement), {"since": float(began) - _MARGIN_S})
