"""This module computes a community's daily figures. The error rates come from audits alone.

They are the model's: what a rule decided is counted, and is left out of the rates.
"""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import NamedTuple

import sqlalchemy as sa

from tactful.bandit.estimates import Share, share
from tactful.bandit.worth import DAY_S, audit_order
from tactful.store.comments import tallies
from tactful.store.comments.tallies import Day
from tactful.store.db.tables import decisions as table
from tactful.store.models import versions


@dataclass(frozen=True)
class Figures:
    """The figures cover one or more days. In shadow mode they count what would have been done."""

    day: date  # the first, in UTC
    decisions: int
    published: int
    toxic_published: Share | None  # of the published
    clean_withheld: Share | None  # of the withheld
    wrong: Share | None  # of all
    feedback_seen: int  # by the model, at the end
    ruled: int = 0  # of the decisions
    ruled_published: int = 0


@dataclass(frozen=True)
class Stats:
    total: Figures
    days: list[Figures]


class Audit(NamedTuple):
    order: float
    share: float
    meant: str
    toxic: bool | None
    id: str = ""


def sample(audits: Iterable[Audit]) -> Iterator[Audit]:
    """Yield, for each day and action, the audits before the first one that has no label.

    The audits must come in their order. Later ones got their label because something marked them
    out, so they are not a random sample.
    """
    ended = set()
    for audit in audits:
        group = math.floor(audit.order), audit.meant
        if audit.toxic is None:
            ended.add(group)
        elif group not in ended:
            yield audit


def recent(connection: sa.Connection, community: str, days: int) -> Stats:
    today = int(time.time() // DAY_S)
    first = today - days + 1
    query = sa.select(*table.c["audit_order", "audit_share", "meant", "verdict"]).where(
        table.c.community == community, table.c.audit_order < audit_order(first * DAY_S) + 1
    )
    # A comment that was edited before its turn has left the queue, and must not end the sample.
    query = query.where(table.c.verdict.is_not(None) | ~table.c.superseded)
    rows = connection.execute(query.order_by(table.c.audit_order))
    audits = defaultdict(list)
    for audit in sample(itertools.starmap(Audit, rows.all())):
        audits[-math.floor(audit.order)].append(audit)

    counts = tallies.since(connection, community, first)
    daily = []
    for day in range(first, today + 1):
        last = versions.newest(connection, community, (day + 1) * DAY_S, 1)
        seen = last[0].feedback_seen if last else 0
        daily.append(_figures(day, counts.get(day, Day()), audits[day], seen))
    in_period = [counts.get(day, Day()) for day in range(first, today + 1)]
    total = Day(*map(sum, zip(*in_period, strict=True)))
    all_audits = [audit for of_day in audits.values() for audit in of_day]
    return Stats(_figures(first, total, all_audits, daily[-1].feedback_seen), daily)


def _figures(day: int, counts: Day, audits: Sequence[Audit], seen: int) -> Figures:
    decided, published = counts.decided - counts.ruled, counts.published - counts.ruled_published
    toxic = share([(a.toxic is True, 1 / a.share) for a in audits if a.meant == "publish"])
    clean = share([(a.toxic is False, 1 / a.share) for a in audits if a.meant == "withhold"])
    parts = [(rate, n) for rate, n in ((toxic, published), (clean, decided - published)) if n]
    wrong = Share.mix([(rate, n / decided) for rate, n in parts if rate])
    known = all(rate for rate, _ in parts)
    start = datetime.fromtimestamp(day * DAY_S, UTC).date()
    return Figures(start, *counts[:2], toxic, clean, wrong if known else None, seen, *counts[2:])
