"""A decision's own ground in shadow mode, moderators' acts, and what the site has heard."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

_REPORT, _REVIEW, _MAX_REPORTS = 1e5, 1e6, 20  # what they add to a priority
_BY_LABEL = (
    "WHEN standing = 'label' AND verdict THEN 'withhold' WHEN standing = 'label' THEN 'publish' "
    "WHEN recalled THEN 'withhold'"
)
_IN_QUEUE = "waiting AND NOT superseded"


def _always(name: str, kind: Any, default: object = None, key: bool = False) -> sa.Column[Any]:
    server_default = None if default is None else sa.text(repr(default))
    return sa.Column(name, kind, nullable=False, server_default=server_default, primary_key=key)


def _index(name: str, table: str, where: str, *columns: str) -> None:
    condition = sa.text(where)
    op.create_index(name, table, columns, sqlite_where=condition, postgresql_where=condition)


def upgrade() -> None:
    _add_columns()
    _add_tables()
    _change_indexes()
    _recover_grounds()
    _move_to_current_texts()
    op.execute(
        "DELETE FROM precedents WHERE decision_id IN "
        "(SELECT id FROM decisions WHERE ruled_by IS NOT NULL)"
    )
    op.execute(
        "UPDATE communities SET watched_at = coalesce((SELECT max(f.created_at) FROM feedback f "
        "JOIN decisions d ON d.id = f.decision_id WHERE f.community = communities.name "
        "AND (f.kind = 'reward' OR d.action = 'publish' AND f.toxic IS NOT NULL "
        "AND f.key NOT IN ('import', 'silence') AND (NOT f.reviewed OR d.reports > 0))), 0)"
    )
    # Polls were not recorded, so only what a webhook has yet to deliver is known to wait.
    op.execute(
        "UPDATE reversals SET state = 'waiting', "
        "previous = CASE WHEN appeal = 'refused' OR action = 'publish' THEN 'withhold' "
        "ELSE 'publish' END WHERE EXISTS (SELECT 1 FROM feeds WHERE url IS NOT NULL "
        "AND feeds.community = reversals.community AND delivered < reversals.number)"
    )


def _add_columns() -> None:
    added: dict[str, list[sa.Column[Any]]] = {
        "communities": [_always("watched_at", sa.Double, 0)],
        "decisions": [
            _always("shadow", sa.Boolean, False),
            sa.Column("draw_key", sa.BigInteger),
            sa.Column("posted_at", sa.Double),
            _always("recalled", sa.Boolean, False),
            _always("teaches", sa.Boolean, True),
        ],
        "rule_versions": [sa.Column("erased_authors", sa.JSON(none_as_null=True))],
        "feedback": [_always("teaches", sa.Boolean, True), sa.Column("act", sa.Text)],
        "reserves": [_always("teaches", sa.Boolean, True), sa.Column("act", sa.Text)],
        "withdrawals": [sa.Column("act", sa.Text)],
        "reports": [sa.Column("made_on", sa.Text)],
        "feeds": [_always("polled_after", sa.BigInteger, 0)],
        "reversals": [sa.Column("previous", sa.Text), _always("state", sa.Text, "heard")],
    }
    for table, columns in added.items():
        for column in columns:
            op.add_column(table, column)


def _add_tables() -> None:
    op.create_table(
        "example_sources",
        _always("decision_id", sa.Text, key=True),
        _always("example_hash", sa.LargeBinary, key=True),
    )
    op.create_table(
        "acts",
        _always("person", sa.Text, key=True),
        _always("community", sa.Text, key=True),
        _always("id", sa.Text, key=True),
        _always("position", sa.BigInteger),
        _always("created_at", sa.Double),
    )
    op.create_table(
        "feed_floors", _always("name_hash", sa.Text, key=True), _always("floor", sa.BigInteger)
    )


def _change_indexes() -> None:
    for name in ("flagged", "withheld", "unsent"):
        op.drop_index(f"ix_decisions_{name}", "decisions")
    _index(
        "ix_decisions_flagged",
        "decisions",
        f"flagged_at IS NOT NULL AND {_IN_QUEUE}",
        *("community", "flagged_at", "priority", "urgent", "ground", "action", "standing"),
        *("reports", "reports_seen", "appeal", "waiting", "superseded", "id"),
        *("precedent", "recalled"),
    )
    withheld = (
        f"CASE {_BY_LABEL} ELSE coalesce(meant, action) END = 'withhold' "
        f"AND verdict IS NULL AND {_IN_QUEUE}"
    )
    _index("ix_decisions_withheld", "decisions", withheld, "community", "priority")
    unsent = (
        "meant IS NOT NULL AND NOT superseded "
        f"AND coalesce(shown, action) != CASE {_BY_LABEL} ELSE action END"
    )
    _index("ix_decisions_unsent", "decisions", unsent, "community")
    held_copy = (
        f"ground = 'review' AND precedent IS NOT NULL AND {_IN_QUEUE} AND NOT urgent "
        "AND reports <= reports_seen AND coalesce(appeal, '') != 'open'"
    )
    _index("ix_decisions_held_copies", "decisions", held_copy, "precedent", "id")
    overruling = "precedent IS NOT NULL AND NOT verdict"
    _index("ix_decisions_overruling", "decisions", overruling, "precedent")
    _index("ix_decisions_drawn", "decisions", "draw_key IS NOT NULL", "community", "created_at")
    _index("ix_feedback_act", "feedback", "act IS NOT NULL", "act")
    _index("ix_reserves_act", "reserves", "act IS NOT NULL", "act")
    _index("ix_reversals_waiting", "reversals", "state = 'waiting'", "community", "number")
    op.create_index("ix_acts_order", "acts", ["person", "community", "position"])
    op.create_index("ix_acts_time", "acts", ["created_at"])


def _recover_grounds() -> None:
    """Put back the ground that `shadow` or `score` had overwritten."""
    threshold = "(published_ok - withheld) / (published_ok - published_toxic)"
    op.execute(
        "UPDATE decisions SET shadow = (ground = 'shadow'), ground = CASE "
        "WHEN ruled_by IS NOT NULL THEN 'rule' WHEN precedent IS NOT NULL THEN 'precedent' "
        f"WHEN (meant = 'publish') != (risk < {threshold}) THEN 'exploration' ELSE 'risk' END "
        "WHERE ground IN ('shadow', 'score')"
    )


def _move_to_current_texts() -> None:
    """Give each edited comment's reports and open appeal to the text that the site shows."""
    connection = op.get_bind()
    stranded = sa.text(
        "SELECT old.id AS old, new.id AS new, old.reports, old.reports_seen, old.appeal, "
        "coalesce(old.flagged_at, old.created_at) AS since FROM decisions old JOIN decisions new "
        "ON new.community = old.community AND new.external_id = old.external_id "
        "WHERE old.superseded AND (old.reports > 0 OR old.appeal = 'open') "
        "AND NOT new.superseded AND new.origin = 'decide' ORDER BY old.id"
    )
    for row in connection.execute(stranded).mappings().all():
        statements = [*_MOVE_REPORTS] if row["reports"] else []
        if row["appeal"] == "open":
            statements += _MOVE_APPEAL
        for statement in statements:
            connection.execute(sa.text(statement), dict(row))


def _counted(reports: str) -> str:
    return f"CASE WHEN {reports} < {_MAX_REPORTS} THEN {reports} ELSE {_MAX_REPORTS} END"


_FLAG = "waiting = TRUE, flagged_at = coalesce(flagged_at, :since)"
_MOVE_REPORTS = (
    "UPDATE reports SET made_on = decision_id, decision_id = :new WHERE decision_id = :old",
    "UPDATE decisions SET reports = reports + :reports, "
    "reports_seen = reports_seen + :reports_seen, priority = priority + "
    f"{_REPORT} * ({_counted('reports + :reports')} - {_counted('reports')}) WHERE id = :new",
    f"UPDATE decisions SET {_FLAG} WHERE id = :new AND reports > reports_seen AND text != '' "
    "AND coalesce(standing, '') != 'label'",
    "UPDATE decisions SET reports = 0, reports_seen = 0, "
    f"priority = priority - {_REPORT} * {_counted('reports')} WHERE id = :old",
)
_MOVE_APPEAL = (
    "DELETE FROM appeals WHERE decision_id = :new",
    "UPDATE appeals SET decision_id = :new WHERE decision_id = :old",
    f"UPDATE decisions SET {_FLAG}, priority = priority + "
    f"CASE WHEN appeal IS NULL THEN {_REVIEW} ELSE 0 END, appeal = 'open' WHERE id = :new",
    f"UPDATE decisions SET appeal = NULL, priority = priority - {_REVIEW} WHERE id = :old",
)
