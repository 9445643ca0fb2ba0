"""Read the review queue, whole or in one of its views."""

import itertools
from collections.abc import Collection, Sequence
from typing import Literal, get_args

import sqlalchemy as sa

from tactful.bandit import worth
from tactful.moderation.state import StoredDecision
from tactful.store.db import states
from tactful.store.db.tables import decisions as table
from tactful.store.queries import decisions

View = Literal["all", "urgent", "held", "reported", "appealed", "withheld", "teaching", "audits"]
VIEWS: tuple[View, ...] = get_args(View)
MAX_COUNT = 1000  # Counting stops here, so that it costs the same in any store.

_WAITING = table.c.waiting == sa.true(), ~table.c.superseded
_FLAGGED = states.where(states.IS_FLAGGED)
_CONDITIONS: dict[View, Sequence[sa.ColumnElement[bool] | sa.TextClause]] = {
    "all": _WAITING,
    "urgent": (_FLAGGED, table.c.priority >= worth.URGENT),
    "held": (_FLAGGED, states.where(states.IS_HELD)),
    "reported": (_FLAGGED, table.c.reports > table.c.reports_seen),
    "appealed": (_FLAGGED, table.c.appeal == "open"),
    "withheld": (states.where(states.WITHHELD_IN_QUEUE),),
    "teaching": (*_WAITING, table.c.priority < worth.REPORT, table.c.flagged_at.is_(None)),
    "audits": (states.where(states.AUDIT_IN_QUEUE),),
}
_copy = table.alias()
_FIRST_COPY = (
    sa.select(_copy.c.id)
    .where(_copy.c.precedent == table.c.precedent, states.where(states.IS_HELD_COPY))
    .order_by(_copy.c.id)
    .limit(1)
    .scalar_subquery()
)
# The copies that one precedent holds share the card of the first.
_HAS_A_CARD = sa.case((states.value(states.IS_HELD_COPY), table.c.id == _FIRST_COPY), else_=True)


def _in_view(community: str, view: View) -> sa.Select[str]:
    return sa.select(table.c.id).where(table.c.community == community, *_CONDITIONS[view])


def among(connection: sa.Connection, view: View, ids: Collection[str], community: str) -> set[str]:
    """Return those of these decisions that wait in a view."""
    # As a column, the conditions cannot lead the planner away from the primary key.
    waits = sa.and_(table.c.community == community, *_CONDITIONS[view])
    rows = connection.execute(sa.select(table.c.id, waits).where(table.c.id.in_(ids)))
    return {id for id, is_waiting in rows if is_waiting}


def first_ids(
    connection: sa.Connection,
    community: str,
    limit: int,
    view: View = "all",
    without: Collection[str] = (),
    cards: bool = False,
) -> list[str]:
    """Return the first decisions of a view, in its order. With `cards`, only one of each card."""
    grouped = [_HAS_A_CARD] if cards and view != "audits" else []

    def first(view: View, *where: sa.ColumnElement[bool]) -> Sequence[str]:
        order = table.c.audit_order if view == "audits" else table.c.priority.desc()
        query = _in_view(community, view).where(table.c.id.not_in(without), *grouped, *where)
        return connection.scalars(query.order_by(order).limit(limit)).all()

    if view == "audits":  # Few comments are withheld, and their error rate needs audits too.
        kinds = (first(view, table.c.meant == action) for action in ("withhold", "publish"))
        return [id for pair in itertools.zip_longest(*kinds) for id in pair if id][:limit]
    if view != "all":
        return list(first(view))
    urgent = first("all", table.c.priority >= worth.URGENT)
    rest = worth.interleave(first("all", table.c.priority < worth.URGENT), first("audits"))
    return list(dict.fromkeys([*urgent, *rest]))[:limit]


def queue(
    connection: sa.Connection, community: str, limit: int, view: View = "all"
) -> list[StoredDecision]:
    return decisions.listed(connection, first_ids(connection, community, limit, view))


def counts(connection: sa.Connection, community: str) -> dict[View, int]:
    """Count the comments that wait in each view, up to `MAX_COUNT`."""
    found = {}
    for view in VIEWS:
        ones = _in_view(community, view).with_only_columns(sa.literal(1)).limit(MAX_COUNT)
        count = sa.select(sa.func.count()).select_from(ones.subquery())
        found[view] = connection.execute(count).scalar_one()
    return found


def urgent_by_community(connection: sa.Connection) -> dict[str, int]:
    """Count the urgent comments that wait, in each community that has any, the most first."""
    query = sa.select(table.c.community, sa.func.count()).where(*_CONDITIONS["urgent"])
    ranked = query.group_by(table.c.community).order_by(sa.func.count().desc())
    return dict(connection.execute(ranked).all())


def flagged_since(connection: sa.Connection, community: str) -> float | None:
    """Return since when the oldest urgent, held, reported or appealed comment has waited."""
    query = sa.select(table.c.flagged_at).where(table.c.community == community, _FLAGGED)
    since: float | None = connection.scalar(query.order_by(table.c.flagged_at).limit(1))
    return since
