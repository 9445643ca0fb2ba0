"""Count the comments that people published or withheld after all, for the transparency report."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from tactful.bandit import scores
from tactful.moderation.state import StoredDecision
from tactful.store.comments.decisions import Row
from tactful.store.db.tables import IMPORT
from tactful.store.reviewing import transparency
from tactful.store.reviewing.transparency import Event


def count(
    connection: sa.Connection, before: Mapping[str, StoredDecision], rows: Sequence[Row]
) -> None:
    """Count new rows of the ledger. `before` has their decisions as they were."""
    last = {row["decision_id"]: row for row in rows}
    events = (_event(before[id], row) for id, row in last.items())
    transparency.count(connection, filter(None, events))


def _event(decision: StoredDecision, row: Row) -> Event | None:
    if row["key"] == IMPORT or decision.origin == "import":
        return None
    # With a score or a suggestion, the site has decided for itself.
    by_tactful = decision.origin == "decide" and decision.action == "withhold"
    was_withheld = decision.is_removed if decision.is_labelled else by_tactful
    is_withheld = row["toxic"] if row["kind"] == "label" else by_tactful
    if was_withheld == is_withheld:
        return None
    if row["kind"] == "retraction" or row["restores"] or row["promotes"]:
        return Event(decision.community, "undone")
    ground = "moderator" if row["reviewed"] else "site"
    category = row["category"] or scores.category(decision.scores) or ""
    return Event(decision.community, "removed" if is_withheld else "restored", ground, category)
