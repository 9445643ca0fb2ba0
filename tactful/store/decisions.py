"""The log of decisions."""

import hashlib
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from tactful.bandit.policy import Array, Choice, Policy
from tactful.bandit.rewards import Action
from tactful.store import arrays
from tactful.store.communities import Community
from tactful.store.database import insert_new
from tactful.store.tables import decisions as table


@dataclass(frozen=True)
class Comment:
    text: str
    community: str
    external_id: str | None = None
    author: str | None = None


@dataclass(frozen=True)
class Decision:
    id: str
    action: Action
    risk: float
    uncertainty: float
    propensity: float | None
    explored: bool
    reason: str | None
    policy: str
    model_version: int


Row = dict[str, Any]

_SHOWN = [field.name for field in fields(Decision)]
_IDENTITY = ("community", "external_id", "text_hash")


def row(comment: Comment, choice: Choice, head: Community, policy: Policy) -> Row:
    now = time.time()
    return {
        **vars(comment),
        **vars(choice),
        **vars(head.rewards),
        # Time first, so that new rows land at the end of the index.
        "id": f"{int(now * 1000):012x}{secrets.token_hex(10)}",
        "created_at": now,
        "text_hash": hashlib.sha256(comment.text.encode()).digest(),
        "trace": arrays.pack(choice.trace),
        "policy": policy.name,
        "fingerprint": policy.fingerprint,
        "model_version": head.version,
    }


def record(connection: sa.Connection, rows: Sequence[Row]) -> list[Decision]:
    """Store the rows. Where a caller's id and text were decided before, that decision stands."""
    # In one order everywhere, or two replicas with the same comments could deadlock.
    ordered = sorted(rows, key=lambda row: [row[name] or "" for name in _IDENTITY])
    connection.execute(insert_new(connection, table), ordered)

    def identity(row: Mapping[Any, Any]) -> tuple[Any, ...]:
        return tuple(row[name] for name in _IDENTITY)

    first = {}
    if named := [row for row in rows if row["external_id"] is not None]:
        # Three lists and not one of tuples, for which SQLite would scan the table.
        query = sa.select(*table.c[(*_SHOWN, *_IDENTITY)]).where(
            *(table.c[name].in_({row[name] for row in named}) for name in _IDENTITY)
        )
        first = {identity(found): dict(found) for found in connection.execute(query).mappings()}
    stored = [first.get(identity(row), row) for row in rows]
    return [Decision(*(row[name] for name in _SHOWN)) for row in stored]


def texts(connection: sa.Connection, ids: Sequence[str]) -> list[str]:
    query = sa.select(table.c.id, table.c.text).where(table.c.id.in_(ids))
    found = {row.id: row.text for row in connection.execute(query)}
    return [found[id] for id in ids]


def traces(connection: sa.Connection, ids: Sequence[str], fingerprint: str) -> dict[str, Array]:
    """Those that a policy with this fingerprint made."""
    query = sa.select(table.c.id, table.c.trace).where(table.c.fingerprint == fingerprint)
    rows = connection.execute(query.where(table.c.id.in_(ids)))
    return {row.id: arrays.unpack(row.trace) for row in rows}


def retrace(connection: sa.Connection, traces: Mapping[str, Array], fingerprint: str) -> None:
    """Keep traces made anew under another policy or encoder, so that it is done once."""
    connection.execute(
        table.update().where(table.c.id == sa.bindparam("decision")),
        [
            {"decision": id, "trace": arrays.pack(trace), "fingerprint": fingerprint}
            for id, trace in sorted(traces.items())
        ],
    )
