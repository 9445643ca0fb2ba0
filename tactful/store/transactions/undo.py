"""Take feedback back: a verdict, an act, all of a key or a period, or all since a version."""

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from tactful.errors import Conflict, Forbidden, Invalid
from tactful.moderation.state import StoredDecision
from tactful.store.db.database import Database
from tactful.store.db.rows import Row
from tactful.store.db.tables import HISTORY_TABLES, LOCAL, feedback, reserves, withdrawals
from tactful.store.queries import acts, communities, decisions, floods, guard, history, rebuilds
from tactful.store.queries.history import History, StoredFeedback
from tactful.store.transactions import reversals
from tactful.store.transactions.changes import Changes, How

CHUNK = 256  # decisions in a transaction, so that new ones are not held up


@dataclass(frozen=True)
class UndoPlan:
    """A plan says what an undo does to one decision."""

    flags: Mapping[StoredFeedback, bool]  # true to take that feedback back, false to bring it back
    standing: StoredFeedback | None

    @classmethod
    def of(cls, past: History, flags: Mapping[StoredFeedback, bool]) -> "UndoPlan":
        standing = past.effective(past.latest_by_source(flags).values()) if flags else past.standing
        return cls(flags, standing)

    def changes(self, past: History) -> bool:
        flipped = any(given.withdrawn != flag for given, flag in self.flags.items())
        return flipped or self.standing is not past.standing


@dataclass(frozen=True)
class Undo:
    """An undo covers many decisions. Doing it again finishes one that was cut short."""

    community: str
    rows: Mapping[sa.Table, sa.ColumnElement[bool]]  # whose decisions it concerns
    plan: Callable[[History], UndoPlan]
    how: How = "retraction"


def retraction(community: str, key: str | None, since: float | None, until: float | None) -> Undo:
    """Return the undo of all feedback and single undos of a key, of a period, or of both."""
    if (key, since, until) == (None, None, None):
        raise Invalid("a retraction takes a key, a period, or both")
    # A time is shown rounded to the microsecond, and must still cover the label that it is of.
    start = 0 if since is None else since - 1e-6
    end = math.inf if until is None else until
    if start > (time.time() if until is None else until):
        raise Invalid("the period ends before it begins")

    def unwanted(sender: str, created_at: float) -> bool:
        return start <= created_at <= end and key in (None, sender)

    def plan(past: History) -> UndoPlan:
        undos = _single_undos(past)
        flags = {}
        for given in past.given.values():
            undone = undos.get(given.number)
            if unwanted(given.key, given.created_at):
                # What a single undo withdrew is withdrawn again, or a retraction of that undo
                # would bring it back.
                if undone or not given.withdrawn:
                    flags[given] = True
            elif undone and unwanted(undone["key"], undone["created_at"]):
                flags[given] = False
        return UndoPlan.of(past, flags)

    rows = {
        table: table.c.created_at.between(start, end) & (table.c.key == key if key else sa.true())
        for table in HISTORY_TABLES
    }
    return Undo(community, rows, plan)


def rollback(head: communities.Community, version: int) -> Undo:
    """Return the undo that restores the feedback that stood at a version of a community.

    It takes back whatever was given or undone since.
    """
    if not 0 <= version <= head.version:
        raise Invalid(f"the versions of {head.name!r} run from 0 to {head.version}")
    rows = {table: table.c.version >= version for table in (reserves, withdrawals)}
    rows[feedback] = feedback.c.batch.is_(None) | (feedback.c.batch > version)
    return Undo(head.name, rows, lambda past: _as_at(past, version), "rollback")


def _as_at(past: History, version: int) -> UndoPlan:
    """Return the plan that puts a decision's feedback back as it was at a version."""
    standing = None
    known = set()  # the feedback that had been given by then
    length = 0  # of the history then
    for entry in past.entries:
        if entry.reserve:
            if entry.row["version"] < version:
                known.add(entry.given)
        elif entry.row["batch"] is None or entry.row["batch"] > version:
            break
        else:
            standing = entry.given
            known.add(standing)
        length += 1

    # Rewind all withdrawals, and then replay those from before the version.
    was_withdrawn = {given.number: given.withdrawn for given in past.given.values()}
    for row in reversed(past.withdrawals):
        was_withdrawn[row["number"]] = not row["withdrawn"]
    for row in past.withdrawals:
        if row["version"] < version and row["revision"] <= length:
            was_withdrawn[row["number"]] = row["withdrawn"]

    undos = _single_undos(past)
    flags = {}
    for given in past.given.values():
        withdraw = given is not standing and (given not in known or was_withdrawn[given.number])
        if withdraw != given.withdrawn or (given.number in undos and given not in known):
            flags[given] = withdraw
    return UndoPlan(flags, standing)


def _single_undos(past: History) -> dict[int, Row]:
    """Return, by the number of the feedback, each last withdrawal that was a single undo."""
    return {n: row for n, row in past.last_withdrawals().items() if row["how"] == "undo"}


def last(
    connection: sa.Connection,
    decision: StoredDecision,
    key: str = LOCAL,
    number: int | None = None,
    admin: bool = False,
) -> dict[str, int]:
    """Take back a key's own feedback on one locked decision: its last, or the one at `number`.

    An admin may name another key's. Return the ids of new ledger rows, as `intake.append` does.
    """
    past = history.load(connection, [decision.id]).get(decision.id)
    if past is None:
        raise Invalid(f"decision {decision.id} has no feedback to undo")
    if number is None:
        of_key = (each for each in past.latest_by_source().values() if each.key == key)
        given = max(of_key, key=lambda each: each.rank, default=None)
    else:
        given = past.given.get(number)
    if given is None:
        which = "of yours" if number is None else f"at revision {number}"
        raise Invalid(f"decision {decision.id} has no feedback {which} to undo")
    if given.key != key and not admin:
        raise Forbidden("only an admin may undo the feedback of another key")
    if given.withdrawn:
        return {}
    locked = {decision.id: decision}
    last_ids = _apply(connection, locked, [(past, UndoPlan.of(past, {given: True}))], key, "undo")
    _tell_site(connection, locked)
    return last_ids


def act(database: Database, community: str, person: str, key: str, id: str) -> dict[str, int]:
    """Take back a person's last act, which they must name. Repeating that changes nothing."""
    with database.read() as connection:
        undoable = acts.undoable(connection, person, key, community)
    if id not in [each.id for each in undoable]:
        return {}
    if id != undoable[0].id:
        raise Conflict("Nothing was undone: you have given another verdict since, on another page.")
    ids = sorted(undoable[0].decision_ids)
    last_ids: dict[str, int] = {}
    for start in range(0, len(ids), CHUNK):
        with database.write() as connection:
            locked = decisions.find(connection, ids[start : start + CHUNK], lock=True)
            histories = history.load(connection, locked).values()
            plans = [(past, _without_act(past, key, id)) for past in histories]
            last_ids |= _apply(connection, locked, plans, key, "undo")
            _tell_site(connection, locked)
    with database.write() as connection:
        floods.recount_after_undo(connection, community, key)
    return last_ids


def _without_act(past: History, key: str, id: str) -> UndoPlan:
    theirs = (given for given in past.given.values() if (given.key, given.act) == (key, id))
    return UndoPlan.of(past, {given: True for given in theirs if not given.withdrawn})


def _tell_site(connection: sa.Connection, ids: Collection[str]) -> None:
    now = decisions.find(connection, ids).values()
    reversals.send(connection, [each for each in now if each.is_unsent])


def carry_out(
    database: Database, undo: Undo, tell_site: bool, dry_run: bool, key: str = LOCAL
) -> int:
    """Carry out an undo, and return for how many decisions it changes the feedback that stands.

    The model is then rebuilt at once. With `tell_site`, the site gets a reversal for each decision
    concerned where what it knows differs from what stands, even if an earlier call made the change.
    """
    changed = 0
    for ids in _concerned(database, undo):
        with database.read() if dry_run else database.write() as connection:
            changed += _chunk(connection, undo, ids, tell_site, None if dry_run else key)
    if not dry_run:
        with database.write() as connection:
            communities.hold(connection, undo.community)
            floods.recount(connection, undo.community)
            guard.end_if_taken_back(connection, undo.community)
    return changed


def undone_by(database: Database, undo: Undo) -> int:
    """Count the decisions with any feedback that an undo would take back, standing or not."""
    count = 0
    for ids in _concerned(database, undo):
        with database.read() as connection:
            histories = history.load(connection, ids).values()
        count += sum(undo.plan(past).changes(past) for past in histories)
    return count


def _concerned(database: Database, undo: Undo) -> list[list[str]]:
    """Return the ids of the decisions that an undo concerns, in chunks."""
    queries = (
        sa.select(table.c.decision_id).where(table.c.community == undo.community, rows)
        for table, rows in undo.rows.items()
    )
    with database.read() as connection:
        ids = list(connection.scalars(sa.union(*queries)))
    return [ids[start : start + CHUNK] for start in range(0, len(ids), CHUNK)]


def _chunk(
    connection: sa.Connection, undo: Undo, ids: Collection[str], tell_site: bool, key: str | None
) -> int:
    """Undo some decisions, and return how many change. Without a key, only count them."""
    locked = {}
    if key:
        communities.lock(connection, undo.community)
        locked = decisions.find(connection, ids, lock=True)
    plans = [(past, undo.plan(past)) for past in history.load(connection, ids).values()]
    changed = sum(plan.standing is not past.standing for past, plan in plans)
    if key and _apply(connection, locked, plans, key, undo.how):
        rebuilds.request(connection, undo.community)
    if key and tell_site:
        _tell_site(connection, ids)
    return changed


def _apply(
    connection: sa.Connection,
    locked: Mapping[str, StoredDecision],
    plans: Sequence[tuple[History, UndoPlan]],
    key: str,
    how: How,
) -> dict[str, int]:
    changes = Changes()
    for past, plan in plans:
        changes.restore(past, plan.standing, key)
        changes.withdraw(past, plan.flags, key, how)
    return changes.store(connection, locked)


def communities_of(connection: sa.Connection, undo: Undo) -> list[str]:
    """Return every community that has rows which a retraction concerns."""
    queries = (sa.select(table.c.community).where(rows) for table, rows in undo.rows.items())
    return sorted(connection.scalars(sa.union(*queries)))
