"""Compute a community's daily figures. The error rates come from audits alone.

They are the model's: what a rule decided is counted, and is left out of the rates.
"""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from tactful.bandit.estimates import Share, Stratum, stratified_share, weight_limit
from tactful.bandit.worth import DAY_S, audit_order
from tactful.store.db.database import AnyRow
from tactful.store.db.tables import decisions as table
from tactful.store.db.tables import feedback, pruned_audits
from tactful.store.queries import tallies, versions
from tactful.store.queries.tallies import Day

DOUBTFUL = 0.1, 0.8  # The queue serves comments with a risk in between before the others.
_KEEP = sa.text(
    "INSERT INTO pruned_audits (community, day, meant, share, flagged, doubtful, audits, risks) "
    "VALUES (:community, :day, :meant, :share, :flagged, :doubtful, 1, :risk) "
    "ON CONFLICT (community, day, meant, share, flagged, doubtful) DO UPDATE SET "
    "audits = pruned_audits.audits + 1, risks = pruned_audits.risks + excluded.risks"
)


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
    removed: int = 0  # of the published, those on which a toxic label stands
    restored: int = 0  # of the withheld, those on which an OK stands
    published_audits_waiting: int = 0
    withheld_audits_waiting: int = 0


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
    audits = defaultdict(list)
    for group in _audit_groups(connection, community, first):
        audits[group.day].append(group)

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


def keep_audits(connection: sa.Connection, ids: Collection[str]) -> None:
    """Count the audits among some unlabelled decisions that are about to be pruned.

    The error rates allow for the audits that nobody labelled, and would look surer without them.
    """
    kinds = _kinds(connection)
    wanted = [kinds[name].label(name) for name in ("day", "meant", "share", "flagged", "doubtful")]
    audits = sa.select(table.c.community, table.c.risk, *wanted).where(
        table.c.id.in_(ids), table.c.audit_order.is_not(None), ~table.c.superseded
    )
    rows = [row._asdict() for row in connection.execute(audits)]
    if rows:
        connection.execute(_KEEP, rows)


def _kinds(connection: sa.Connection) -> dict[str, sa.ColumnElement[Any]]:
    """Return what an audit is, and what may have got it a label."""
    is_the_sites = (
        feedback.c.toxic.is_not(None) & (feedback.c.kind != "silence") & ~feedback.c.reviewed
    )
    theirs = sa.select(is_the_sites).where(
        feedback.c.decision_id == table.c.id, feedback.c.kind != "advice"
    )
    by_the_site = theirs.order_by(feedback.c.revision).limit(1).scalar_subquery()
    day = table.c.created_at / DAY_S
    return {
        "day": sa.cast(
            day if connection.dialect.name == "sqlite" else sa.func.floor(day), sa.Integer
        ),
        "meant": table.c.meant,
        "share": table.c.audit_share,
        "toxic": table.c.verdict,
        "waiting": table.c.waiting,
        "by_the_site": sa.case((table.c.verdict.is_(None), sa.false()), else_=by_the_site),
        "flagged": table.c.flagged_at.is_not(None),
        "doubtful": table.c.risk.between(*DOUBTFUL),
    }


def _audit_groups(connection: sa.Connection, community: str, first: int) -> Sequence[AnyRow]:
    """Count the audits from a day on by their kinds, with those that have been pruned."""
    kinds = _kinds(connection)
    audits = sa.select(*(kind.label(name) for name, kind in kinds.items()), table.c.risk).where(
        table.c.community == community,
        table.c.audit_order < audit_order(first * DAY_S) + 1,
        table.c.verdict.is_not(None) | ~table.c.superseded,  # Nobody is asked about an old text.
    )
    each = audits.subquery().c
    totals = sa.func.count().label("audits"), sa.func.avg(each.risk).label("risk")
    stored = sa.select(*each[*kinds], *totals).group_by(*each[*kinds])
    gone = pruned_audits.c
    unlabelled: dict[str, sa.ColumnElement[Any]]
    unlabelled = {"toxic": sa.null(), "waiting": sa.false(), "by_the_site": sa.false()}
    pruned = sa.select(
        *(unlabelled[name] if name in unlabelled else gone[name] for name in kinds),
        gone.audits,
        gone.risks / gone.audits,
    ).where(gone.community == community, gone.day >= first)
    return connection.execute(stored.union_all(pruned)).all()


def _error_rate(groups: Sequence[AnyRow], action: str) -> tuple[Share | None, int]:
    """Estimate the share of an action that was wrong, and count its audits that wait."""
    strata: dict[tuple[bool, ...], Stratum] = defaultdict(Stratum)
    waiting = 0
    groups = [group for group in groups if group.meant == action]
    labelled = Counter[float]()
    for group in groups:
        labelled[1 / group.share] += group.audits * (group.toxic is not None)
    limit = weight_limit(+labelled)
    for group in groups:
        each = min(1 / group.share, limit)
        stratum = strata[bool(group.by_the_site), bool(group.flagged), bool(group.doubtful)]
        if group.toxic is None:
            weight = group.audits * each
            stratum.waiting += weight
            stratum.expected += weight * (group.risk if action == "publish" else 1 - group.risk)
            waiting += group.audits if group.waiting else 0
        else:
            is_wrong = group.toxic == (action == "publish")
            stratum.labelled += [(is_wrong, each)] * group.audits
    return stratified_share(strata.values()), waiting


def _figures(day: int, counts: Day, audits: Sequence[AnyRow], seen: int) -> Figures:
    decided, published = counts.decided - counts.ruled, counts.published - counts.ruled_published
    toxic, published_waiting = _error_rate(audits, "publish")
    clean, withheld_waiting = _error_rate(audits, "withhold")
    parts = [(rate, n) for rate, n in ((toxic, published), (clean, decided - published)) if n]
    wrong = Share.mix([(rate, n / decided) for rate, n in parts if rate])
    rates = toxic, clean, wrong if all(rate for rate, _ in parts) else None
    start = datetime.fromtimestamp(day * DAY_S, UTC).date()
    waiting = published_waiting, withheld_waiting
    return Figures(start, *counts[:2], *rates, seen, *counts[2:6], *waiting)
