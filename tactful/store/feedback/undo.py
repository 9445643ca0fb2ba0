"""Taking feedback back: one verdict, all of a key or a period, or all since a version."""

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from tactful.errors import Forbidden, Invalid
from tactful.store import communities
from tactful.store.comments import decisions, reversals
from tactful.store.db.database import AnyRow, Database
from tactful.store.db.tables import LOCAL, feedback, reserves, withdrawals
from tactful.store.feedback import history
from tactful.store.feedback.changes import Changes, How
from tactful.store.feedback.history import Given, History
from tactful.store.models import rebuilds

CHUNK = 256  # decisions in a transaction, so that new ones are not held up


@dataclass(frozen=True)
class Plan:
    """What an undo does to one decision."""

    flags: Mapping[Given, bool]  # true to take that feedback back, false to bring it back
    standing: Given | None

    @classmethod
    def of(cls, own: History, flags: Mapping[Given, bool]) -> "Plan":
        return cls(flags, own.prevailing(own.speaking(flags).values()) if flags else own.standing)

    def changes(self, own: History) -> bool:
        flipped = any(given.withdrawn != flag for given, flag in self.flags.items())
        return flipped or self.standing is not own.standing


@dataclass(frozen=True)
class Undo:
    """Of many decisions. Doing it again finishes one that was cut short."""

    community: str
    rows: Mapping[sa.Table, sa.ColumnElement[bool]]  # whose decisions it concerns
    rule: Callable[[History], Plan]
    how: How = "retraction"


def retraction(community: str, key: str | None, since: float | None, until: float | None) -> Undo:
    """Of the feedback and the single undos that a key gave, or that came in a period, or both."""
    if (key, since, until) == (None, None, None):
        raise Invalid("a retraction takes a key, a period, or both")
    start, end = 0 if since is None else since, math.inf if until is None else until
    if start > (time.time() if until is None else until):
        raise Invalid("the period ends before it begins")

    def unwanted(giver: str, created_at: float) -> bool:
        return start <= created_at <= end and key in (None, giver)

    def rule(own: History) -> Plan:
        undos = {n: row for n, row in own.last_withdrawals().items() if row["how"] == "undo"}
        flags = {}
        for given in own.given.values():
            undone = undos.get(given.number)
            if unwanted(given.key, given.created_at):
                if undone or not given.withdrawn:  # or retracting that undo would bring it back
                    flags[given] = True
            elif undone and unwanted(undone["key"], undone["created_at"]):
                flags[given] = False
        return Plan.of(own, flags)

    rows = {
        table: table.c.created_at.between(start, end) & (table.c.key == key if key else sa.true())
        for table in (feedback, reserves, withdrawals)
    }
    return Undo(community, rows, rule)


def rollback(head: communities.Community, version: int) -> Undo:
    """To the feedback that stood at a version, whatever was given or undone since."""
    if not 0 <= version <= head.version:
        raise Invalid(f"the versions of {head.name!r} run from 0 to {head.version}")
    rows = {table: table.c.version >= version for table in (reserves, withdrawals)}
    rows[feedback] = feedback.c.batch.is_(None) | (feedback.c.batch > version)
    return Undo(head.name, rows, lambda own: _as_at(own, version), "rollback")


def _as_at(own: History, version: int) -> Plan:
    standing, known, length = None, set(), 0
    for entry in own.entries:
        if entry.reserve and entry.row["version"] < version:
            known.add(entry.given)
        elif not entry.reserve:
            if entry.row["batch"] is None or entry.row["batch"] > version:
                break
            known.add(standing := entry.given)
        length += 1

    was = {given.number: given.withdrawn for given in own.given.values()}
    for row in reversed(own.withdrawals):  # leaves each as it was before its first
        was[row["number"]] = not row["withdrawn"]
    for row in own.withdrawals:
        if row["version"] < version and row["revision"] <= length:
            was[row["number"]] = row["withdrawn"]
    last, flags = own.last_withdrawals(), {}
    for given in own.given.values():
        wanted = given is not standing and (given not in known or was[given.number])
        by_undo = given.number in last and last[given.number]["how"] == "undo"
        if wanted != given.withdrawn or (by_undo and given not in known):
            flags[given] = wanted
    return Plan(flags, standing)


def last(
    connection: sa.Connection,
    decision: AnyRow,
    key: str = LOCAL,
    number: int | None = None,
    admin: bool = False,
) -> dict[str, int]:
    """Take back a key's own feedback on one locked decision: its last, or the one at `number`.

    An admin may name another's. Returns the same row ids as `feedback.append`.
    """
    own = history.load(connection, [decision.id]).get(decision.id)
    if own is None:
        raise Invalid(f"decision {decision.id} has no feedback to undo")
    if number is None:
        theirs = (each for each in own.speaking().values() if each.key == key)
        given = max(theirs, key=lambda each: each.rank, default=None)
    else:
        given = own.given.get(number)
    if given is None:
        which = "of yours" if number is None else f"at revision {number}"
        raise Invalid(f"decision {decision.id} has no feedback {which} to undo")
    if given.key != key and not admin:
        raise Forbidden("only an admin may undo the feedback of another key")
    if given.withdrawn:
        return {}
    last_ids = _apply(connection, [(own, Plan.of(own, {given: True}))], key, "undo")
    reversals.send_unsent(connection, [decision.id])
    return last_ids


def carry_out(
    database: Database, undo: Undo, tell_site: bool, dry_run: bool, key: str = LOCAL
) -> int:
    """Return how many decisions it changes. The model is then rebuilt at once.

    With `tell_site` the site hears of each decision concerned where it knows otherwise, also if an
    earlier call made the change.
    """
    with database.read() as connection:
        concerned = sa.union(
            *(
                sa.select(table.c.decision_id).where(table.c.community == undo.community, rows)
                for table, rows in undo.rows.items()
            )
        )
        every = list(connection.scalars(concerned))
    changed = 0
    for start in range(0, len(every), CHUNK):
        ids = every[start : start + CHUNK]
        with database.read() if dry_run else database.write() as connection:
            changed += _chunk(connection, undo, ids, tell_site, None if dry_run else key)
    return changed


def _chunk(
    connection: sa.Connection, undo: Undo, ids: Collection[str], tell_site: bool, key: str | None
) -> int:
    """Without a key it only counts."""
    if key:
        communities.lock(connection, undo.community)
        decisions.find(connection, ids, lock=True)
    plans = [(own, undo.rule(own)) for own in history.load(connection, ids).values()]
    changed = sum(plan.changes(own) for own, plan in plans)
    if key and _apply(connection, plans, key, undo.how):
        rebuilds.owe(connection, undo.community)
    if key and tell_site:
        reversals.send_unsent(connection, ids)
    return changed


def _apply(
    connection: sa.Connection, plans: Sequence[tuple[History, Plan]], key: str, how: How
) -> dict[str, int]:
    changes = Changes()
    for own, plan in plans:
        changes.restore(own, plan.standing, key)
        changes.withdraw(own, plan.flags, key, how)
    return changes.store(connection)


def communities_of(connection: sa.Connection, undo: Undo) -> list[str]:
    """Return all the communities that have such rows as a retraction concerns."""
    having = (sa.select(table.c.community).where(rows) for table, rows in undo.rows.items())
    return sorted(connection.scalars(sa.union(*having)))
