"""Store each community's row: its rewards, controls and current model version."""

import re
import time
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple

import sqlalchemy as sa

from tactful.bandit.controls import Controls
from tactful.bandit.rewards import Rewards
from tactful.errors import Invalid, NotFound
from tactful.settings import DEFAULT_COMMUNITY, REPLAY_PREFIX
from tactful.store.db.database import AnyRow, insert_new
from tactful.store.db.rows import KEEPS_TEXTS, rewards_of
from tactful.store.db.tables import communities as table
from tactful.store.db.tables import decisions

_CONTROLS = [each.name for each in fields(Controls)]
_CONTROL_CHARACTER = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff]")  # or a lone surrogate


class ModelId(NamedTuple):
    """The name of a model: a policy's fingerprint, and any tuning of its encoder."""

    fingerprint: str
    tuning: str | None = None


@dataclass(frozen=True)
class Community:
    """A community's row. The defaults are those of a new one."""

    name: str
    created_at: float  # It tells a community from a deleted one of the same name.
    trained_at: float
    rewards: Rewards = field(default_factory=Rewards)
    controls: Controls = field(default_factory=Controls)
    version: int = 0
    feedback_seen: int = 0
    model: ModelId | None = None  # None: it has learned nothing, and starts on the newest.
    next_model: ModelId | None = None  # A worker that can run this one moves it there.
    rebuild_at: float | None = None
    tunes_encoder: bool = False
    edits: int = 0
    erasures: int = 0
    erasures_applied: int = 0
    paused_at: float = 0
    pruned_until: float = 0  # Up to this time, its decisions are no longer all there.
    forgotten_until: int = 0  # The labels up to this version have faded, and left the model.
    watched_at: float = 0  # when a published comment last got feedback unasked

    @property
    def tuning(self) -> str | None:
        return self.model.tuning if self.model else None

    def fits(self, fingerprints: Collection[str]) -> bool:
        """Return whether a process that runs these models can serve and train it."""
        return self.version == 0 or (
            self.model is not None and self.model.fingerprint in fingerprints
        )

    def is_moving(self, fingerprints: Collection[str]) -> bool:
        """Return whether it is to move to one of these models."""
        return self.next_model is not None and self.next_model.fingerprint in fingerprints

    def target(self, fingerprints: Collection[str]) -> ModelId | None:
        """Return the model on which a worker that runs these models would rebuild it."""
        return self.next_model if self.is_moving(fingerprints) else self.model

    def needs_rebuild(self, fingerprints: Collection[str]) -> bool:
        """Return whether a worker that runs these models must rebuild it, now or later."""
        is_stale = self.rebuild_at is not None or self.erasures > self.erasures_applied
        return self.is_moving(fingerprints) or (is_stale and self.fits(fingerprints))


# These fields are each read from the column of the same name.
_PLAIN = [each.name for each in fields(Community) if each.name in table.c]


def _community_of(row: AnyRow) -> Community:
    return Community(
        **{name: getattr(row, name) for name in _PLAIN},
        rewards=rewards_of(row),
        controls=Controls(*(getattr(row, name) for name in _CONTROLS)),
        model=_model_id(row.fingerprint, row.tuning),
        next_model=_model_id(row.next_fingerprint, row.next_tuning),
    )


def _model_id(fingerprint: str | None, tuning: str | None) -> ModelId | None:
    return None if fingerprint is None else ModelId(fingerprint, tuning)


def find(connection: sa.Connection, names: Collection[str] | sa.Select[str]) -> list[Community]:
    rows = connection.execute(table.select().where(table.c.name.in_(names)))
    return [_community_of(row) for row in rows]


def get(connection: sa.Connection, name: str) -> Community:
    found = find(connection, [name])
    if found:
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


def with_an_adviser(connection: sa.Connection) -> list[Community]:
    return find(connection, sa.select(table.c.name).where(table.c.adviser != "off"))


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
    is_odd = name != name.strip() or not name.strip(".")  # A browser drops `..` from an address.
    if is_odd and not find(connection, [name]):
        raise Invalid("a community's name cannot begin or end with a space, or be only dots")
    now = time.time()
    row = {"name": name, "created_at": now, "trained_at": now, "version": 0, "feedback_seen": 0}
    row |= {"tunes_encoder": name == DEFAULT_COMMUNITY, "created_by": key}
    connection.execute(insert_new(connection, table), row | asdict(Rewards()))


def unsaved(name: str) -> Community:
    """Return a community as it would be if it were created now."""
    now = time.time()
    return Community(name, created_at=now, trained_at=now)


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
    values = dict(changes)
    if changes.get("silence_hours") is not None and community.controls.silence_hours is None:
        values["silence_until"] = time.time()  # Earlier comments are not approved.
    wanted = community.next_model or community.model
    if changes.get("retention_days") is not None and wanted and wanted.tuning:
        # Leaving a tuned encoder needs the texts, so it must happen before they expire.
        values |= {"next_fingerprint": wanted.fingerprint, "next_tuning": None}
    _edit(connection, name, values)


def _edit(connection: sa.Connection, name: str, values: Mapping[str, Any]) -> None:
    update = table.update().where(table.c.name == name)
    connection.execute(update.values(edits=table.c.edits + 1, **values))


def set_tunes_encoder(connection: sa.Connection, name: str, tunes: bool) -> None:
    if tunes and name.startswith(REPLAY_PREFIX):
        raise Invalid("the encoder never learns from a replay")
    create(connection, name)
    connection.execute(table.update().where(table.c.name == name).values(tunes_encoder=tunes))


def tunable(connection: sa.Connection, min_feedback: int) -> list[Community]:
    """Return the communities that may move to a tuned encoder.

    Each has opted in, has enough feedback, is no replay, is learning, and has all its texts.
    """
    enough = table.c.feedback_seen >= min_feedback
    real = ~table.c.name.startswith(REPLAY_PREFIX)
    query = sa.select(table.c.name).where(enough, real, table.c.learning, KEEPS_TEXTS)
    return find(connection, query.where(table.c.tunes_encoder))


def advance(connection: sa.Connection, before: Community, model: ModelId, seen: int) -> bool:
    """Move a community to its next version, by compare-and-swap.

    Return False if its version or its next model has changed since `before` was read.
    """
    next_fingerprint, next_tuning = before.next_model or (None, None)
    moved = connection.execute(
        table.update()
        .where(table.c.name == before.name, table.c.version == before.version)
        .where(table.c.created_at == before.created_at)
        .where(table.c.next_fingerprint.is_not_distinct_from(next_fingerprint))
        .where(table.c.next_tuning.is_not_distinct_from(next_tuning))
        .values(
            version=before.version + 1,
            feedback_seen=table.c.feedback_seen + seen,
            trained_at=time.time(),
            **model._asdict(),
        )
    )
    return moved.rowcount == 1


def pending_erasures(connection: sa.Connection) -> dict[str, int]:
    """Return how many erased decisions each model still holds, where it holds any."""
    pending = table.c.erasures - table.c.erasures_applied
    return dict(connection.execute(sa.select(table.c.name, pending).where(pending > 0)).all())


def misfits(connection: sa.Connection, fingerprints: Collection[str]) -> list[str]:
    """Return the communities, replays aside, that have learned on none of these models."""
    query = sa.select(table.c.name).where(
        table.c.version > 0,
        table.c.fingerprint.not_in(fingerprints),
        ~table.c.name.startswith(REPLAY_PREFIX),
    )
    return list(connection.scalars(query))


def on_models(connection: sa.Connection, fingerprints: Collection[str]) -> list[Community]:
    """Return the communities that are on one of these models, by name."""
    found = find(connection, sa.select(table.c.name).where(table.c.fingerprint.in_(fingerprints)))
    return sorted(found, key=lambda each: each.name)


def keep_on_their_models(connection: sa.Connection, fingerprints: Collection[str]) -> None:
    """Leave each community that has no label yet on the one of these models that last decided."""
    last_used = (
        sa.select(decisions.c.fingerprint)
        .where(decisions.c.community == table.c.name)
        .order_by(decisions.c.created_at.desc())
        .limit(1)
        .scalar_subquery()
    )
    update = table.update().where(table.c.fingerprint.is_(None), last_used.in_(fingerprints))
    connection.execute(update.values(fingerprint=last_used))
