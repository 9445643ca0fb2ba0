"""A community's row: its rewards, the head of its model, and any rebuild that it is owed."""

import time
from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from tactful.bandit.rewards import Rewards
from tactful.errors import Invalid, NotFound
from tactful.settings import DEFAULT_COMMUNITY, REPLAY_PREFIX
from tactful.store.database import insert_new
from tactful.store.tables import communities as table


@dataclass(frozen=True)
class Community:
    name: str
    rewards: Rewards
    version: int
    feedback_seen: int
    trained_at: float
    fingerprint: str | None
    rebuild_at: float | None
    rebuild_for: str | None
    tuning: str | None
    next_tuning: str | None
    tunes_encoder: bool

    def fits(self, fingerprint: str) -> bool:
        return self.fingerprint in (None, fingerprint)


def rewards_of(row: sa.Row[*tuple[Any, ...]]) -> Rewards:
    return Rewards(row.published_ok, row.published_toxic, row.withheld)


def find(connection: sa.Connection, names: Collection[str] | sa.Select[str]) -> list[Community]:
    return [
        Community(
            row.name,
            rewards_of(row),
            row.version,
            row.feedback_seen,
            row.trained_at,
            row.fingerprint,
            row.rebuild_at,
            row.rebuild_for,
            row.tuning,
            row.next_tuning,
            row.tunes_encoder,
        )
        for row in connection.execute(table.select().where(table.c.name.in_(names)))
    ]


def get(connection: sa.Connection, name: str) -> Community:
    if found := find(connection, [name]):
        return found[0]
    raise NotFound(f"there is no community {name!r}")


def create(connection: sa.Connection, name: str) -> None:
    """Start a community from the prior, unless it exists."""
    now = time.time()
    row = {"name": name, "created_at": now, "trained_at": now, "version": 0, "feedback_seen": 0}
    row["tunes_encoder"] = name == DEFAULT_COMMUNITY
    connection.execute(insert_new(connection, table), row | asdict(Rewards()))


def set_rewards(connection: sa.Connection, name: str, rewards: Rewards) -> None:
    create(connection, name)
    connection.execute(table.update().where(table.c.name == name).values(asdict(rewards)))


def set_tunes_encoder(connection: sa.Connection, name: str, tunes: bool) -> None:
    if tunes and name.startswith(REPLAY_PREFIX):
        raise Invalid("the encoder never learns from a replay")
    create(connection, name)
    connection.execute(table.update().where(table.c.name == name).values(tunes_encoder=tunes))


def real(connection: sa.Connection, min_feedback: int) -> list[Community]:
    """All but replays and those with less feedback."""
    names = sa.select(table.c.name).where(
        table.c.feedback_seen >= min_feedback, ~table.c.name.startswith(REPLAY_PREFIX)
    )
    return find(connection, names)


def move(
    connection: sa.Connection, which: sa.ColumnElement[bool], tuning: str | None, fingerprint: str
) -> None:
    """Have the heads of some communities rebuilt on the encoder of a tuning."""
    owed = {"next_tuning": tuning, "rebuild_at": 0, "rebuild_for": fingerprint}
    connection.execute(table.update().where(which).values(owed))


def moving_to(connection: sa.Connection, tuning: str) -> int:
    """How many heads are still to be rebuilt on its encoder."""
    behind = table.c.next_tuning == tuning, table.c.tuning.is_distinct_from(tuning)
    owed = sa.select(sa.func.count()).where(*behind, table.c.rebuild_at.is_not(None))
    return connection.execute(owed).scalar_one()


def advance(
    connection: sa.Connection, head: Community, fingerprint: str, tuning: str | None, seen: int
) -> bool:
    """Move the head on by one version. False if it, or the encoder it is due, has changed."""
    moved = connection.execute(
        table.update()
        .where(table.c.name == head.name, table.c.version == head.version)
        .where(table.c.next_tuning.is_not_distinct_from(head.next_tuning))
        .values(
            version=head.version + 1,
            feedback_seen=head.feedback_seen + seen,
            trained_at=time.time(),
            fingerprint=fingerprint,
            tuning=tuning,
        )
    )
    return moved.rowcount == 1


def owe_rebuild(connection: sa.Connection, name: str, fingerprint: str, due: float) -> None:
    """Ask for a rebuild by `due`. Requests coalesce into the earliest."""
    sooner = sa.or_(table.c.rebuild_at.is_(None), table.c.rebuild_at > due)
    connection.execute(
        table.update()
        .where(table.c.name == name, sa.or_(sooner, table.c.rebuild_for != fingerprint))
        .values(rebuild_at=due, rebuild_for=fingerprint)
    )


def settle_rebuild(connection: sa.Connection, name: str) -> None:
    connection.execute(
        table.update().where(table.c.name == name).values(rebuild_at=None, rebuild_for=None)
    )


def rebuilds_due(connection: sa.Connection, fingerprint: str) -> list[str]:
    due = sa.select(table.c.name).where(
        table.c.rebuild_for == fingerprint, table.c.rebuild_at <= time.time()
    )
    return list(connection.scalars(due.order_by(table.c.rebuild_at)))


def misfits(connection: sa.Connection, fingerprint: str) -> list[str]:
    """The real communities whose model another policy or encoder made."""
    other = sa.select(table.c.name).where(
        table.c.fingerprint != fingerprint, ~table.c.name.startswith(REPLAY_PREFIX)
    )
    return list(connection.scalars(other))
