"""Detect floods of undos, or of labels that go against the model.

The cause may be a stolen key, a faulty script, or a community's new rules.
"""

import time
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import sqlalchemy as sa

from tactful.moderation.likeness import Likeness, Sketches
from tactful.phrases import counted
from tactful.settings import REPLAY_PREFIX
from tactful.store.db.database import AnyRow, insert_new
from tactful.store.db.tables import (
    NOT_LIVE,
    authors,
    decisions,
    feedback,
    reserves,
    undoes,
    withdrawals,
)
from tactful.store.db.tables import alerts as table

WINDOW_S = 600
PAUSE_S = 3600  # After a pause this long, a key's next flood has an alert of its own.
RUN_GAP_S = 120  # A key's labels belong to one run while they are no further apart than this.
NEWEST = 10_000  # rows of the ledger that are looked at
# In a flood, one key's suspect labels and undos in the window reach this number, and this share of
# all its labels and undos there.
LEAST, SHARE = 20, 0.35


@dataclass(frozen=True)
class Flood:
    """What one key has done in a community since a time, less what has been taken back."""

    community: str
    key: str
    since: float
    labels: int
    surprising: int
    undone: int = 0

    def describe(self, sender: str) -> str:
        """Say what the key did, under the name given."""
        parts = []
        if self.surprising:
            parts.append(f"gave {self.surprising:,} of {self.labels:,} labels against the model")
        elif self.labels:
            parts.append(f"gave {counted(self.labels, 'label')} that nobody has taken back")
        if self.undone:
            parts.append(f"undid {counted(self.undone, 'label')}")
        return f"{sender} {' and '.join(parts)}"


def under_way(connection: sa.Connection) -> list[Flood]:
    """Return the floods that are under way, each from the start of its run.

    What came before an alert was closed does not raise it again.
    """
    now = time.time()
    start = (connection.scalar(sa.select(sa.func.max(feedback.c.id))) or 0) - NEWEST
    parts = (
        _labels(feedback).where(feedback.c.id > start).order_by(feedback.c.id),
        _labels(reserves).where(reserves.c.created_at > now - WINDOW_S),
        _undos().where(withdrawals.c.created_at > now - WINDOW_S),
    )
    rows = sa.union_all(*(part.limit(NEWEST).subquery().select() for part in parts)).subquery().c
    query = _totals(rows).where(
        rows.created_at.between(now - WINDOW_S, now + WINDOW_S),
        rows.key.not_in(NOT_LIVE),
        ~rows.community.startswith(REPLAY_PREFIX),
        ~_is_closed(rows.community, rows.key, rows.created_at),
    )
    totals = [Flood(*row) for row in connection.execute(query)]
    return [_whole_run(connection, total) for total in totals if _is_flood(connection, total)]


def _is_closed(community: object, key: object, since: object) -> sa.Exists:
    """Select whether an alert about a key has been closed since a time."""
    return sa.exists().where(
        table.c.community == community,
        table.c.key == key,
        table.c.dismissed,
        table.c.until.between(since, time.time() + WINDOW_S),
    )


def _totals(rows: Any) -> sa.Select[*tuple[Any, ...]]:
    return sa.select(
        rows.community,
        rows.key,
        sa.func.min(sa.case((rows.surprising + rows.undone > 0, rows.created_at))),
        sa.func.sum(1 - rows.undone),
        sa.func.sum(rows.surprising),
        sa.func.sum(rows.undone),
    ).group_by(rows.community, rows.key)


def _labels(source: sa.Table) -> sa.Select[*tuple[Any, ...]]:
    """Select the labels of the ledger or the reserves that are in force, as they were given."""
    query = sa.select(
        *source.c["community", "key", "created_at", "decision_id", "act", "toxic", "reviewed"],
        sa.cast(source.c.surprising, sa.Integer).label("surprising"),
        sa.literal(0).label("undone"),
    ).where(source.c.toxic.is_not(None), ~source.c.withdrawn)
    return query.where(~undoes(feedback)) if source is feedback else query


def _undos() -> sa.Select[*tuple[Any, ...]]:
    """Select the single undos that are still in force."""
    later = withdrawals.alias()
    is_overtaken = sa.exists().where(
        later.c.decision_id == withdrawals.c.decision_id,
        later.c.number == withdrawals.c.number,
        later.c.turn > withdrawals.c.turn,
    )
    return sa.select(
        *withdrawals.c["community", "key", "created_at", "decision_id", "act"],
        sa.false().label("toxic"),
        sa.false().label("reviewed"),
        sa.literal(0).label("surprising"),
        sa.literal(1).label("undone"),
    ).where(sa.text("withdrawals.how = 'undo'"), ~is_overtaken)


def _since(flood: Flood, since: float) -> sa.Subquery:
    """Select the key's labels and undos that are in force, from a time on."""
    parts = {feedback: _labels(feedback), reserves: _labels(reserves), withdrawals: _undos()}
    theirs = (
        part.where(t.c.community == flood.community, t.c.key == flood.key, t.c.created_at >= since)
        for t, part in parts.items()
    )
    return sa.union_all(*theirs).subquery()


def _recounted(connection: sa.Connection, flood: Flood) -> Flood:
    row = connection.execute(_totals(_since(flood, flood.since).c)).first()
    labels, surprising, undone = row[3:] if row else (0, 0, 0)
    return replace(flood, labels=labels, surprising=surprising, undone=undone)


def _whole_run(connection: sa.Connection, flood: Flood) -> Flood:
    """Extend a flood back over the labels that led up to its first suspect one."""
    closed = sa.select(sa.func.max(table.c.until)).where(*_of_key(flood), table.c.dismissed)
    earliest = max(flood.since - WINDOW_S, connection.scalar(closed) or 0)
    rows = _since(flood, earliest).c
    before = sa.select(rows.created_at).where(rows.created_at < flood.since)
    since = flood.since
    for created_at in connection.scalars(before.order_by(rows.created_at.desc())).all():
        if since - created_at > RUN_GAP_S:
            break
        since = created_at
    return _recounted(connection, replace(flood, since=since))


def _is_flood(connection: sa.Connection, total: Flood) -> bool:
    """Return whether enough of a key's work is suspect, where one judgement counts once."""
    ordinary = total.labels - total.surprising

    def is_enough(suspects: int) -> bool:
        return suspects >= max(LEAST, SHARE * (ordinary + suspects))

    if not is_enough(total.surprising + total.undone):
        return False
    judgements = enumerate(_judgements(_suspects(connection, total)), 1)
    return any(is_enough(count) for count, _ in judgements)


def _suspects(connection: sa.Connection, flood: Flood) -> Sequence[AnyRow]:
    rows = _since(flood, flood.since)
    is_known = sa.exists().where(
        authors.c.community == decisions.c.community, authors.c.author == decisions.c.author
    )
    about = decisions.c["author", "likeness", "reports", "ground"]
    query = sa.select(rows, *about, is_known.label("has_published"))
    query = query.join_from(rows, decisions, decisions.c.id == rows.c.decision_id)
    return connection.execute(
        query.where(rows.c.surprising + rows.c.undone > 0).limit(NEWEST)
    ).all()


def _judgements(suspects: Sequence[AnyRow]) -> Iterator[AnyRow]:
    """Yield one suspect label or undo of each judgement.

    Undoing a bulk verdict is one judgement. So is a moderator's clearing of a raid: of one author's
    comments, of copies, or in one click of newcomers' comments. A removal of what was reported or
    held is not suspect at all.
    """
    seen: set[Hashable] = set()
    removed: list[Likeness] = []
    for row in suspects:
        is_removal = row.reviewed and row.toxic
        if is_removal and (row.reports or row.ground in ("review", "edit")):
            continue
        groups: set[Hashable] = set()
        if row.undone and row.act:
            groups.add(("undo", row.act))
        if is_removal and row.author:
            groups.add(("author", row.author))
        if is_removal and row.author and row.act and not row.has_published:
            groups.add(("newcomers", row.act))
        is_new = groups.isdisjoint(seen)
        seen |= groups
        if is_new and is_removal and row.likeness:
            likeness = Likeness.from_bytes(row.likeness)
            is_new = not Sketches(removed).near(likeness)
            if is_new:
                removed.append(likeness)
        if is_new:
            yield row


def raise_one(connection: sa.Connection, flood: Flood) -> None:
    """Store an alert, or bring the key's open one up to date."""
    now = time.time()
    going_on = table.select().where(*_of_key(flood), ~table.c.dismissed)
    row = connection.execute(going_on.where(table.c.until > now - PAUSE_S)).first()
    if row:
        _change(connection, row, until=now, **vars(_recounted(connection, _flood_of(row))))
        return
    # Somebody may have dealt with the flood since it was found.
    if connection.scalar(sa.select(_is_closed(flood.community, flood.key, flood.since))):
        return
    flood = _recounted(connection, flood)
    if not (flood.labels or flood.undone):
        return
    # `hour` only numbers a key's alerts.
    last = connection.scalar(sa.select(sa.func.max(table.c.hour)).where(*_of_key(flood)))
    new = vars(flood) | {"hour": (last or 0) + 1, "until": now}
    connection.execute(insert_new(connection, table), new)


def recount(connection: sa.Connection, community: str) -> None:
    """Count what remains of each alert after a retraction, and close it if nothing does."""
    for row in connection.execute(_open_in(community)).all():
        left = _recounted(connection, _flood_of(row))
        _update_or_close(connection, row, left, is_over=not (left.labels or left.undone))


def recount_after_undo(connection: sa.Connection, community: str, key: str) -> None:
    """Close a key's alert, if the verdicts that it has just undone itself were the flood."""
    for row in connection.execute(_open_in(community).where(table.c.key == key)).all():
        left = _recounted(connection, _flood_of(row))
        suspects = _judgements(_suspects(connection, left))
        is_over = all(each.undone for each in suspects) and not _is_flood(connection, left)
        _update_or_close(connection, row, left, is_over)


def _update_or_close(connection: sa.Connection, row: AnyRow, left: Flood, is_over: bool) -> None:
    if is_over:
        _change(connection, row, dismissed=True, until=time.time())
    else:
        _change(connection, row, **vars(left))


def _of_key(flood: Flood) -> tuple[sa.ColumnElement[bool], ...]:
    return table.c.community == flood.community, table.c.key == flood.key


def _open_in(community: str) -> sa.Select[*tuple[Any, ...]]:
    return table.select().where(table.c.community == community, ~table.c.dismissed)


def _flood_of(row: AnyRow) -> Flood:
    return Flood(*(getattr(row, field.name) for field in fields(Flood)))


def _change(connection: sa.Connection, alert: AnyRow, **values: object) -> None:
    same = (column == getattr(alert, column.name) for column in table.primary_key)
    connection.execute(table.update().where(*same).values(values))


def open_ones(connection: sa.Connection, community: str | None = None) -> list[Flood]:
    query = table.select().where(~table.c.dismissed) if community is None else _open_in(community)
    return [_flood_of(row) for row in connection.execute(query.order_by(table.c.since))]


def dismiss(connection: sa.Connection, community: str) -> None:
    update = table.update().where(table.c.community == community, ~table.c.dismissed)
    connection.execute(update.values(dismissed=True, until=time.time()))
