"""Taking feedback back. The ledger gets a new row that restores an earlier one, or none."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from tactful.errors import Invalid
from tactful.store import communities, decisions, feedback, reversals
from tactful.store.database import AnyRow, Database
from tactful.store.decisions import Row
from tactful.store.tables import feedback as table

CHUNK = 256  # decisions in a transaction, so that new ones are not held up

# From a decision's history: the rows to withdraw, and the one that should stand.
Rule = Callable[[Sequence[Row]], tuple[list[Row], Row | None]]


@dataclass(frozen=True)
class Undo:
    """Of many decisions. Doing it again finishes one that was cut short."""

    community: str
    rows: sa.ColumnElement[bool]  # whose decisions it concerns
    rule: Rule


def _given(history: Sequence[Row]) -> list[Row]:
    return [row for row in history if row["restores"] is None and row["kind"] != "retraction"]


def _original(history: Sequence[Row]) -> Row | None:
    """What stands at the end of a history, as it was first given."""
    id = history and (history[-1]["restores"] or history[-1]["id"])
    return next((row for row in _given(history) if row["id"] == id), None)


def _without(unwanted: Callable[[Row], bool]) -> Rule:
    def rule(history: Sequence[Row]) -> tuple[list[Row], Row | None]:
        live = [row for row in _given(history) if not row["withdrawn"]]
        kept = [row for row in live if not unwanted(row)]
        return [row for row in live if unwanted(row)], kept[-1] if kept else None

    return rule


def retraction(community: str, key: str | None, since: float | None, until: float | None) -> Undo:
    """Of the feedback that a key gave, or that came in a period, or both."""
    if (key, since, until) == (None, None, None):
        raise Invalid("a retraction takes a key, a period, or both")
    start, end = 0 if since is None else since, time.time() if until is None else until
    if start > end:
        raise Invalid("the period ends before it begins")
    rows = table.c.created_at.between(start, end) & (table.c.key == key if key else sa.true())
    rule = _without(lambda row: start <= row["created_at"] <= end and key in (None, row["key"]))
    return Undo(community, rows, rule)


def rollback(head: communities.Community, version: int) -> Undo:
    """To the feedback that stood at a version, whatever was given or undone since."""
    if not 0 <= version <= head.version:
        raise Invalid(f"the versions of {head.name!r} run from 0 to {head.version}")

    def rule(history: Sequence[Row]) -> tuple[list[Row], Row | None]:
        then = [row for row in history if row["batch"] is not None and row["batch"] <= version]
        standing = _original(then)
        since = standing["revision"] if standing else 0
        return [row for row in _given(history) if row["revision"] > since], standing

    return Undo(head.name, table.c.batch.is_(None) | (table.c.batch > version), rule)


def last(connection: sa.Connection, decision: AnyRow) -> dict[str, int]:
    """Take back what stands on one locked decision. Returns what `feedback.append` does last."""
    standing = _original(feedback.histories(connection, [decision.id]).get(decision.id, []))
    if standing is None:
        raise Invalid(f"decision {decision.id} has no feedback to undo")
    return _apply(
        connection, [decision.id], _without(lambda row: row["id"] == standing["id"]), True
    )


def carry_out(database: Database, undo: Undo, tell_site: bool, dry_run: bool) -> int:
    """Returns how many decisions it changes. The model is then rebuilt at once."""
    changed = 0
    for ids in _chunks(database, undo):
        with database.read() as connection:
            histories = feedback.histories(connection, ids).values()
        changed += sum(undo.rule(history)[1] is not _original(history) for history in histories)
        if not dry_run:
            with database.write() as connection:
                head = communities.lock(connection, undo.community)
                if _apply(connection, ids, undo.rule, tell_site):
                    communities.rebuild_now(connection, head)
    return changed


def _chunks(database: Database, undo: Undo) -> Iterator[list[str]]:
    ours = sa.select(table.c.decision_id).where(table.c.community == undo.community, undo.rows)
    with database.read() as connection:
        ids = list(connection.scalars(ours.distinct()))
    return (ids[start : start + CHUNK] for start in range(0, len(ids), CHUNK))


def _apply(
    connection: sa.Connection, ids: Collection[str], rule: Rule, tell_site: bool
) -> dict[str, int]:
    known = decisions.find(connection, ids, lock=True)
    rows, flags = [], []
    for history in feedback.histories(connection, known).values():
        withdrawn, standing = rule(history)
        flags += [{"row": row["id"], "withdrawn": True} for row in withdrawn]
        if standing is not _original(history):
            rows.append(_successor(history[-1], standing))
            flags += [{"row": standing["id"], "withdrawn": False}] if standing else []
    if flags:
        connection.execute(table.update().where(table.c.id == sa.bindparam("row")), flags)
    last_ids = feedback.write(connection, rows)
    if tell_site:
        pairs = [(known[row["decision_id"]], row) for row in rows]
        reversals.note(connection, [(d, feedback.implied(row, d)) for d, row in pairs], True)
    return last_ids


def _successor(last: Row, standing: Row | None) -> Row:
    nothing = {"id": None, "kind": "retraction", "toxic": None, "reward": 0.0, "key": last["key"]}
    source = standing or nothing | {"reviewed": False}
    return {
        **{name: last[name] for name in ("decision_id", "community")},
        **{name: source[name] for name in ("kind", "toxic", "reward", "key", "reviewed")},
        "restores": source["id"],
        "revision": last["revision"] + 1,
        "created_at": time.time(),
    }
