"""Take feedback, and tell its sender what became of it."""

import textwrap
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import sqlalchemy as sa

from tactful.bandit.scores import Category
from tactful.errors import Conflict, Invalid, NotFound, TactfulError
from tactful.moderation.state import StoredDecision
from tactful.store.db import tables
from tactful.store.db.rows import Row
from tactful.store.db.tables import feedback as table
from tactful.store.queries import acts, decisions, history, keys
from tactful.store.queries.communities import Community
from tactful.store.queries.decisions import Reach
from tactful.store.queries.history import History, HistoryEntry, Rank, StoredFeedback
from tactful.store.transactions import reversals
from tactful.store.transactions.changes import Changes
from tactful.store.transactions.closing import Closings

Status = Literal["accepted", "replaced", "unchanged", "ignored"]

LOCAL, ADMIN, IMPORT, SILENCE = tables.LOCAL, tables.ADMIN, tables.IMPORT, tables.SILENCE
_NOT_PEOPLE = {SILENCE: "silence", tables.ADVISER: "advice"}  # the kind of their feedback
SURPRISING = 0.25  # a label to which the decision gave a lower probability


@dataclass(frozen=True)
class Feedback:
    """Feedback is either a label or a reward."""

    decision_id: str
    label: Literal["ok", "toxic"] | None = None
    reward: float | None = None
    revision: int | None = None  # of the decision, as the sender saw it
    category: Category | None = None  # of a toxic label
    appealed: bool | None = None  # whether the sender saw an open appeal
    applied: bool = False  # the site has acted on this verdict already
    superseded: bool | None = None  # whether the sender saw that the comment has another text
    teach: bool = True  # false: it neither teaches the model nor sets a precedent
    target: float = 1.0  # the chance that a toxic label is right


@dataclass(frozen=True)
class Sender:
    key: str = LOCAL
    reach: Reach = None
    moderator: bool = False  # true for a verdict, of which the site must be told
    colleagues: Reach = ()  # the communities in which another key may moderate
    person: str = ""  # who holds the key
    act: str | None = None  # the moderator's act that gives these verdicts


@dataclass(frozen=True)
class Receipt:
    decision_id: str
    status: Status
    action: str
    reward: float
    first: bool = False  # nothing stood on the decision before
    number: int = 0  # its place in the decision's history
    reversal: bool = False  # it has made one


class Edited(Conflict):
    """A verdict was on a text that its author has replaced meanwhile."""

    def __init__(self, current: StoredDecision) -> None:
        quoted = textwrap.shorten(current.text[:1000], 200, placeholder="\u2026")
        now_reads = f" It now reads \u201c{quoted}\u201d." if quoted else ""
        super().__init__(
            f"Meanwhile, this comment was edited. Your verdict was not stored.{now_reads}"
        )
        self.current_id = current.id


def append(
    connection: sa.Connection,
    items: Sequence[Feedback],
    sender: Sender | None = None,
    refused: dict[str, TactfulError] | None = None,
) -> tuple[list[Receipt], dict[str, int]]:
    """Store feedback, and return a receipt for each item.

    Also return the id of the last ledger row added to each community. An item that clashes with
    another's, or whose decision is missing, fails them all. If `refused` is given, its error goes
    there instead.
    """
    sender = sender or Sender()
    ids = {item.decision_id for item in items}
    batch = _FeedbackBatch(
        connection, decisions.find(connection, ids, sender.reach, lock=True), sender
    )
    receipts = []
    for item in items:
        try:
            receipts.append(batch.take(item))
        except (Conflict, NotFound) as error:
            if refused is None:
                raise
            refused[item.decision_id] = error
    last_ids = batch.store()
    return [
        replace(each, reversal=each.decision_id in batch.reversed) for each in receipts
    ], last_ids


class _FeedbackBatch:
    """One sender's feedback on some locked decisions."""

    def __init__(
        self, connection: sa.Connection, locked: dict[str, StoredDecision], sender: Sender
    ) -> None:
        self._connection, self._locked, self._sender = connection, locked, sender
        self._histories = history.load(connection, locked)
        self._changes = Changes()
        self._closings = Closings(
            connection, locked, sender.key, sender.moderator, sender.colleagues
        )
        self._applied: dict[str, bool] = {}  # whether the site has acted on each decision's label
        self._crossed: list[StoredDecision] = []  # removed, though they had been edited
        self._acted_in: set[str] = set()
        self.reversed: set[str] = set()

    def take(self, item: Feedback) -> Receipt:
        decision = self._locked.get(item.decision_id)
        if decision is None:
            raise decisions.missing(item.decision_id)
        past = self._histories.setdefault(decision.id, History(decision.id, decision.community))
        before = past.standing
        row = _row(item, decision, self._sender)
        new = StoredFeedback.of(row, past.revision + 1)
        self._check_what_was_seen(item, decision, past, new)
        answers = new.kind == "label" and self._closings.is_answer(decision, bool(new.toxic))
        # A moderator who answers says something new, even if they have said the same before.
        repeated = None if answers and self._sender.moderator else _repeated(past, new)
        if not (repeated or (new.kind == "silence" and past.revision)):
            self._changes.give(past, row)
            self._acted_in.add(decision.community)
        status = _status(new, bool(repeated), before, past.standing)
        if new.kind == "label" and status != "ignored":
            self._applied[decision.id] = item.applied or not self._sender.moderator
            if answers and not repeated:
                self._closings.close(decision, bool(new.toxic), new.number)
        if new.toxic and not repeated and self._crosses_an_edit(item, decision):
            self._crossed.append(decision)
        first = status == "accepted" and not before
        number = (repeated or new).number
        return Receipt(decision.id, status, decision.action, new.reward, first, number)

    def _crosses_an_edit(self, item: Feedback, decision: StoredDecision) -> bool:
        """Return whether a moderator judges a text without knowing that it has been replaced."""
        is_unaware = not (item.superseded or item.applied)
        return self._sender.moderator and decision.superseded and is_unaware

    def _check_what_was_seen(
        self, item: Feedback, decision: StoredDecision, past: History, new: StoredFeedback
    ) -> None:
        """Refuse a verdict if the comment has changed since its sender read it."""
        if item.revision is not None:
            _check_revision(self._connection, past, item.revision, new)
        if item.appealed is False and decision.appeal == "open":
            raise Conflict(
                "This comment has an appeal that you have not seen. Your verdict was not stored."
            )
        is_checked = item.revision is not None or item.superseded is not None
        if is_checked and self._crosses_an_edit(item, decision) and not _repeated(past, new):
            raise Edited(decisions.current(self._connection, decision))

    def store(self) -> dict[str, int]:
        connection, sender = self._connection, self._sender
        recalled = self._recall_current_texts()
        last_ids = self._changes.store(connection, self._locked)
        answered = self._closings.store()
        now = decisions.find(connection, [*self._applied, *recalled])
        applied = [each for id, each in now.items() if self._applied.get(id)]
        reversals.note_applied(connection, applied)
        if applied and answered:  # The site hears an appeal's outcome even if it has caused it.
            now = decisions.find(connection, now)
        to_tell = [each for id, each in now.items() if id in answered or not self._applied.get(id)]
        self.reversed = reversals.send(connection, to_tell, answered)
        if sender.act:
            acts.record(connection, sender.person, sender.act, self._acted_in)
        return last_ids

    def _recall_current_texts(self) -> list[str]:
        """Hold the edit of each removed text, as if the removal had come first. Return those."""
        recalled = []
        for removed in self._crossed:
            current = decisions.current(self._connection, removed, lock=True)
            if not current.superseded and current.id not in self._applied:
                self._locked.setdefault(current.id, current)
                recalled.append(current.recall(time.time()))
        decisions.save(self._connection, recalled)
        return [each.id for each in recalled]


def _repeated(past: History, new: StoredFeedback) -> StoredFeedback | None:
    """Return the sender's last feedback, if the new feedback only repeats it.

    A site's repeat is a retry. A moderator's is a new verdict where a colleague's has replaced it.
    """
    last = past.latest_by_source().get(new.sender)
    overruled = new.rank == Rank.MODERATOR and not new.agrees_with(past.standing)
    is_same = last and new.has_the_effect_of(last) and new.category in (None, last.category)
    return last if is_same and not overruled else None


def _status(
    new: StoredFeedback, repeated: bool, before: StoredFeedback | None, after: StoredFeedback | None
) -> Status:
    if not new.agrees_with(after):
        return "ignored"
    if repeated:
        return "unchanged"
    return "accepted" if before is None or new.agrees_with(before) else "replaced"


def _check_revision(
    connection: sa.Connection, past: History, seen: int, new: StoredFeedback
) -> None:
    """Refuse a verdict if another's label or undo has come since its sender read the decision."""
    if seen > past.revision:
        raise Invalid(f"decision {past.decision_id} is only at revision {past.revision}")
    for place in range(past.revision, seen, -1):
        clash = _clash(past, past.entries[place - 1], place, new)
        if clash:
            key, what = clash
            said = (
                f"Meanwhile, {keys.describe(connection, key)} {what}. Your verdict was not stored."
            )
            raise Conflict(f"{said} The decision is now at revision {past.revision}.").plainly(said)


def _clash(
    past: History, entry: HistoryEntry, place: int, new: StoredFeedback
) -> tuple[str, str] | None:
    """Return who did what in an entry of a history, if a verdict must not pass over it unseen."""
    other = entry.given
    if other is None or entry.repeats:
        withdrawal = next((each for each in past.withdrawals if each["revision"] == place), None)
        if withdrawal and _is_own_undo(past, withdrawal, new):
            return None
        return (withdrawal or entry.row)["key"], "took back a label of this comment"
    if other.kind != "label":
        return None
    if other.sender == new.sender and (other.withdrawn or other.agrees_with(new)):
        return None
    return other.key, f"labelled this comment {'toxic' if other.toxic else 'ok'}"


def _is_own_undo(past: History, withdrawal: Row, new: StoredFeedback) -> bool:
    is_single = withdrawal["how"] == "undo" and withdrawal["key"] == new.key
    return is_single and past.given[withdrawal["number"]].sender == new.sender


def _row(item: Feedback, decision: StoredDecision, sender: Sender) -> Row:
    rewards = decision.rewards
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
        "kind": _NOT_PEOPLE.get(sender.key, kind),
        "toxic": toxic,
        "reward": rewards.earned(decision.action, bool(toxic)),
        "key": sender.key,
        "reviewed": sender.moderator,
        "category": item.category,
        "teaches": item.teach,
        "target": item.target,
        "act": sender.act,
        "surprising": toxic is not None
        and decision.ruled_by is None
        and decision.is_about_words
        and (item.teach or toxic != decision.verdict)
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
