"""An appeal asks a moderator to look at a comment again. `closing` has how it is answered."""

import time
from collections.abc import Collection
from dataclasses import dataclass, fields

import sqlalchemy as sa

from tactful.moderation.state import AppealStatus, StoredDecision
from tactful.store.db.tables import appeals as table
from tactful.store.queries import decisions, history, transparency
from tactful.store.queries.transparency import Event


@dataclass(frozen=True)
class Appeal:
    created_at: float
    message: str | None
    against: str | None  # This is the key of the moderator who had withheld the comment.
    answered_at: float | None
    answered_by: str | None


def lodge(connection: sa.Connection, decision: StoredDecision, message: str | None) -> AppealStatus:
    """Open an appeal against a locked decision, and return its status.

    A repeat changes nothing, unless the comment was withheld again after the appeal was granted.
    """
    status = decision.appeal
    if status and not (status == "granted" and decision.verdict):
        return status
    past = history.load(connection, [decision.id]).get(decision.id)
    verdict = next(iter(past.verdicts()), None) if past else None
    against, now = verdict.key if verdict and verdict.toxic else None, time.time()
    appeal = Appeal(now, message if decision.text else None, against, None, None)
    connection.execute(table.delete().where(table.c.decision_id == decision.id))
    connection.execute(table.insert(), vars(appeal) | {"decision_id": decision.id})
    decisions.save(connection, [decision.appealed(now)])
    transparency.count(connection, [Event(decision.community, "appeals")])
    return "open"


def find(connection: sa.Connection, ids: Collection[str]) -> dict[str, Appeal]:
    columns = (table.c[field.name] for field in fields(Appeal))
    query = sa.select(table.c.decision_id, *columns).where(table.c.decision_id.in_(ids))
    return {id: Appeal(*rest) for id, *rest in (connection.execute(query) if ids else ())}


def open_against(connection: sa.Connection, key: str) -> list[str]:
    """Return the decisions whose open appeal is against this key's verdict."""
    query = sa.select(table.c.decision_id).where(sa.text("answered_at IS NULL"))
    return list(connection.scalars(query.where(table.c.against == key)))
