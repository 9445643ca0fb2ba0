"""A lease keeps a waiting comment for one moderator, so that colleagues get other comments.

It only shares the work out. A verdict needs no lease, since its revision guards against a clash.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from tactful.bandit import worth
from tactful.store.db.tables import decisions
from tactful.store.db.tables import leases as table
from tactful.store.queries import communities
from tactful.store.views import queue
from tactful.store.views.queue import View

LEASE_S = 120


@dataclass(frozen=True)
class Wanted:
    view: View = "all"
    limit: int = 10
    keep: Sequence[str] = ()  # These are on the holder's screen, and stay while they wait.
    skip: Collection[str] = ()


@dataclass(frozen=True)
class Leased:
    ids: list[str]
    with_others: int  # This many of the view's comments are leased to colleagues.


def take(connection: sa.Connection, community: str, holder: str, wanted: Wanted) -> Leased:
    """Replace a holder's leases by those that it keeps, and the first that are free.

    Urgent, reported and appealed comments are added even where it keeps as many as its limit.
    """
    communities.lock(connection, community)
    now = time.time()
    ours = table.c.community == community
    over = ~table.c.until.between(now, now + 2 * LEASE_S)  # The clock may have been set back.
    connection.execute(table.delete().where(ours, over | (table.c.holder == holder)))
    taken = set(connection.scalars(sa.select(table.c.decision_id).where(ours)))
    without = taken.union(wanted.skip)
    waiting = queue.among(connection, wanted.view, taken.union(wanted.keep), community)
    kept = [id for id in dict.fromkeys(wanted.keep) if id in waiting and id not in without]
    free = queue.first_ids(connection, community, wanted.limit, wanted.view, without, cards=True)
    is_pressing = (decisions.c.priority >= worth.URGENT) | (decisions.c.appeal == "open")
    is_pressing |= decisions.c.reports > decisions.c.reports_seen
    query = sa.select(decisions.c.id).where(decisions.c.id.in_(free), is_pressing)
    pressing = set(connection.scalars(query)) if kept else set()
    new = [id for id in free if id not in kept]
    ids = [*(id for id in new if id in pressing), *kept]
    ids += [id for id in new if id not in pressing][: max(0, wanted.limit - len(ids))]
    if ids:
        lease = {"community": community, "holder": holder, "until": now + LEASE_S}
        connection.execute(table.insert(), [lease | {"decision_id": id} for id in ids])
    return Leased(ids, len(taken & waiting))


def release(connection: sa.Connection, holder: str, community: str | None = None) -> None:
    where = [table.c.community == community] if community else []
    connection.execute(table.delete().where(table.c.holder == holder, *where))
