"""A community's days in figures. The error rates come from audits alone."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime

import sqlalchemy as sa

from tactful.bandit.estimates import Share, share
from tactful.bandit.worth import DAY_S, audit_order
from tactful.store import versions
from tactful.store.database import AnyRow
from tactful.store.tables import decisions as table


@dataclass(frozen=True)
class Figures:
    """In shadow mode, of what would have been done."""

    day: date  # the first, in UTC
    decisions: int
    published: int
    toxic_published: Share | None  # of the published
    clean_withheld: Share | None  # of the withheld
    wrong: Share | None  # of all
    feedback_seen: int  # by the model, at the end


@dataclass(frozen=True)
class Stats:
    total: Figures
    days: list[Figures]


def sample(audits: Iterable[AnyRow]) -> Iterator[AnyRow]:
    """Of audits in their order, for each day and action those before the first without a verdict.

    Later ones got their label because something marked them out, so they are no random sample.
    """
    ended = set()
    for audit in audits:
        group = math.floor(audit.audit_order), audit.meant
        if audit.verdict is None:
            ended.add(group)
        elif group not in ended:
            yield audit


def recent(connection: sa.Connection, community: str, days: int) -> Stats:
    today, ours = int(time.time() // DAY_S), table.c.community == community
    first = today - days + 1
    query = sa.select(*table.c["audit_order", "audit_share", "meant", "verdict"])
    query = query.where(ours, table.c.audit_order < audit_order(first * DAY_S) + 1)
    audits = defaultdict(list)
    for audit in sample(connection.execute(query.order_by(table.c.audit_order)).all()):
        audits[-math.floor(audit.audit_order)].append(audit)

    counts = sa.select(
        sa.func.count(table.c.meant), sa.func.count().filter(table.c.meant == "publish")
    ).where(
        ours, table.c.created_at >= sa.bindparam("start"), table.c.created_at < sa.bindparam("end")
    )
    each = []
    for day in range(first, today + 1):
        start, end = day * DAY_S, (day + 1) * DAY_S
        decided, published = connection.execute(counts, {"start": start, "end": end}).one()
        seen = sum(v.feedback_seen for v in versions.newest(connection, community, end, 1))
        each.append(_figures(day, decided, published, audits[day], seen))
    decided, published = sum(f.decisions for f in each), sum(f.published for f in each)
    every = [audit for own in audits.values() for audit in own]
    return Stats(_figures(first, decided, published, every, each[-1].feedback_seen), each)


def _figures(
    day: int, decided: int, published: int, audits: Sequence[AnyRow], seen: int
) -> Figures:
    toxic, clean = (
        share([(a.verdict == wrong, 1 / a.audit_share) for a in audits if a.meant == action])
        for action, wrong in (("publish", True), ("withhold", False))
    )
    parts = [(own, n) for own, n in ((toxic, published), (clean, decided - published)) if n]
    wrong = Share.mix([(own, n / decided) for own, n in parts if own])
    known = all(own for own, _ in parts)
    start = datetime.fromtimestamp(day * DAY_S, UTC).date()
    return Figures(start, decided, published, toxic, clean, wrong if known else None, seen)
