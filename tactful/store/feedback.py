"""Writing to the feedback ledger. A changed verdict is a new row that replaces the last."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from tactful.errors import Invalid, NotFound
from tactful.store.communities import Community, rewards_of
from tactful.store.tables import decisions
from tactful.store.tables import feedback as table

Status = Literal["accepted", "replaced", "unchanged", "ignored"]


@dataclass(frozen=True)
class Feedback:
    """Either a label or a reward."""

    decision_id: str
    label: Literal["ok", "toxic"] | None = None
    reward: float | None = None


@dataclass(frozen=True)
class Receipt:
    decision_id: str
    status: Status
    action: str
    reward: float


def append(
    connection: sa.Connection, items: Sequence[Feedback]
) -> tuple[list[Receipt], dict[str, int]]:
    """A receipt for each item, and the id of the newest row of each community that got any."""
    ids = {item.decision_id for item in items}
    columns = decisions.c[
        "id", "community", "action", "published_ok", "published_toxic", "withheld"
    ]
    # The locks put the revisions of one decision in order, whichever replicas they reach.
    locked = sa.select(*columns).where(decisions.c.id.in_(ids)).order_by(decisions.c.id)
    known = {row.id: row for row in connection.execute(locked.with_for_update(key_share=True))}
    history = table.select().where(table.c.decision_id.in_(ids)).order_by(table.c.revision)
    latest = {row["decision_id"]: dict(row) for row in connection.execute(history).mappings()}

    receipts, rows = [], []
    for item in items:
        if (decision := known.get(item.decision_id)) is None:
            raise NotFound(f"there is no decision {item.decision_id!r}")
        last = latest.get(decision.id)
        row = _row(item, decision) | {"revision": last["revision"] + 1 if last else 1}
        status = _status(row, last)
        if status in ("accepted", "replaced"):
            rows.append(row)
            latest[decision.id] = row
        receipts.append(Receipt(decision.id, status, decision.action, row["reward"]))
    if not rows:
        return receipts, {}
    insert = table.insert().returning(table.c.id, table.c.community)
    added = sorted(connection.execute(insert, rows))
    return receipts, {row.community: row.id for row in added}


def _row(item: Feedback, decision: sa.Row[*tuple[Any, ...]]) -> dict[str, Any]:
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
        "kind": "label" if item.reward is None else "reward",
        "toxic": toxic,
        "reward": rewards.earned(action, bool(toxic)),
    }


def _status(row: dict[str, Any], last: dict[str, Any] | None) -> Status:
    if last is None:
        return "accepted"
    if (row["kind"], last["kind"]) == ("reward", "label"):
        return "ignored"
    if (row["kind"], row["toxic"]) == (last["kind"], last["toxic"]):
        return "unchanged"
    return "replaced"


def pending(connection: sa.Connection, served: Community) -> int:
    """Decisions with feedback that the served version does not hold."""
    rows = sa.select(table.c.decision_id).where(table.c.community == served.name)
    missing = sa.union(
        rows.where(table.c.batch.is_(None)), rows.where(table.c.batch > served.version)
    )
    return connection.execute(
        sa.select(sa.func.count()).select_from(missing.subquery())
    ).scalar_one()
