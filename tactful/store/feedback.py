"""Writing to the feedback ledger. A changed verdict is a new row that replaces the last."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from tactful.bandit.rewards import Action
from tactful.errors import Invalid
from tactful.store import decisions, precedents, reversals, tables
from tactful.store.communities import Community, rewards_of
from tactful.store.database import AnyRow
from tactful.store.decisions import Reach, Row
from tactful.store.tables import feedback as table

Status = Literal["accepted", "replaced", "unchanged", "ignored"]

LOCAL, ADMIN, IMPORT, SILENCE = tables.LOCAL, tables.ADMIN, tables.IMPORT, tables.SILENCE
SURPRISING = 0.25  # a label to which the decision gave a lower probability


@dataclass(frozen=True)
class Feedback:
    """Either a label or a reward."""

    decision_id: str
    label: Literal["ok", "toxic"] | None = None
    reward: float | None = None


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


def append(
    connection: sa.Connection, items: Sequence[Feedback], giver: Giver | None = None
) -> tuple[list[Receipt], dict[str, int]]:
    """A receipt for each item, and the id of the newest row of each community that got any."""
    giver = giver or Giver()
    known = decisions.find(connection, {item.decision_id for item in items}, giver.reach, lock=True)
    latest = {id: rows[-1] for id, rows in histories(connection, known).items()}
    receipts, rows, shown = [], [], {}
    for item in items:
        if (decision := known.get(item.decision_id)) is None:
            raise decisions.missing(item.decision_id)
        last = latest.get(decision.id)
        row = _row(item, decision, giver) | {"revision": last["revision"] + 1 if last else 1}
        status = _status(row, last)
        if status in ("accepted", "replaced"):
            rows.append(row)
            latest[decision.id] = row
        if row["kind"] == "label" and status != "ignored":
            shown[decision.id] = implied(row, decision)
        receipts.append(Receipt(decision.id, status, decision.action, row["reward"]))
    last_ids = write(connection, rows)
    reversals.note(connection, [(known[id], to) for id, to in shown.items()], giver.moderator)
    return receipts, last_ids


def histories(connection: sa.Connection, ids: Collection[str]) -> dict[str, list[Row]]:
    """The rows of each decision that has any, oldest first."""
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


def write(connection: sa.Connection, rows: Sequence[Row]) -> dict[str, int]:
    """Add rows for decisions that are locked, and note on each decision what now stands."""
    if not rows:
        return {}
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


def _status(row: Row, last: Row | None) -> Status:
    if last and row["kind"] == "silence":
        return "ignored"
    if last is None or last["kind"] == "retraction":
        return "accepted"
    if (row["kind"], row["toxic"]) == (last["kind"], last["toxic"]):
        return "unchanged"
    if last["kind"] == "label" and (row["kind"] == "reward" or row["key"] == IMPORT != last["key"]):
        return "ignored"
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
