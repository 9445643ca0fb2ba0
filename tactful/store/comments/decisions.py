"""The log of decisions."""

import hashlib
import random
import secrets
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

import sqlalchemy as sa

from tactful.bandit import worth
from tactful.bandit.controls import Ruling
from tactful.bandit.policy import Array, Policy
from tactful.bandit.rewards import Action
from tactful.errors import NotFound
from tactful.store.comments import edits, tallies
from tactful.store.comments import traces as stored_traces
from tactful.store.communities import Community
from tactful.store.db import tables
from tactful.store.db.database import AnyRow, Database, insert_new
from tactful.store.db.tables import decisions as table

# A trial is answered and not stored. With a score, the site decides for itself. The last two come
# with a person's label.
Origin = Literal["decide", "trial", "score", "import", "suggestion"]
DecidedBy = Literal["model", "precedent", "moderator"]
Reach = Collection[str] | None  # the communities that a caller may touch; None: all


@dataclass(frozen=True)
class Comment:
    text: str
    community: str
    external_id: str | None = None
    author: str | None = None
    origin: Origin = "decide"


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
    ground: str
    meant: Action | None
    precedent: str | None = None  # the labelled decision that decided this one

    @classmethod
    def of(cls, row: Mapping[Any, Any]) -> Self:
        return cls(*(row[name] for name in _SHOWN))

    @property
    def decided_by(self) -> DecidedBy:
        return "moderator" if self.ground == "label" else "precedent" if self.precedent else "model"

    def labelled(self, toxic: bool) -> Self:
        """Return it as it stands under a person's label."""
        action: Action = "withhold" if toxic else "publish"
        return replace(
            self, action=action, ground="label", propensity=1.0, explored=False, reason=None
        )


Row = dict[str, Any]

_SHOWN = [field.name for field in fields(Decision)]
_IDENTITY = ("community", "external_id", "text_hash")
_STATE = ("standing", "verdict", "shown", "superseded", "author", "origin")


def _count(of: sa.Table) -> sa.ScalarSelect[int]:
    own = of.alias()
    return sa.select(sa.func.count()).where(own.c.decision_id == table.c.id).scalar_subquery()


# All but the features, and the length of the decision's history.
READABLE = [
    *(column for column in table.c if column.name not in ("trace", "text_hash", "likeness")),
    (_count(tables.feedback) + _count(tables.reserves)).label("revision"),
]


def text_hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def row(
    comment: Comment,
    ruling: Ruling,
    head: Community,
    policy: Policy,
    likeness: bytes | None = None,
    precedent: str | None = None,
) -> Row:
    """Without a `likeness`, one is made when the comment is labelled."""
    now, choice, controls = time.time(), ruling.choice, head.controls
    automated, stored = comment.origin in ("decide", "trial", "score"), controls.retention_days != 0
    audited = automated and random.random() < controls.audit_share
    return {
        **vars(comment),
        **vars(choice),
        **vars(head.rewards),
        # Time first, so that new rows land at the end of the index.
        "id": f"{int(now * 1000):012x}{secrets.token_hex(10)}",
        "created_at": now,
        "text": comment.text if stored else "",
        "reason": choice.reason if stored else None,
        "text_hash": text_hash(comment.text) if comment.external_id is not None else b"",
        "trace": stored_traces.pack(choice.trace),
        "policy": policy.name,
        "fingerprint": policy.fingerprint,
        "model_version": head.version,
        "ground": ruling.ground if comment.origin == "decide" else comment.origin,
        "rule": controls.rule,
        "meant": ruling.meant if automated else None,
        "audit_share": controls.audit_share if audited else None,
        "audit_order": worth.audit_order(now) if audited else None,
        "priority": worth.priority(choice.risk, choice.explored, head.rewards.threshold, now)
        + worth.REVIEW * (ruling.ground == "review"),
        "waiting": automated and stored and (audited or precedent is None),
        "likeness": likeness if stored else None,
        "precedent": precedent,
    }


def record(connection: sa.Connection, rows: Sequence[Row]) -> list[Decision]:
    """Store the rows. Where a caller's id and text were decided before, that decision stands.

    It is answered with its label's action, if it has a label. Otherwise a score is answered anew.
    """
    # In one order everywhere, or two replicas with the same comments could deadlock.
    ordered = sorted(rows, key=lambda row: [row[name] or "" for name in _IDENTITY])
    edits.take_turns(connection, rows)
    connection.execute(insert_new(connection, table), ordered)
    first = _first(connection, [_identity(row) for row in rows if row["external_id"] is not None])
    stored = [first.get(_identity(row), row) for row in rows]
    pairs = list(zip(rows, stored, strict=True))
    edits.make_current(connection, [old for row, old in pairs if row["origin"] == "decide"])
    _note_repeats(connection, [(row, old) for row, old in pairs if row["id"] != old["id"]])
    tallies.add(connection, (row for row, old in pairs if row["id"] == old["id"]))
    return [_answer(row, old) for row, old in pairs]


def _note_repeats(connection: sa.Connection, repeats: Sequence[tuple[Row, Row]]) -> None:
    """Keep who else sent the text, and what the site is now told of it."""
    if authors := [
        {"decision_id": old["id"], "author": row["author"], "community": row["community"]}
        for row, old in repeats
        if row["author"] not in (None, old["author"])
    ]:
        connection.execute(insert_new(connection, tables.other_authors), authors)
    told = {
        old["id"]: action
        for row, old in repeats
        if row["origin"] == "decide"
        and (action := _answer(row, old).action) != (old["shown"] or old["action"])
    }
    if told:
        # One that is locked is being labelled, which makes this answer out of date.
        free = sa.select(table.c.id).where(table.c.id == sa.bindparam("decision"))
        free = free.with_for_update(key_share=True, skip_locked=True)
        update = table.update().where(table.c.id.in_(free))
        connection.execute(update, [{"decision": id, "shown": to} for id, to in told.items()])


def _answer(row: Row, stored: Row) -> Decision:
    made = Decision.of(row | {"id": stored["id"]} if row["origin"] == "score" else stored)
    return made.labelled(stored["verdict"]) if stored.get("standing") == "label" else made


def identified(connection: sa.Connection, comments: Sequence[Comment]) -> list[str | None]:
    """The id of each comment's decision, where its own id and text have one."""
    keys = [(c.community, c.external_id, text_hash(c.text)) for c in comments]
    found = _first(connection, keys)
    return [found[key]["id"] if key in found else None for key in keys]


def _first(
    connection: sa.Connection, keys: Sequence[tuple[Any, ...]]
) -> dict[tuple[Any, ...], Row]:
    if not keys:
        return {}
    # Three lists and not one of tuples, for which SQLite would scan the table.
    lists = (table.c[name].in_({key[i] for key in keys}) for i, name in enumerate(_IDENTITY))
    query = sa.select(*table.c[(*_SHOWN, *_IDENTITY, *_STATE)]).where(*lists)
    return {_identity(found): dict(found) for found in connection.execute(query).mappings()}


def _identity(row: Mapping[Any, Any]) -> tuple[Any, ...]:
    return tuple(row[name] for name in _IDENTITY)


def find(
    connection: sa.Connection, ids: Collection[str], reach: Reach = None, lock: bool = False
) -> dict[str, AnyRow]:
    """Those out of reach are missing. The locks order the changes to one decision."""
    query = sa.select(*READABLE).where(table.c.id.in_(ids)).order_by(table.c.id)
    rows = connection.execute(query.with_for_update(key_share=True) if lock else query)
    return {row.id: row for row in rows if reach is None or row.community in reach}


def get(connection: sa.Connection, id: str, reach: Reach = None, lock: bool = False) -> AnyRow:
    if found := find(connection, [id], reach, lock):
        return found[id]
    raise missing(id)


def missing(id: str) -> NotFound:
    return NotFound(f"there is no decision {id!r}")


def texts(connection: sa.Connection, ids: Sequence[str]) -> list[str]:
    """Empty where the text is gone."""
    query = sa.select(table.c.id, table.c.text).where(table.c.id.in_(ids))
    found = {row.id: row.text for row in connection.execute(query)}
    return [found.get(id, "") for id in ids]


def traces(connection: sa.Connection, ids: Sequence[str], fingerprint: str) -> dict[str, Array]:
    """Those that a policy with this fingerprint made, and that are not damaged."""
    query = sa.select(table.c.id, table.c.trace).where(table.c.fingerprint == fingerprint)
    rows = connection.execute(query.where(table.c.id.in_(ids)))
    found = {row.id: stored_traces.unpack(row.trace) for row in rows}
    return {id: trace for id, trace in found.items() if trace is not None}


def retrace(connection: sa.Connection, traces: Mapping[str, Array], fingerprint: str) -> None:
    """Keep traces made anew under another policy or encoder, so that it is done once."""
    connection.execute(
        table.update().where(table.c.id == sa.bindparam("decision")),
        [
            {"decision": id, "trace": stored_traces.pack(trace), "fingerprint": fingerprint}
            for id, trace in sorted(traces.items())
        ],
    )


def in_order(database: Database, community: str, since: float = 0) -> Iterator[AnyRow]:
    """Oldest first, a part at a time, so that no long read holds up the database."""
    query = sa.select(*READABLE).where(table.c.community == community)
    query, id = query.order_by(table.c.created_at, table.c.id).limit(1000), ""
    while True:
        later = table.c.created_at >= since, (table.c.created_at > since) | (table.c.id > id)
        with database.read() as connection:
            rows = connection.execute(query.where(*later)).all()
        if not rows:
            return
        yield from rows
        since, id = rows[-1].created_at, rows[-1].id
