"""Read stored decisions, and change their state. `recording` adds new ones."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

import sqlalchemy as sa

from tactful.bandit import gists
from tactful.bandit.policy import Array
from tactful.bandit.rewards import Rewards
from tactful.cleaning import parse
from tactful.errors import NotFound
from tactful.moderation.records import Comment
from tactful.moderation.state import StoredDecision
from tactful.store.db import tables
from tactful.store.db import traces as stored_traces
from tactful.store.db.database import AnyRow, Database, update_by_id
from tactful.store.db.tables import decisions as table

Reach = Collection[str] | None  # A caller may touch these communities, or all if it is None.

_GONE = "that comment is not stored. It may have been erased, or deleted for its age"
_MAY_BE_PRUNED = (
    "If it was old and had no label, TACTFUL_KEEP_UNLABELLED_DAYS may have deleted it: send the "
    "comment to /decide again, and use the new decision"
)


def reaches(reach: Reach, community: str) -> bool:
    return reach is None or community in reach


def _count(of: sa.Table) -> sa.ScalarSelect[int]:
    own = of.alias()
    return sa.select(sa.func.count()).where(own.c.decision_id == table.c.id).scalar_subquery()


_REVISION = (_count(tables.feedback) + _count(tables.reserves)).label("revision")
_STILL_HAS = (
    sa.select(tables.reversals.c.previous)
    .where(tables.reversals.c.decision_id == table.c.id, tables.reversals.c.state != "heard")
    .order_by(tables.reversals.c.number)
    .limit(1)
    .scalar_subquery()
    .label("still_has")
)
_REWARDS = [table.c[field.name] for field in fields(Rewards)]
_COLUMNS = [table.c[field.name] for field in fields(StoredDecision) if field.name in table.c]
_FIELDS = [*_COLUMNS, _REVISION, _STILL_HAS]
_NAMES = [column.name for column in _FIELDS]
# Narrow this query, and give it to `fetch`.
ALL = sa.select(*_FIELDS, *_REWARDS)
_BY_ID = ALL.where(table.c.id.in_(sa.bindparam("ids")))
_LOCK = (
    sa.select(table.c.id)
    .where(table.c.id.in_(sa.bindparam("ids")))
    .order_by(table.c.id)
    .with_for_update(key_share=True)
)
# `save` writes these.
_CHANGEABLE = (
    *("priority", "waiting", "flagged_at", "posted_at", "superseded", "recalled"),
    *("reports", "reports_seen", "appeal", "shown", "advised"),
)


def fetch(
    connection: sa.Connection, query: sa.Select[*tuple[Any, ...]], **values: object
) -> list[StoredDecision]:
    """Run a query that was made from `ALL`."""
    return [
        StoredDecision(**dict(zip(_NAMES, row, strict=False)), rewards=Rewards(*row[len(_NAMES) :]))
        for row in connection.execute(query, values)
    ]


def find(
    connection: sa.Connection, ids: Collection[str], reach: Reach = None, lock: bool = False
) -> dict[str, StoredDecision]:
    """Return the decisions that are within reach. A lock orders the changes to one decision."""
    if not ids:
        return {}
    if lock and connection.dialect.name == "postgresql":
        # The read is a statement of its own, so that it sees all that the lock has waited for.
        connection.execute(_LOCK, {"ids": list(ids)})
    found = fetch(connection, _BY_ID, ids=list(ids))
    return {each.id: each for each in found if reaches(reach, each.community)}


def listed(connection: sa.Connection, ids: Sequence[str]) -> list[StoredDecision]:
    """Return these decisions in this order, without those that have been erased."""
    found = find(connection, ids)
    return [found[id] for id in ids if id in found]


def save(connection: sa.Connection, changed: Iterable[StoredDecision]) -> None:
    """Store what edits, reports, appeals and reversals have changed in some locked decisions."""
    values = {each.id: {name: getattr(each, name) for name in _CHANGEABLE} for each in changed}
    update_by_id(connection, table, values)


def revisions(connection: sa.Connection, ids: Sequence[str]) -> dict[str, int]:
    """Return the length of each decision's history, in the order of the ids."""
    rows = connection.execute(sa.select(table.c.id, _REVISION).where(table.c.id.in_(ids)))
    found = {row.id: row.revision for row in rows}
    return {id: found[id] for id in ids if id in found}


def count(connection: sa.Connection, community: str) -> int:
    query = sa.select(sa.func.count()).where(table.c.community == community)
    return connection.execute(query).scalar_one()


def has_any(connection: sa.Connection, community: str) -> bool:
    """Return whether a community has decisions, or had some that have been pruned."""
    stored = sa.exists().where(table.c.community == community)
    row = tables.communities.c
    pruned = sa.exists().where(row.name == community, row.pruned_until > 0)
    return bool(connection.scalar(sa.select(stored | pruned)))


def get(
    connection: sa.Connection, id: str, reach: Reach = None, lock: bool = False
) -> StoredDecision:
    found = find(connection, [id], reach, lock)
    if found:
        return found[id]
    raise missing(id)


def current(
    connection: sa.Connection, decision: StoredDecision, lock: bool = False
) -> StoredDecision:
    """Return the decision on the text that a comment has now, or this one if that is gone."""
    while decision.superseded:
        query = sa.select(table.c.id).where(
            table.c.community == decision.community,
            table.c.external_id == decision.external_id,
            table.c.origin == "decide",
            ~table.c.superseded,
        )
        found = find(connection, connection.scalars(query).all(), lock=lock)
        if not found:
            break
        decision = found.popitem()[1]
    return decision


def lock_current(connection: sa.Connection, id: str, reach: Reach = None) -> StoredDecision:
    """Lock and return the current text of the comment that a decision is on."""
    newest = current(connection, get(connection, id, reach))
    return current(connection, get(connection, newest.id, lock=True), lock=True)


def missing(id: str) -> NotFound:
    return NotFound(f"there is no decision {id!r}. {_MAY_BE_PRUNED}").plainly(_GONE)


def texts(connection: sa.Connection, ids: Sequence[str]) -> list[str]:
    """Return each decision's text as the model reads it, which is empty where it is gone."""
    text = sa.func.coalesce(table.c.read_as, table.c.text).label("text")
    query = sa.select(table.c.id, text).where(table.c.id.in_(ids))
    found = {row.id: parse(row.text).words_to_learn for row in connection.execute(query)}
    return [found.get(id, "") for id in ids]


def columns(connection: sa.Connection, ids: Sequence[str], *names: str) -> list[AnyRow]:
    return list(connection.execute(sa.select(*table.c[names]).where(table.c.id.in_(ids))))


def under_id(connection: sa.Connection, community: str, external_id: str) -> list[str]:
    """Return the decisions on all texts that a site has posted under an id, the current first."""
    query = sa.select(table.c.id).where(
        table.c.community == community, table.c.external_id == external_id
    )
    is_old = table.c.superseded, table.c.origin != "decide"
    # Sorting by the id, which begins with the time, keeps the planner on the index of the site's.
    return list(connection.scalars(query.order_by(*is_old, table.c.id.desc())))


def current_id(connection: sa.Connection, community: str, external_id: str) -> str:
    """Return the id of the decision on the text that a site's id names now."""
    ids = under_id(connection, community, external_id)
    if ids:
        return ids[0]
    cause = f"there is no comment with the id {external_id!r} in {community!r}"
    raise NotFound(f"{cause}. {_MAY_BE_PRUNED}")


def parent_of(
    connection: sa.Connection, decision: StoredDecision | Comment
) -> StoredDecision | None:
    """Return the current decision on the comment that this one answers, if there is one."""
    if decision.parent_id is None:
        return None
    same = table.c.community == decision.community, table.c.external_id == decision.parent_id
    found = fetch(connection, ALL.where(*same, ~table.c.superseded).limit(1))
    return found[0] if found else None


def traces(connection: sa.Connection, ids: Sequence[str], fingerprint: str) -> dict[str, Array]:
    """Return the traces that a policy with this fingerprint made, unless they are damaged."""
    query = sa.select(table.c.id, table.c.trace).where(table.c.fingerprint == fingerprint)
    rows = connection.execute(query.where(table.c.id.in_(ids)))
    found = {row.id: stored_traces.unpack(row.trace) for row in rows}
    return {id: trace for id, trace in found.items() if trace is not None}


def retrace(connection: sa.Connection, traces: Mapping[str, Array], fingerprint: str) -> None:
    """Store traces that were computed again, so that it is done only once."""
    texts = sa.select(table.c.id, table.c.text != "").where(table.c.id.in_(traces))
    locked = connection.execute(texts.order_by(table.c.id).with_for_update())
    # A text may have expired since it was read.
    kept = {id: traces[id] if has_text else gists.expired(traces[id]) for id, has_text in locked}
    changes = {
        id: {"trace": stored_traces.pack(trace), "fingerprint": fingerprint}
        for id, trace in kept.items()
    }
    update_by_id(connection, table, changes)


def in_order(database: Database, community: str, since: float = 0) -> Iterator[StoredDecision]:
    """Yield a community's decisions, oldest first. They are read in parts, to hold up nothing."""
    query = ALL.where(table.c.community == community)
    query = query.order_by(table.c.created_at, table.c.id).limit(1000)
    id = ""
    while True:
        later = table.c.created_at >= since, (table.c.created_at > since) | (table.c.id > id)
        with database.read() as connection:
            part = fetch(connection, query.where(*later))
        if not part:
            return
        yield from part
        since, id = part[-1].created_at, part[-1].id


def newest_first(
    database: Database, community: str, at_once: int
) -> Iterator[list[StoredDecision]]:
    """Yield a community's decisions in parts."""
    query = ALL.where(table.c.community == community)
    query = query.order_by(table.c.created_at.desc(), table.c.id.desc()).limit(at_once)
    next_part = query
    while True:
        with database.read() as connection:
            part = fetch(connection, next_part)
        if not part:
            return
        yield part
        until, id = part[-1].created_at, part[-1].id
        earlier = (table.c.created_at < until) | (table.c.id < id)
        next_part = query.where(table.c.created_at <= until, earlier)
