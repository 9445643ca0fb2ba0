"""A community's row: its rewards and controls, and the head of its model."""

import re
import time
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

import sqlalchemy as sa

from tactful.bandit.controls import Controls
from tactful.bandit.rewards import Rewards
from tactful.errors import Invalid, NotFound
from tactful.settings import DEFAULT_COMMUNITY, REPLAY_PREFIX
from tactful.store.db.database import AnyRow, insert_new
from tactful.store.db.tables import communities as table
from tactful.store.models import rebuilds

_CONTROLS = [field.name for field in fields(Controls)]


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
    controls: Controls
    edits: int
    erasures: int
    erasures_applied: int = 0
    paused_at: float = 0

    def fits(self, fingerprint: str) -> bool:
        return self.fingerprint in (None, fingerprint)

    def needs_rebuild(self, fingerprint: str) -> bool:
        """Return whether a worker with this fingerprint owes it one, now or later."""
        if not self.fits(fingerprint):
            return self.rebuild_for == fingerprint
        return self.rebuild_at is not None or self.erasures > self.erasures_applied


def rewards_of(row: AnyRow) -> Rewards:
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
            Controls(*(getattr(row, name) for name in _CONTROLS)),
            row.edits,
            row.erasures,
            row.erasures_applied,
            row.paused_at,
        )
        for row in connection.execute(table.select().where(table.c.name.in_(names)))
    ]


def get(connection: sa.Connection, name: str) -> Community:
    if found := find(connection, [name]):
        return found[0]
    raise NotFound(f"there is no community {name!r}")


def lock(connection: sa.Connection, name: str) -> Community:
    """Before any of its decisions is locked, never after."""
    ours = sa.select(table.c.name).where(table.c.name == name)
    connection.execute(ours.with_for_update(key_share=True))
    return get(connection, name)


def stamps(connection: sa.Connection, names: Collection[str]) -> dict[str, tuple[int, int]]:
    """The version and the number of edits: while both stand, a served head is current."""
    query = sa.select(table.c.name, table.c.version, table.c.edits).where(table.c.name.in_(names))
    return {name: (version, edits) for name, version, edits in connection.execute(query)}


def names(connection: sa.Connection) -> list[str]:
    return sorted(connection.scalars(sa.select(table.c.name)))


def create(connection: sa.Connection, name: str) -> None:
    """Start a community from the prior, unless it exists."""
    if not (name.strip() and len(name) <= 128) or re.search(
        "[\0-\x1f\x7f-\x9f\ud800-\udfff]", name
    ):
        raise Invalid("a community's name has 1 to 128 characters, and no control character")
    now = time.time()
    row = {"name": name, "created_at": now, "trained_at": now, "version": 0, "feedback_seen": 0}
    row["tunes_encoder"] = name == DEFAULT_COMMUNITY
    connection.execute(insert_new(connection, table), row | asdict(Rewards()))


def set_rewards(connection: sa.Connection, name: str, rewards: Rewards) -> None:
    create(connection, name)
    _edit(connection, name, asdict(rewards))


def set_controls(connection: sa.Connection, name: str, changes: Mapping[str, Any]) -> None:
    create(connection, name)
    head = lock(connection, name)
    if changes.get("silence_hours") is not None and head.controls.silence_hours is None:
        changes = {**changes, "silence_until": time.time()}  # earlier silence stays silence
    if changes.get("retention_days") is not None and head.next_tuning and head.fingerprint:
        # Leaving a tuned encoder takes the texts, so it must be done while they are there.
        rebuilds.change_encoder(connection, table.c.name == name, None)
    _edit(connection, name, changes)


def _edit(connection: sa.Connection, name: str, values: Mapping[str, Any]) -> None:
    ours = table.update().where(table.c.name == name)
    connection.execute(ours.values(edits=table.c.edits + 1, **values))


def set_tunes_encoder(connection: sa.Connection, name: str, tunes: bool) -> None:
    if tunes and name.startswith(REPLAY_PREFIX):
        raise Invalid("the encoder never learns from a replay")
    create(connection, name)
    connection.execute(table.update().where(table.c.name == name).values(tunes_encoder=tunes))


KEEPS_TEXTS = sa.and_(table.c.retention_days.is_(None), table.c.expired_until == 0)


def tunable(connection: sa.Connection, min_feedback: int) -> list[Community]:
    """Those that may move to a tuned encoder: real, learning, and with all their texts."""
    enough, real = table.c.feedback_seen >= min_feedback, ~table.c.name.startswith(REPLAY_PREFIX)
    return find(
        connection, sa.select(table.c.name).where(enough, real, table.c.learning, KEEPS_TEXTS)
    )


def advance(
    connection: sa.Connection, head: Community, fingerprint: str, tuning: str | None, seen: int
) -> bool:
    """Move the head on by one version. False if it or its due encoder has changed."""
    moved = connection.execute(
        table.update()
        .where(table.c.name == head.name, table.c.version == head.version)
        .where(table.c.next_tuning.is_not_distinct_from(head.next_tuning))
        .values(
            version=head.version + 1,
            feedback_seen=table.c.feedback_seen + seen,
            trained_at=time.time(),
            fingerprint=fingerprint,
            tuning=tuning,
        )
    )
    return moved.rowcount == 1


def owed_erasures(connection: sa.Connection) -> dict[str, int]:
    """Return how many erased decisions each model still holds, where it holds any."""
    owed = table.c.erasures - table.c.erasures_applied
    rows = connection.execute(sa.select(table.c.name, owed.label("owed")).where(owed > 0))
    return {row.name: row.owed for row in rows}


def misfits(connection: sa.Connection, fingerprint: str) -> list[str]:
    """The real communities whose model another policy or encoder made."""
    other = sa.select(table.c.name).where(
        table.c.fingerprint != fingerprint, ~table.c.name.startswith(REPLAY_PREFIX)
    )
    return list(connection.scalars(other))
