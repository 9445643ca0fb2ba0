"""This module stores each community's row: its rewards, controls and current model version."""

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
_CONTROL_CHARACTER = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff]")  # or a lone surrogate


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
    earlier: str | None = None
    next_earlier: str | None = None
    created_at: float = 0  # It tells a community from a deleted one of the same name.
    pruned_until: float = 0  # Up to this time, its decisions are no longer all there.
    forgotten_until: int = 0  # The labels up to this version have faded, and left the model.
    watched_at: float = 0  # when a published comment last got feedback unasked

    def fits(self, fingerprint: str) -> bool:
        return self.fingerprint in (None, fingerprint)

    def needs_rebuild(self, fingerprint: str) -> bool:
        """Return whether a worker with this fingerprint owes it a rebuild, now or later."""
        if not self.fits(fingerprint):
            return self.rebuild_for == fingerprint
        return self.rebuild_at is not None or self.erasures > self.erasures_applied


def rewards_of(row: AnyRow) -> Rewards:
    return Rewards(row.published_ok, row.published_toxic, row.withheld)


# These fields are each read from the column of the same name.
_PLAIN = [field.name for field in fields(Community) if field.name not in ("rewards", "controls")]


def _community_of(row: AnyRow) -> Community:
    plain = {name: getattr(row, name) for name in _PLAIN}
    controls = Controls(*(getattr(row, name) for name in _CONTROLS))
    return Community(**plain, rewards=rewards_of(row), controls=controls)


def find(connection: sa.Connection, names: Collection[str] | sa.Select[str]) -> list[Community]:
    rows = connection.execute(table.select().where(table.c.name.in_(names)))
    return [_community_of(row) for row in rows]


def get(connection: sa.Connection, name: str) -> Community:
    if found := find(connection, [name]):
        return found[0]
    raise NotFound(f"there is no community {name!r}")


def lock(connection: sa.Connection, name: str) -> Community:
    """Lock a community and return it. Do so before locking any of its decisions, never after."""
    hold(connection, name)
    return get(connection, name)


def hold(connection: sa.Connection, name: str) -> None:
    """Take the same lock as `lock`, if the community still exists."""
    query = sa.select(table.c.name).where(table.c.name == name)
    connection.execute(query.with_for_update(key_share=True))


def stamps(connection: sa.Connection, names: Collection[str]) -> dict[str, tuple[int, int, float]]:
    """Return each community's version, number of edits and time of creation.

    A cached model is current for as long as none of them has changed.
    """
    query = sa.select(*table.c["name", "version", "edits", "created_at"])
    rows = connection.execute(query.where(table.c.name.in_(names)))
    return {row.name: (row.version, row.edits, row.created_at) for row in rows}


def first_names(connection: sa.Connection, limit: int) -> list[str]:
    """Return the first communities by name, replays aside."""
    query = sa.select(table.c.name).where(~table.c.name.startswith(REPLAY_PREFIX))
    return list(connection.scalars(query.order_by(table.c.name).limit(limit)))


def names(connection: sa.Connection) -> list[str]:
    return sorted(connection.scalars(sa.select(table.c.name)))


def create(connection: sa.Connection, name: str, key: str | None = None) -> None:
    """Start a community from the prior, unless it exists. `key` is recorded as its creator."""
    if not name.strip() or len(name) > 128 or _CONTROL_CHARACTER.search(name):
        raise Invalid("a community's name has 1 to 128 characters, and no control character")
    now = time.time()
    row = {"name": name, "created_at": now, "trained_at": now, "version": 0, "feedback_seen": 0}
    row |= {"tunes_encoder": name == DEFAULT_COMMUNITY, "created_by": key}
    connection.execute(insert_new(connection, table), row | asdict(Rewards()))


def unsaved(name: str) -> Community:
    """Return a community as it would be if it were created now."""
    now = time.time()
    return Community(
        name,
        Rewards(),
        version=0,
        feedback_seen=0,
        trained_at=now,
        fingerprint=None,
        rebuild_at=None,
        rebuild_for=None,
        tuning=None,
        next_tuning=None,
        tunes_encoder=False,
        controls=Controls(),
        edits=0,
        erasures=0,
        created_at=now,
    )


def note_pruned(connection: sa.Connection, name: str, until: float) -> None:
    further = table.c.name == name, table.c.pruned_until < until
    connection.execute(table.update().where(*further).values(pruned_until=until))


def note_watched(connection: sa.Connection, name: str, at: float) -> None:
    connection.execute(table.update().where(table.c.name == name).values(watched_at=at))


def note_erasure(connection: sa.Connection, name: str) -> None:
    """Have replicas forget what they have derived from the community's stored comments."""
    _edit(connection, name, {})


def set_rewards(connection: sa.Connection, name: str, rewards: Rewards) -> None:
    create(connection, name)
    _edit(connection, name, asdict(rewards))


def set_controls(connection: sa.Connection, name: str, changes: Mapping[str, Any]) -> None:
    create(connection, name)
    community = lock(connection, name)
    if changes.get("silence_hours") is not None and community.controls.silence_hours is None:
        changes = {**changes, "silence_until": time.time()}  # earlier comments are not approved
    limits_retention = changes.get("retention_days") is not None
    if limits_retention and community.next_tuning and community.fingerprint:
        # Leaving a tuned encoder needs the texts, so it must happen before they expire.
        rebuilds.change_encoder(connection, table.c.name == name, None)
    _edit(connection, name, changes)


def _edit(connection: sa.Connection, name: str, values: Mapping[str, Any]) -> None:
    update = table.update().where(table.c.name == name)
    connection.execute(update.values(edits=table.c.edits + 1, **values))


def set_tunes_encoder(connection: sa.Connection, name: str, tunes: bool) -> None:
    if tunes and name.startswith(REPLAY_PREFIX):
        raise Invalid("the encoder never learns from a replay")
    create(connection, name)
    connection.execute(table.update().where(table.c.name == name).values(tunes_encoder=tunes))


KEEPS_TEXTS = sa.and_(table.c.retention_days.is_(None), table.c.expired_until == 0)


def tunable(connection: sa.Connection, min_feedback: int) -> list[Community]:
    """Return the communities that may move to a tuned encoder.

    Each has opted in, has enough feedback, is no replay, is learning, and has all its texts.
    """
    enough = table.c.feedback_seen >= min_feedback
    real = ~table.c.name.startswith(REPLAY_PREFIX)
    query = sa.select(table.c.name).where(enough, real, table.c.learning, KEEPS_TEXTS)
    return find(connection, query.where(table.c.tunes_encoder))


def advance(
    connection: sa.Connection,
    head: Community,
    fingerprint: str,
    tuning: str | None,
    seen: int,
    earlier: str | None = None,
) -> bool:
    """Move a community to its next version, by compare-and-swap.

    `head` is the community as the caller read it. Return False if its version, or the encoder
    that is due, has changed since.
    """
    moved = connection.execute(
        table.update()
        .where(table.c.name == head.name, table.c.version == head.version)
        .where(table.c.created_at == head.created_at)
        .where(table.c.next_tuning.is_not_distinct_from(head.next_tuning))
        .where(table.c.next_earlier.is_not_distinct_from(head.next_earlier))
        .values(
            version=head.version + 1,
            feedback_seen=table.c.feedback_seen + seen,
            trained_at=time.time(),
            fingerprint=fingerprint,
            tuning=tuning,
            earlier=earlier,
        )
    )
    return moved.rowcount == 1


def owed_erasures(connection: sa.Connection) -> dict[str, int]:
    """Return how many erased decisions each model still holds, where it holds any."""
    owed = table.c.erasures - table.c.erasures_applied
    rows = connection.execute(sa.select(table.c.name, owed.label("owed")).where(owed > 0))
    return {row.name: row.owed for row in rows}


def misfits(connection: sa.Connection, fingerprint: str) -> list[str]:
    """Return the communities, replays aside, whose model another policy or encoder made."""
    query = sa.select(table.c.name).where(
        table.c.fingerprint != fingerprint, ~table.c.name.startswith(REPLAY_PREFIX)
    )
    return list(connection.scalars(query))
