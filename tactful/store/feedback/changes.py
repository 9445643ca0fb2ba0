"""Changes to the histories of locked decisions, gathered and then stored together."""

import time
from collections.abc import Mapping, Sequence
from typing import Literal

import sqlalchemy as sa

from tactful.store import communities
from tactful.store.comments import precedents
from tactful.store.comments.decisions import Row
from tactful.store.db import tables
from tactful.store.feedback.history import Given, History

How = Literal["undo", "retraction", "rollback"]


class Changes:
    """Each method brings its history up to date at once, so that the next change sees it."""

    def __init__(self) -> None:
        self._rows: list[Row] = []
        self._reserves: list[Row] = []
        self._withdrawals: list[Row] = []
        self._flagged: list[tuple[History, Given]] = []

    def give(self, history: History, row: Row) -> None:
        """Add new feedback, in the table that the rule of precedence sends it to."""
        new = Given.of(row, history.revision + 1)
        prevailing = history.prevailing((history.speaking() | {new.giver: new}).values())
        if prevailing is new:
            self._stand(history, row | {"restores": None, "promotes": None})
            return
        self._reserves.append(reserve := row | {"number": new.number})
        history.add(reserve)
        self.restore(history, prevailing, new.key)

    def restore(self, history: History, earlier: Given | None, key: str) -> None:
        """Make earlier feedback stand, or none. `key` is the one that caused it."""
        if earlier is history.standing:
            return
        row: Row = {"kind": "retraction", "toxic": None, "reward": 0.0, "key": key}
        row |= {"reviewed": False, "restores": None, "promotes": None}
        if earlier:
            row |= {name: getattr(earlier, name) for name in row.keys() & vars(earlier)}
            row |= {"restores": earlier.row_id} if earlier.row_id else {"promotes": earlier.number}
        about = {"decision_id": history.decision_id, "community": history.community}
        self._stand(history, row | about | {"created_at": time.time(), "surprising": False})

    def withdraw(self, history: History, flags: Mapping[Given, bool], key: str, how: How) -> None:
        """Take feedback back, or bring it back. Call it after `restore`."""
        for given, withdrawn in flags.items():
            given.withdrawn = withdrawn
            row = {
                "decision_id": history.decision_id,
                "turn": len(history.withdrawals) + 1,
                "community": history.community,
                "created_at": time.time(),
                "revision": history.revision,
                "number": given.number,
                "withdrawn": withdrawn,
                "key": key,
                "how": how,
            }
            history.withdrawals.append(row)
            self._withdrawals.append(row)
            self._flagged.append((history, given))

    def _stand(self, history: History, row: Row) -> None:
        self._rows.append(row := row | {"revision": history.changes + 1})
        history.add(row)

    def store(self, connection: sa.Connection) -> dict[str, int]:
        """Return the id of the newest row of each community where what stands has changed."""
        names = {row["community"] for row in self._reserves + self._withdrawals}
        stamps = communities.stamps(connection, names) if names else {}
        dated = {tables.reserves: self._reserves, tables.withdrawals: self._withdrawals}
        for table, rows in dated.items():
            if rows:
                with_version = [row | {"version": stamps[row["community"]][0]} for row in rows]
                connection.execute(table.insert(), with_version)
        self._store_flags(connection)
        return write(connection, self._rows)

    def _store_flags(self, connection: sa.Connection) -> None:
        stood, kept = tables.feedback, tables.reserves
        rows: list[Row]
        if rows := [
            {"row": g.row_id, "withdrawn": g.withdrawn} for _, g in self._flagged if g.row_id
        ]:
            connection.execute(stood.update().where(stood.c.id == sa.bindparam("row")), rows)
        if rows := [
            {"decision": history.decision_id, "place": given.number, "withdrawn": given.withdrawn}
            for history, given in self._flagged
            if given.reserve
        ]:
            ours = kept.c.decision_id == sa.bindparam("decision")
            connection.execute(
                kept.update().where(ours, kept.c.number == sa.bindparam("place")), rows
            )


def write(connection: sa.Connection, rows: Sequence[Row]) -> dict[str, int]:
    """Add rows for decisions that are locked, and note on each decision what now stands."""
    if not rows:
        return {}
    table = tables.feedback
    added = sorted(
        connection.execute(table.insert().returning(table.c.id, table.c.community), rows)
    )
    own = tables.decisions.c
    unknown, open_to_reports = (sa.bindparam(name, type_=sa.Boolean) for name in ("new", "open"))
    waiting = (own.text != "") & own.meant.is_not(None)
    waiting &= unknown | (open_to_reports & (own.reports > 0))
    changes = [
        {
            "decision": row["decision_id"],
            "standing": None if row["kind"] == "retraction" else row["kind"],
            "verdict": (verdict := None if row["kind"] == "silence" else row["toxic"]),
            "new": verdict is None,
            "open": row["kind"] != "label",
        }
        for row in rows
    ]
    update = tables.decisions.update().where(own.id == sa.bindparam("decision"))
    connection.execute(update.values(waiting=waiting), changes)
    _set_precedents(connection, rows)
    return {row.community: row.id for row in added}


def _set_precedents(connection: sa.Connection, rows: Sequence[Row]) -> None:
    changed = {row["decision_id"] for row in rows if row["revision"] > 1}
    labelled = {row["decision_id"] for row in rows if row["kind"] == "label"}
    if changed or labelled:
        precedents.refile(connection, changed | labelled)
    if changed:
        precedents.reopen(connection, changed)
