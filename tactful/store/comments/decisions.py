"""This module reads the log of decisions. `recording` writes it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from tactful.bandit.policy import Array
from tactful.errors import NotFound
from tactful.store.comments import traces as stored_traces
from tactful.store.db import tables
from tactful.store.db.database import AnyRow, Database, update_by_id
from tactful.store.db.tables import decisions as table

Reach = Collection[str] | None  # A caller may touch these communities, or all if it is None.
Row = dict[str, Any]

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
# These are all the columns but the features, and the length of the decision's history.
READABLE = [
    *(column for column in table.c if column.name not in ("trace", "text_hash", "likeness")),
    _REVISION,
]


def find(
    connection: sa.Connection, ids: Collection[str], reach: Reach = None, lock: bool = False
) -> dict[str, AnyRow]:
    """Return the decisions that are within reach. A lock orders the changes to one decision."""
    query = sa.select(*READABLE).where(table.c.id.in_(ids)).order_by(table.c.id)
    rows = connection.execute(query.with_for_update(key_share=True) if lock else query)
    return {row.id: row for row in rows if reaches(reach, row.community)}


def listed(connection: sa.Connection, ids: Sequence[str]) -> list[AnyRow]:
    """Return these decisions in this order, without those that have been erased."""
    rows = find(connection, ids)
    return [rows[id] for id in ids if id in rows]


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


def get(connection: sa.Connection, id: str, reach: Reach = None, lock: bool = False) -> AnyRow:
    if found := find(connection, [id], reach, lock):
        return found[id]
    raise missing(id)


def missing(id: str) -> NotFound:
    return NotFound(f"there is no decision {id!r}. {_MAY_BE_PRUNED}")


def texts(connection: sa.Connection, ids: Sequence[str]) -> list[str]:
    """Return each decision's text as the model read it, which is empty where it is gone."""
    text = sa.func.coalesce(table.c.read_as, table.c.text).label("text")
    query = sa.select(table.c.id, text).where(table.c.id.in_(ids))
    found = {row.id: row.text for row in connection.execute(query)}
    return [found.get(id, "") for id in ids]


def columns(connection: sa.Connection, ids: Sequence[str], *names: str) -> list[AnyRow]:
    return list(connection.execute(sa.select(*table.c[names]).where(table.c.id.in_(ids))))


def under_id(connection: sa.Connection, community: str, external_id: str) -> list[AnyRow]:
    """Return the decisions on all texts that a site has posted under an id, the current first."""
    query = sa.select(*table.c["id", "action", "verdict"]).where(
        table.c.community == community, table.c.external_id == external_id
    )
    is_old = table.c.superseded, table.c.origin != "decide"
    # Sorting by the id, which begins with the time, keeps the planner on the index of the site's.
    return list(connection.execute(query.order_by(*is_old, table.c.id.desc())))


def current_id(connection: sa.Connection, community: str, external_id: str) -> str:
    """Return the id of the decision on the text that a site's id names now."""
    for row in under_id(connection, community, external_id):
        return str(row.id)
    cause = f"there is no comment with the id {external_id!r} in {community!r}"
    raise NotFound(f"{cause}. {_MAY_BE_PRUNED}")


def parent_of(connection: sa.Connection, decision: AnyRow) -> AnyRow | None:
    """Return the current decision on the comment that this one answers, if there is one."""
    if decision.parent_id is None:
        return None
    same = table.c.community == decision.community, table.c.external_id == decision.parent_id
    return connection.execute(sa.select(*READABLE).where(*same, ~table.c.superseded)).first()


def traces(connection: sa.Connection, ids: Sequence[str], fingerprint: str) -> dict[str, Array]:
    """Return the traces that a policy with this fingerprint made, unless they are damaged."""
    query = sa.select(table.c.id, table.c.trace).where(table.c.fingerprint == fingerprint)
    rows = connection.execute(query.where(table.c.id.in_(ids)))
    found = {row.id: stored_traces.unpack(row.trace) for row in rows}
    return {id: trace for id, trace in found.items() if trace is not None}


def retrace(connection: sa.Connection, traces: Mapping[str, Array], fingerprint: str) -> None:
    """Store traces that were computed again, so that it is done only once."""
    changes = {
        id: {"trace": stored_traces.pack(trace), "fingerprint": fingerprint}
        for id, trace in sorted(traces.items())
    }
    update_by_id(connection, table, changes)


def in_order(database: Database, community: str, since: float = 0) -> Iterator[AnyRow]:
    """Yield a community's decisions, oldest first. They are read in parts, to hold up nothing."""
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


def newest_first(
    database: Database, community: str, at_once: int, *wanted: str | sa.Label[Any]
) -> Iterator[Sequence[AnyRow]]:
    """Yield a community's decisions in parts. The columns must include `id` and `created_at`."""
    selected = (table.c[each] if isinstance(each, str) else each for each in wanted)
    query = sa.select(*selected).where(table.c.community == community)
    part = query = query.order_by(table.c.created_at.desc(), table.c.id.desc()).limit(at_once)
    while True:
        with database.read() as connection:
            rows = connection.execute(part).all()
        if not rows:
            return
        yield rows
        until, id = rows[-1].created_at, rows[-1].id
        earlier = (table.c.created_at < until) | (table.c.id < id)
        part = query.where(table.c.created_at <= until, earlier)
