"""Reversals, which tell a site to publish or withhold a comment after all.

A reversal waits in its community's feed until the site has fetched it, or a webhook has delivered
it. Only then has the site been told.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

import sqlalchemy as sa

from tactful.bandit.rewards import Action
from tactful.moderation.state import StoredDecision
from tactful.store.db import states, tables
from tactful.store.db.tables import reversals as table
from tactful.store.queries import decisions, feeds, transparency
from tactful.store.queries.transparency import Event
from tactful.store.transactions.recording import SHARED_ID

AppealOutcome = Literal["granted", "refused"]

OVERDUE_S = 15 * 60
OVERTAKEN_S = 10

_WAITS = sa.text("state = 'waiting'")
_decided = tables.decisions.c
# The id of an edited comment names another text, so the site must not hear of the earlier one.
_IS_CURRENT = ~sa.exists().where(_decided.id == table.c.decision_id, _decided.superseded)


@dataclass(frozen=True)
class Reversal:
    number: int
    community: str
    decision_id: str
    id: str | None  # the site's own
    action: Action
    created_at: datetime
    appeal: AppealOutcome | None = None  # the outcome, where it answers an appeal


def note_applied(connection: sa.Connection, locked: Sequence[StoredDecision]) -> None:
    """Record that the site has itself done what stands on these decisions."""
    news = [each for each in locked if _is_news(each)]
    decisions.save(connection, [replace(each, shown=each.stands) for each in news])
    # What still waits for the site is out of date, and would undo what it has done.
    behind = [each.id for each in news if each.still_has]
    if behind:
        waiting = table.c.decision_id.in_(behind), table.c.state != "heard"
        connection.execute(table.delete().where(*waiting, table.c.appeal.is_(None)))


def send(
    connection: sa.Connection,
    locked: Sequence[StoredDecision],
    appeals: Collection[str] = (),
    in_shadow_too: bool = False,
) -> set[str]:
    """Tell the site what stands on these decisions, where that is news. Return those.

    `appeals` names the decisions whose appeal has just been answered. The site hears that even
    where the action stays.
    """
    news = [each for each in locked if each.meant and _is_news(each)]
    news += [each for each in locked if each.id in appeals and each not in news]
    if news and not in_shadow_too:
        shadowed = _in_shadow_mode(connection, {each.community for each in news})
        news = [d for d in news if d.community not in shadowed or _passes_shadow(d, appeals)]
    decisions.save(connection, [replace(each, shown=each.stands) for each in news])
    changed = [each for each in news if each.stands != each.sent]
    transparency.count(connection, [Event(each.community, "reversals") for each in changed])
    for each in sorted(news, key=lambda each: each.community):
        outcome = each.appeal if each.id in appeals else None
        _add(connection, each, each.stands, each.sent, outcome)
    return {each.id for each in news}


def _is_news(decision: StoredDecision) -> bool:
    """Return whether the site needs to learn what stands. Any verdict on a held comment is news."""
    if decision.superseded:
        return False
    ends_a_hold = decision.held and decision.is_labelled and decision.shown is None
    return ends_a_hold or decision.sent != decision.stands


def _in_shadow_mode(connection: sa.Connection, names: Collection[str]) -> set[str]:
    row = tables.communities.c
    return set(connection.scalars(sa.select(row.name).where(row.name.in_(names), row.shadow)))


def _passes_shadow(decision: StoredDecision, appeals: Collection[str]) -> bool:
    """Return whether shadow mode sends it. It only frees what was withheld, and answers appeals."""
    if decision.id in appeals:
        return decision.stands in ("publish", decision.sent)
    return decision.stands == "publish" and not decision.shadow


def send_once(connection: sa.Connection, id: str, again: bool = False) -> None:
    """Tell a site that has shown a comment already what stands on it, unless it has been told.

    `again` says that the site has shown it anew, so that only a reversal which still waits counts.
    In shadow mode, what a site has shown anew stays.
    """
    decision = decisions.find(connection, [id], lock=True).get(id)
    if decision is None:
        return
    earlier = sa.exists().where(table.c.decision_id == id)
    if again:
        earlier = earlier.where(_WAITS)
    if connection.scalar(sa.select(earlier)):
        return
    if not (again and _in_shadow_mode(connection, [decision.community])):
        _add(connection, decision, decision.stands, previous="publish")


def _add(
    connection: sa.Connection,
    decision: StoredDecision,
    action: Action,
    previous: Action,
    appeal: str | None = None,
) -> None:
    row = {
        "community": decision.community,
        "number": feeds.next_number(connection, decision.community),
        "created_at": time.time(),
        "decision_id": decision.id,
        "external_id": decision.external_id,
        "action": action,
        "previous": previous,
        "appeal": appeal,
        "state": "waiting",
    }
    connection.execute(table.insert(), row)


def _unsent(community: str) -> sa.Select[str]:
    query = sa.select(_decided.id)
    return query.where(_decided.community == community, states.where(states.IS_UNSENT))


def _unheard(community: str) -> sa.CompoundSelect[str]:
    """Select the decisions that are unsent, or whose change of action still waits in the feed."""
    waiting = sa.select(table.c.decision_id).where(
        table.c.community == community, _WAITS, table.c.action != table.c.previous, _IS_CURRENT
    )
    # An even number of changes cancel out.
    waiting = waiting.group_by(table.c.decision_id).having(sa.func.count() % 2 == 1)
    return _unsent(community).union(waiting)


def _first(
    connection: sa.Connection, ids: sa.Select[str] | sa.CompoundSelect[str], limit: int
) -> Sequence[str]:
    # PostgreSQL expects most rows to match, and would scan the table if it saw the limit.
    every = ids.cte().prefix_with("MATERIALIZED", dialect="postgresql")
    return connection.scalars(sa.select(every).limit(limit)).all()


def _count(connection: sa.Connection, ids: sa.Select[str] | sa.CompoundSelect[str]) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(ids.subquery())).scalar_one()


def unsent_ids(connection: sa.Connection, community: str, limit: int) -> Sequence[str]:
    """Return decisions that need a reversal, and have none."""
    return _first(connection, _unsent(community), limit)


def count_unsent(connection: sa.Connection, community: str) -> int:
    return _count(connection, _unsent(community))


def unheard(connection: sa.Connection, community: str, limit: int) -> list[StoredDecision]:
    """Return decisions on which the site has not heard of a change."""
    return decisions.listed(connection, _first(connection, _unheard(community), limit))


def count_unheard(connection: sa.Connection, community: str) -> int:
    return _count(connection, _unheard(community))


def is_overdue(connection: sa.Connection, community: str) -> bool:
    """Return whether a reversal has waited for longer than a site that polls would leave it.

    Those of Coral's and Perspective's comments are left out, since such a site cannot apply them.
    """
    has_own_id = ~sa.func.coalesce(table.c.external_id, "").startswith(SHARED_ID)
    query = sa.select(table.c.created_at).where(
        table.c.community == community, _WAITS, has_own_id, _IS_CURRENT
    )
    since: float | None = connection.scalar(query.order_by(table.c.number).limit(1))
    return since is not None and time.time() > since + OVERDUE_S


def after(connection: sa.Connection, community: str, number: int, limit: int) -> list[Reversal]:
    """Return the reversals after `number`, in order.

    A site that comes late is not told to publish a comment that has had another reversal since.
    """
    later = table.alias()
    is_overtaken = sa.and_(
        table.c.action == "publish",
        table.c.appeal.is_(None),
        table.c.created_at < time.time() - OVERTAKEN_S,
        table.c.state == "waiting",
        sa.exists().where(
            later.c.decision_id == table.c.decision_id, later.c.number > table.c.number
        ),
    )
    query = table.select().where(table.c.community == community, table.c.number > number)
    query = query.where(~is_overtaken)
    rows = connection.execute(query.where(_IS_CURRENT).order_by(table.c.number).limit(limit))
    return [
        Reversal(
            row.number,
            community,
            row.decision_id,
            row.external_id,
            row.action,
            datetime.fromtimestamp(row.created_at, UTC),
            row.appeal,
        )
        for row in rows
    ]


def any_heard(connection: sa.Connection, community: str) -> bool:
    first = sa.select(table.c.state).where(table.c.community == community)
    state: str | None = connection.scalar(first.order_by(table.c.number).limit(1))
    return state == "heard"


def first_waiting(connection: sa.Connection, community: str) -> int | None:
    """Return the number of the first reversal that the site has not received."""
    query = sa.select(table.c.number).where(table.c.community == community, _WAITS, _IS_CURRENT)
    number: int | None = connection.scalar(query.order_by(table.c.number).limit(1))
    return number


def mark_heard(connection: sa.Connection, received: Sequence[Reversal]) -> None:
    """Record that the site has received these reversals of one community, which are in order."""
    update = table.update().where(
        table.c.decision_id.in_({each.decision_id for each in received}),
        table.c.number <= received[-1].number,
        table.c.state != "heard",
    )
    connection.execute(update.values(state="heard"))
