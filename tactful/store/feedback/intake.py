"""Taking feedback, and telling its giver what became of it."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from tactful.bandit.rewards import Action
from tactful.errors import Conflict, Invalid
from tactful.store import keys
from tactful.store.comments import decisions, reversals
from tactful.store.comments.decisions import Reach, Row
from tactful.store.communities import Community, rewards_of
from tactful.store.db import tables
from tactful.store.db.database import AnyRow
from tactful.store.db.tables import feedback as table
from tactful.store.feedback import history
from tactful.store.feedback.changes import Changes
from tactful.store.feedback.history import Given, History, Rank

Status = Literal["accepted", "replaced", "unchanged", "ignored"]

LOCAL, ADMIN, IMPORT, SILENCE = tables.LOCAL, tables.ADMIN, tables.IMPORT, tables.SILENCE
SURPRISING = 0.25  # a label to which the decision gave a lower probability


@dataclass(frozen=True)
class Feedback:
    """Either a label or a reward."""

    decision_id: str
    label: Literal["ok", "toxic"] | None = None
    reward: float | None = None
    revision: int | None = None  # of the decision, as the giver saw it


@dataclass(frozen=True)
class Giver:
    key: str = LOCAL
    reach: Reach = None
    moderator: bool = False  # not the site, which must then be told


@dataclass(frozen=True)
class Receipt:
    decision_id: str
    status: Status
    action: str
    reward: float
    first: bool = False  # nothing stood on the decision before
    number: int = 0  # its place in the decision's history


def append(
    connection: sa.Connection, items: Sequence[Feedback], giver: Giver | None = None
) -> tuple[list[Receipt], dict[str, int]]:
    """A receipt for each item, and the id of the newest row of each community that got any."""
    giver = giver or Giver()
    known = decisions.find(connection, {item.decision_id for item in items}, giver.reach, lock=True)
    found, changes = history.load(connection, known), Changes()
    receipts, shown = [], {}
    for item in items:
        if (decision := known.get(item.decision_id)) is None:
            raise decisions.missing(item.decision_id)
        own = found.setdefault(decision.id, History(decision.id, decision.community))
        row, before = _row(item, decision, giver), own.standing
        new = Given.of(row, own.revision + 1)
        if item.revision is not None:
            _check_revision(connection, own, item.revision, new)
        repeated = _repeated(own, new)
        if not (repeated or (new.kind == "silence" and own.revision)):
            changes.give(own, row)
        status = _status(new, bool(repeated), before, own.standing)
        if new.kind == "label" and status != "ignored":
            shown[decision.id] = implied(row, decision)
        first, number = status == "accepted" and not before, (repeated or new).number
        receipts.append(Receipt(decision.id, status, decision.action, new.reward, first, number))
    last_ids = changes.store(connection)
    reversals.note(connection, [(known[id], to) for id, to in shown.items()], giver.moderator)
    return receipts, last_ids


def _repeated(own: History, new: Given) -> Given | None:
    """Return the giver's last feedback, if the new one only says it again.

    A site's repeat is a retry. A moderator's is a new verdict where a colleague's has replaced it.
    """
    last = own.speaking().get(new.giver)
    overruled = new.rank == Rank.MODERATOR and not new.agrees_with(own.standing)
    return last if new.agrees_with(last) and not overruled else None


def _status(new: Given, repeated: bool, before: Given | None, after: Given | None) -> Status:
    if not new.agrees_with(after):
        return "ignored"
    if repeated:
        return "unchanged"
    return "accepted" if before is None or new.agrees_with(before) else "replaced"


def _check_revision(connection: sa.Connection, own: History, seen: int, new: Given) -> None:
    """Refuse a verdict if a label or an undo has come since its giver read the decision."""
    if seen > own.revision:
        raise Invalid(f"decision {own.decision_id} is only at revision {own.revision}")
    for entry in reversed(own.entries[seen:]):
        other, key = entry.given, entry.row["key"]
        if other and not entry.repeats:
            its_own_click = other.giver == new.giver and other.agrees_with(new)
            if its_own_click or other.kind != "label":
                continue
            what = f"labelled this comment {'toxic' if other.toxic else 'ok'}"
        else:
            place = own.entries.index(entry) + 1
            key = next((w["key"] for w in own.withdrawals if w["revision"] == place), key)
            what = "took back a label of this comment"
        raise Conflict(
            f"Meanwhile, {keys.describe(connection, key)} {what}. Your verdict was not stored. "
            f"The decision is now at revision {own.revision}."
        )


def histories(connection: sa.Connection, ids: Collection[str]) -> dict[str, list[Row]]:
    """Return the rows that have stood on each decision that has any, oldest first."""
    found: dict[str, list[Row]] = {}
    query = table.select().where(table.c.decision_id.in_(list(ids))).order_by(table.c.revision)
    for row in connection.execute(query).mappings():
        found.setdefault(row["decision_id"], []).append(dict(row))
    return found


def implied(row: Mapping[str, Any], decision: AnyRow) -> Action:
    """What the site should do with the comment, while this row stands."""
    if row["kind"] == "label":
        return "withhold" if row["toxic"] else "publish"
    action: Action = decision.action
    return action


def _row(item: Feedback, decision: AnyRow, giver: Giver) -> Row:
    rewards, action = rewards_of(decision), decision.action
    try:
        toxic = (
            item.label == "toxic" if item.reward is None else rewards.reveals(action, item.reward)
        )
    except Invalid as error:
        raise Invalid(f"decision {decision.id}: {error}") from None
    return {
        "decision_id": decision.id,
        "community": decision.community,
        "created_at": time.time(),
        "kind": "silence" if giver.key == SILENCE else "label" if item.reward is None else "reward",
        "toxic": toxic,
        "reward": rewards.earned(action, bool(toxic)),
        "key": giver.key,
        "reviewed": giver.moderator,
        "surprising": toxic is not None and abs(toxic - decision.risk) > 1 - SURPRISING,
    }


def pending(connection: sa.Connection, served: Community) -> int:
    """Decisions with feedback that the served version does not hold."""
    rows = sa.select(table.c.decision_id).where(table.c.community == served.name)
    missing = sa.union(
        rows.where(table.c.batch.is_(None)), rows.where(table.c.batch > served.version)
    )
    return connection.execute(
        sa.select(sa.func.count()).select_from(missing.subquery())
    ).scalar_one()
