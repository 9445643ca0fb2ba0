"""This module takes feedback, and tells its giver what became of it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from tactful.bandit.rewards import Action
from tactful.bandit.scores import Category
from tactful.errors import Conflict, Invalid, NotFound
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
from tactful.store.reviewing.closing import Closings

Status = Literal["accepted", "replaced", "unchanged", "ignored"]

LOCAL, ADMIN, IMPORT, SILENCE = tables.LOCAL, tables.ADMIN, tables.IMPORT, tables.SILENCE
SURPRISING = 0.25  # a label to which the decision gave a lower probability


@dataclass(frozen=True)
class Feedback:
    """Feedback is either a label or a reward."""

    decision_id: str
    label: Literal["ok", "toxic"] | None = None
    reward: float | None = None
    revision: int | None = None  # of the decision, as the giver saw it
    category: Category | None = None  # of a toxic label
    appealed: bool | None = None  # whether the giver saw an open appeal
    applied: bool = False  # the site has acted on this verdict already


@dataclass(frozen=True)
class Giver:
    key: str = LOCAL
    reach: Reach = None
    moderator: bool = False  # true for a verdict, of which the site must be told
    colleagues: Reach = ()  # the communities in which another key may moderate


@dataclass(frozen=True)
class Receipt:
    decision_id: str
    status: Status
    action: str
    reward: float
    first: bool = False  # nothing stood on the decision before
    number: int = 0  # its place in the decision's history


def append(
    connection: sa.Connection,
    items: Sequence[Feedback],
    giver: Giver | None = None,
    refused: dict[str, str] | None = None,
) -> tuple[list[Receipt], dict[str, int]]:
    """Store feedback, and return a receipt for each item.

    Also return the id of the last ledger row added to each community. An item that clashes with
    another's, or whose decision is missing, fails them all. If `refused` is given, its cause goes
    there instead.
    """
    giver = giver or Giver()
    ids = {item.decision_id for item in items}
    batch = _Batch(connection, decisions.find(connection, ids, giver.reach, lock=True), giver)
    receipts = []
    for item in items:
        try:
            receipts.append(batch.take(item))
        except (Conflict, NotFound) as error:
            if refused is None:
                raise
            refused[item.decision_id] = str(error)
    return receipts, batch.store()


class _Batch:
    """A batch takes one giver's feedback on some locked decisions."""

    def __init__(self, connection: sa.Connection, locked: dict[str, AnyRow], giver: Giver) -> None:
        self._connection, self._locked, self._giver = connection, locked, giver
        self._histories = history.load(connection, locked)
        self._changes = Changes()
        self._closings = Closings(connection, locked, giver.key, giver.moderator, giver.colleagues)
        self._shown: dict[str, Action] = {}
        self._to_tell: set[str] = set()

    def take(self, item: Feedback) -> Receipt:
        if (decision := self._locked.get(item.decision_id)) is None:
            raise decisions.missing(item.decision_id)
        past = self._histories.setdefault(decision.id, History(decision.id, decision.community))
        before = past.standing
        row = _row(item, decision, self._giver)
        new = Given.of(row, past.revision + 1)
        if item.revision is not None:
            _check_revision(self._connection, past, item.revision, new)
        if item.appealed is False and decision.appeal == "open":
            raise Conflict("Meanwhile, this comment was appealed. Your verdict was not stored.")
        answers = new.kind == "label" and self._closings.is_answer(decision, bool(new.toxic))
        # A moderator who answers says something new, even if they have said the same before.
        repeated = None if answers and self._giver.moderator else _repeated(past, new)
        if not (repeated or (new.kind == "silence" and past.revision)):
            self._changes.give(past, row)
        status = _status(new, bool(repeated), before, past.standing)
        if new.kind == "label" and status != "ignored":
            self._shown[decision.id] = "withhold" if new.toxic else "publish"
            if self._giver.moderator and not item.applied:
                self._to_tell.add(decision.id)
            if answers and not repeated:
                self._closings.close(decision, bool(new.toxic), new.number)
        first = status == "accepted" and not before
        number = (repeated or new).number
        return Receipt(decision.id, status, decision.action, new.reward, first, number)

    def store(self) -> dict[str, int]:
        last_ids = self._changes.store(self._connection)
        wanted = [(self._locked[id], action) for id, action in self._shown.items()]
        reversals.note(self._connection, wanted, self._to_tell, self._closings.store())
        return last_ids


def _repeated(past: History, new: Given) -> Given | None:
    """Return the giver's last feedback, if the new feedback only repeats it.

    A site's repeat is a retry. A moderator's is a new verdict where a colleague's has replaced it.
    """
    last = past.speaking().get(new.giver)
    overruled = new.rank == Rank.MODERATOR and not new.agrees_with(past.standing)
    is_same = last and new.agrees_with(last) and new.category in (None, last.category)
    return last if is_same and not overruled else None


def _status(new: Given, repeated: bool, before: Given | None, after: Given | None) -> Status:
    if not new.agrees_with(after):
        return "ignored"
    if repeated:
        return "unchanged"
    return "accepted" if before is None or new.agrees_with(before) else "replaced"


def _check_revision(connection: sa.Connection, past: History, seen: int, new: Given) -> None:
    """Refuse a verdict if a label or an undo has come since its giver read the decision."""
    if seen > past.revision:
        raise Invalid(f"decision {past.decision_id} is only at revision {past.revision}")
    for entry in reversed(past.entries[seen:]):
        other, key = entry.given, entry.row["key"]
        if other and not entry.repeats:
            is_repeat = other.giver == new.giver and other.agrees_with(new)
            if is_repeat or other.kind != "label":
                continue
            what = f"labelled this comment {'toxic' if other.toxic else 'ok'}"
        else:
            place = past.entries.index(entry) + 1
            key = next((w["key"] for w in past.withdrawals if w["revision"] == place), key)
            what = "took back a label of this comment"
        raise Conflict(
            f"Meanwhile, {keys.describe(connection, key)} {what}. Your verdict was not stored. "
            f"The decision is now at revision {past.revision}."
        )


def _row(item: Feedback, decision: AnyRow, giver: Giver) -> Row:
    rewards = rewards_of(decision)
    toxic: bool | None = item.label == "toxic"
    try:
        if item.reward is not None:
            toxic = rewards.reveals(decision.action, item.reward)
    except Invalid as error:
        raise Invalid(f"decision {decision.id}: {error}") from None
    kind = "label" if item.reward is None else "reward"
    return {
        "decision_id": decision.id,
        "community": decision.community,
        "created_at": time.time(),
        "kind": "silence" if giver.key == SILENCE else kind,
        "toxic": toxic,
        "reward": rewards.earned(decision.action, bool(toxic)),
        "key": giver.key,
        "reviewed": giver.moderator,
        "category": item.category,
        "surprising": toxic is not None
        and decision.ruled_by is None
        and abs(toxic - decision.risk) > 1 - SURPRISING,
    }


def pending(connection: sa.Connection, served: Community) -> int:
    """Count the decisions with feedback that the served version has not learned from."""
    rows = sa.select(table.c.decision_id).where(table.c.community == served.name)
    missing = sa.union(
        rows.where(table.c.batch.is_(None)), rows.where(table.c.batch > served.version)
    )
    count = sa.select(sa.func.count()).select_from(missing.subquery())
    return connection.execute(count).scalar_one()
