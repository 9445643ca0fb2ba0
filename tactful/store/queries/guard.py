"""The guard raises alerts on the share of a community's comments that is withheld.

It raises one when learning has moved that share sharply, and one when most are withheld.
"""

import itertools
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal

import sqlalchemy as sa

from tactful.bandit.worth import DAY_S
from tactful.store.db.database import insert_new
from tactful.store.db.tables import communities, feedback, undoes, versions
from tactful.store.db.tables import guard_alerts as table

Kind = Literal["shift", "withholding"]

RECENT, LEAST = 200, 50  # the most and the fewest comments over which the share is taken
RISE, FALL = 0.15, 0.25  # a real site's first few labels often lower the share by a tenth
MOST, CALM = 0.5, 0.4  # an alert starts and ends at these; the gap keeps it from flapping
VERSIONS = 500  # the newest, among which a shift is looked for
LABELS, EXAMPLES = 5000, 5  # labels read to name the senders, and decisions named in an alert


@dataclass(frozen=True)
class KeyTally:
    key: str
    toxic: int
    ok: int
    surprising: int


@dataclass(frozen=True)
class Alert:
    community: str
    kind: Kind
    since: float
    before: float | None  # the withheld share; None where learning did not move it
    after: float
    rollback_to: int | None  # the version before the labels that did it
    givers: Sequence[KeyTally] = ()  # of those labels, those who pushed the share most first
    examples: Sequence[str] = ()  # some of their decisions
    dismissed: bool = False

    @property
    def what(self) -> str:
        """Tell an admin what is wrong."""
        if self.kind == "withholding":
            return f"{self.after:.0%} of recent comments are withheld."
        return (
            f"Learning has moved the withheld share of recent comments from {self.before:.0%} to "
            f"{self.after:.0%}."
        )

    @property
    def message(self) -> str:
        """Tell an admin what is wrong, what caused it, and how to undo it."""
        if self.rollback_to is None:
            return (
                f"{self.what} Labels did not cause it. If they are good comments, lower the cost "
                "of a toxic comment, or label some of them OK."
            )
        given = ", ".join(f"{g.toxic:,} toxic and {g.ok:,} OK by {g.key}" for g in self.givers[:3])
        return (
            f"{self.what} The labels since version {self.rollback_to} did it: {given}. If they are "
            f"wrong, retract them, or roll back to version {self.rollback_to}."
        )


def find(connection: sa.Connection, *where: sa.ColumnElement[bool]) -> list[Alert]:
    query = sa.select(*(table.c[field.name] for field in fields(Alert))).where(*where)
    alerts = (Alert(*row) for row in connection.execute(query.order_by(table.c.since)))
    return [replace(alert, givers=[KeyTally(*row) for row in alert.givers]) for alert in alerts]  # type: ignore[misc]


def open_ones(connection: sa.Connection, community: str | None = None) -> list[Alert]:
    in_community = sa.true() if community is None else table.c.community == community
    return find(connection, in_community, ~table.c.dismissed)


def of_kind(connection: sa.Connection, community: str, kind: Kind) -> Alert | None:
    return next(iter(find(connection, table.c.community == community, table.c.kind == kind)), None)


def dismiss(connection: sa.Connection, community: str) -> None:
    """Dismiss a community's alerts.

    A `withholding` alert stays dismissed while it lasts. A new shift is measured from this version.
    """
    if of_kind(connection, community, "shift"):
        _end_and_reset(connection, community, "shift")
    connection.execute(table.update().where(table.c.community == community).values(dismissed=True))


def end(connection: sa.Connection, community: str, kind: Kind) -> None:
    connection.execute(table.delete().where(table.c.community == community, table.c.kind == kind))


def _end_and_reset(connection: sa.Connection, community: str, kind: Kind) -> None:
    """End an alert, and make the guard ignore the versions up to the current one."""
    update = communities.update().where(communities.c.name == community)
    connection.execute(update.values(guarded_from=communities.c.version))
    end(connection, community, kind)


def end_if_taken_back(connection: sa.Connection, community: str) -> None:
    """End each alert whose chief sender has no label left of those that raised it."""
    for alert in find(connection, table.c.community == community):
        if alert.givers and alert.rollback_to is not None:
            rising, chief = alert.after > (alert.before or 0), alert.givers[0].key
            left = [each for each in _with_labels(connection, alert).givers if each.key == chief]
            if not any(each.toxic if rising else each.ok for each in left):
                _end_and_reset(connection, community, alert.kind)


def guarded_from(connection: sa.Connection, community: str) -> int:
    query = sa.select(communities.c.guarded_from).where(communities.c.name == community)
    version: int = connection.execute(query).scalar_one()
    return version


def note_version(
    connection: sa.Connection, community: str, version: int, share: float, shift: float | None
) -> None:
    """Note the share that a new version withholds, and raise or end an alert.

    `shift` is how far its labels moved that share. It is None for an undo or a rebuild, which can
    end an alert and never raises one.
    """
    if shift:
        this_version = versions.c.community == community, versions.c.version == version
        connection.execute(versions.update().where(*this_version).values(shift=shift))
    if shift is None and share < CALM and of_kind(connection, community, "withholding"):
        _end_and_reset(connection, community, "withholding")
    alert = of_kind(connection, community, "shift")
    if alert:
        _follow(connection, alert, share)
    elif shift:
        floor = guarded_from(connection, community)
        start, moved = largest_move(connection, community, shift > 0, floor, time.time() - DAY_S)
        if moved >= RISE or moved <= -FALL:
            before = min(1, max(0, share - moved))
            alert = Alert(community, "shift", time.time(), before, share, start)
            raise_one(connection, alert)


def _follow(connection: sa.Connection, alert: Alert, share: float) -> None:
    """Record the furthest that the share has moved, or end the alert once it is mostly back."""
    before = alert.before or 0
    moved = alert.after - before
    remaining = (share - before) / (moved or 1)
    if remaining < 1 / 3:
        _end_and_reset(connection, alert.community, "shift")
    elif remaining > 1:
        end(connection, alert.community, "shift")
        raise_one(connection, replace(alert, after=share))


def largest_move(
    connection: sa.Connection, community: str, upwards: bool, floor: int = 0, since: float = 0
) -> tuple[int, float]:
    """Return the version from which learning has moved the share furthest, and how far.

    Of the versions from which it has moved nearly as far, this is the latest, so that a rollback
    takes few innocent labels with it.
    """
    newest = sa.select(*versions.c["version", "shift", "created_at"]).where(
        versions.c.community == community, versions.c.version > floor
    )
    rows = connection.execute(newest.order_by(versions.c.version.desc()).limit(VERSIONS))
    steps = [(row.version, row.shift) for row in rows if row.shift and row.created_at > since]
    sign = 1 if upwards else -1
    moves = list(itertools.accumulate(sign * shift for _, shift in steps))
    furthest = max(moves, default=0)
    if furthest <= 0:
        return 0, 0
    place = next(n for n, move in enumerate(moves) if move >= 0.9 * furthest)
    return steps[place][0] - 1, sign * furthest


def raise_one(connection: sa.Connection, alert: Alert) -> None:
    """Store an alert with the labels since `rollback_to`, unless there is one of its kind."""
    if alert.rollback_to is not None:
        alert = _with_labels(connection, alert)
    row = vars(alert) | {"givers": [list(vars(giver).values()) for giver in alert.givers]}
    connection.execute(insert_new(connection, table), row)


def _with_labels(connection: sa.Connection, alert: Alert) -> Alert:
    query = sa.select(*feedback.c["decision_id", "key", "toxic", "surprising"]).where(
        feedback.c.community == alert.community,
        feedback.c.batch > alert.rollback_to,
        feedback.c.toxic.is_not(None),
        ~feedback.c.withdrawn,
        ~undoes(feedback),
    )
    rows = connection.execute(query.order_by(feedback.c.batch, feedback.c.id).limit(LABELS)).all()
    counts = Counter((row.key, row.toxic) for row in rows)
    surprising = Counter(row.key for row in rows if row.surprising)
    rising = alert.after > (alert.before or 0)
    keys = sorted({row.key for row in rows}, key=lambda key: (-counts[key, rising], key))
    pushing = sorted((row for row in rows if row.toxic == rising), key=lambda r: not r.surprising)
    return replace(
        alert,
        rollback_to=alert.rollback_to if rows else None,
        givers=[
            KeyTally(key, counts[key, True], counts[key, False], surprising[key]) for key in keys
        ],
        examples=[row.decision_id for row in pushing[:EXAMPLES]],
    )
