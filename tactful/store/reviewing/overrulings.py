"""This module counts where people have published or withheld a comment after all."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import sqlalchemy as sa

from tactful.bandit import scores
from tactful.bandit.worth import DAY_S
from tactful.store.comments import tallies
from tactful.store.comments.decisions import Row
from tactful.store.db.database import AnyRow
from tactful.store.db.tables import IMPORT
from tactful.store.reviewing import transparency
from tactful.store.reviewing.transparency import Event

COLUMNS = ["id", "community", "created_at", "origin", "action", "meant"]
COLUMNS += ["standing", "verdict", "scores"]


def count(connection: sa.Connection, before: Sequence[AnyRow], rows: Mapping[str, Row]) -> None:
    """Count new rows of the ledger. `before` has their decisions' `COLUMNS`."""
    standing: Counter[tuple[str, int, str]] = Counter()
    events: list[Event] = []
    for decision in before:
        row = rows[decision.id]
        was = decision.verdict if decision.standing == "label" else None
        now = row["toxic"] if row["kind"] == "label" else None
        if decision.meant:
            overrules = decision.meant == "publish"  # This is the label that goes against it.
            day = int(decision.created_at // DAY_S)
            change = (now == overrules) - (was == overrules)
            standing[decision.community, day, "removed" if overrules else "restored"] += change
        if row["key"] != IMPORT and decision.origin != "import":
            events += _events(decision, row, was, now)
    tallies.overrule(connection, standing)
    transparency.count(connection, events)


def _events(decision: AnyRow, row: Row, was: bool | None, now: bool | None) -> Iterator[Event]:
    automatically = decision.origin == "decide" and decision.action == "withhold"
    was_withheld, is_withheld = (automatically if each is None else each for each in (was, now))
    if was_withheld == is_withheld:
        return
    ground = "moderator" if row["reviewed"] else "site"
    if row["kind"] == "retraction" or row["restores"] or row["promotes"]:
        yield Event(decision.community, "undone")
    else:
        category = row["category"] or scores.category(decision.scores) or ""
        yield Event(decision.community, "removed" if is_withheld else "restored", ground, category)
