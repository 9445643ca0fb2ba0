"""A label closes what a comment was flagged for: urgency, a hold, reports or an appeal."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from tactful.moderation.state import StoredDecision
from tactful.store.db.tables import appeals as stored_appeals
from tactful.store.db.tables import decisions
from tactful.store.queries import decisions as stored
from tactful.store.queries import edits, transparency
from tactful.store.queries.decisions import Reach, reaches
from tactful.store.queries.history import StoredFeedback
from tactful.store.queries.transparency import Event, Wait
from tactful.store.transactions import appeals
from tactful.store.transactions.reversals import AppealOutcome


@dataclass(frozen=True)
class _Closed:
    decision: StoredDecision  # as it was before the label
    number: int  # the label's place in the decision's history
    outcome: AppealOutcome | None


class Closings:
    """What gathers what one sender's labels close, among some locked decisions."""

    def __init__(
        self,
        connection: sa.Connection,
        locked: Mapping[str, StoredDecision],
        key: str,
        moderator: bool,
        colleagues: Reach,
    ) -> None:
        self._connection, self._key = connection, key
        self._moderator, self._colleagues = moderator, colleagues
        appealed = [id for id, decision in locked.items() if decision.appeal == "open"]
        self._appeals = appeals.find(connection, appealed)
        self._closed: dict[str, _Closed] = {}

    def is_answer(self, decision: StoredDecision, toxic: bool) -> bool:
        """Return whether a label that comes to stand, or agrees with what does, closes anything.

        Anybody may grant an appeal. Only a moderator refuses one, and not the one whose verdict is
        appealed, unless they have no colleague.
        """
        if not (decision.waiting and decision.flagged_at):
            return False
        appeal = self._appeals.get(decision.id)
        if appeal:
            alone = not reaches(self._colleagues, decision.community)
            return not toxic or (self._moderator and (alone or appeal.against != self._key))
        return self._moderator or not decision.is_labelled or decision.verdict != toxic

    def close(self, decision: StoredDecision, toxic: bool, number: int) -> None:
        outcome: AppealOutcome = "refused" if toxic else "granted"
        appealed = decision.id in self._appeals
        self._closed[decision.id] = _Closed(decision, number, outcome if appealed else None)

    def store(self) -> set[str]:
        """Take the comments out of the queue, and return those whose appeal is answered."""
        now, events = time.time(), []
        for id, closed in sorted(self._closed.items()):
            decision = closed.decision
            changes: dict[str, Any] = {"waiting": False, "closed_by": closed.number}
            changes["reports_seen"] = decision.reports
            if closed.outcome:
                changes["appeal"] = closed.outcome
                answer = {"answered_at": now, "answered_by": self._key, "answer": closed.number}
                update = stored_appeals.update().where(stored_appeals.c.decision_id == id)
                self._connection.execute(update.values(answer))
                events.append(Event(decision.community, closed.outcome))
            self._connection.execute(decisions.update().where(decisions.c.id == id).values(changes))
            waited = now - (decision.flagged_at or now)
            events.append(Event.handled(decision.community, _waited_as(decision), waited))
        transparency.count(self._connection, events)
        return {id for id, closed in self._closed.items() if closed.outcome}


def _waited_as(decision: StoredDecision) -> Wait:
    if decision.appeal == "open":
        return "appealed"
    if not decision.is_labelled and decision.urgent:
        return "urgent"
    return "held" if decision.is_held else "reported"


def reopen(connection: sa.Connection, withdrawn: Mapping[str, set[int]]) -> None:
    """Open again whatever was closed by labels that are now taken back.

    `withdrawn` has their places in the history of each locked decision.
    """
    query = sa.select(*decisions.c["id", "closed_by", "text", "superseded"])
    query = query.add_columns(stored_appeals.c.answer)
    query = query.outerjoin(stored_appeals, stored_appeals.c.decision_id == decisions.c.id)
    query = query.where(decisions.c.id.in_(withdrawn), decisions.c.closed_by.is_not(None))
    for row in connection.execute(query).all():
        changes: dict[str, Any] = {}
        if row.closed_by in withdrawn[row.id]:
            changes |= {"waiting": bool(row.text), "closed_by": None, "reports_seen": 0}
        if row.answer in withdrawn[row.id]:
            changes |= {"waiting": True, "appeal": "open"}
            update = stored_appeals.update().where(stored_appeals.c.decision_id == row.id)
            connection.execute(update.values(answered_at=None, answered_by=None))
        if changes:
            connection.execute(decisions.update().where(decisions.c.id == row.id).values(changes))
        if changes and row.superseded:
            _reopen_on_current_text(connection, row.id, unsee_reports="reports_seen" in changes)


def answer_again(connection: sa.Connection, labels: Mapping[str, list[StoredFeedback]]) -> None:
    """Close the appeals that were answered by these labels, which are now brought back."""
    query = sa.select(*stored_appeals.c["decision_id", "answer"]).where(
        stored_appeals.c.decision_id.in_(labels), stored_appeals.c.answered_at.is_(None)
    )
    for id, number in connection.execute(query).all():
        label = next((each for each in labels[id] if each.number == number), None)
        if label:
            answered = {"answered_at": label.created_at, "answered_by": label.key}
            update = stored_appeals.update().where(stored_appeals.c.decision_id == id)
            connection.execute(update.values(answered))
            closed = {"waiting": False, "closed_by": number, "reports_seen": decisions.c.reports}
            closed["appeal"] = "refused" if label.toxic else "granted"
            connection.execute(decisions.update().where(decisions.c.id == id).values(closed))


def _reopen_on_current_text(connection: sa.Connection, id: str, unsee_reports: bool) -> None:
    old = stored.get(connection, id)
    current = stored.current(connection, old, lock=True)
    if current.superseded:
        return
    if unsee_reports and not current.is_labelled:
        current = current.with_reports(current.reports, 0, time.time())
    stored.save(connection, edits.hand_over(connection, old, current))
