"""Store each tuning of the shared encoder, from its request to its retirement.

queued -> training -> checking -> active -> superseded or retired
                               -> rejected or failed
"""

import hashlib
import secrets
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import sqlalchemy as sa

from tactful.bandit.policy import Tensors
from tactful.errors import Invalid
from tactful.store.db import arrays, tables
from tactful.store.db.database import insert_new
from tactful.store.db.rows import STANDS
from tactful.store.db.tables import feedback
from tactful.store.db.tables import tuning_labels as seen
from tactful.store.db.tables import tunings as table
from tactful.store.queries import communities, labels, rebuilds
from tactful.store.queries.labels import LearnedLabel

State = Literal[
    "queued", "training", "checking", "active", "rejected", "failed", "superseded", "retired"
]

MIN_LABELS = 200  # a community with fewer cannot be checked, and keeps the encoder that it has
MAX_CHECKED = 5_000  # the newest labels of each community


@dataclass(frozen=True)
class Tuning:
    id: str
    state: State
    created_at: float
    updated_at: float
    progress: float
    labels: int
    detail: str | None
    checks: list[dict[str, Any]] | None

    @property
    def open(self) -> bool:
        return self.state in ("queued", "training", "checking")


def find(connection: sa.Connection, *where: sa.ColumnElement[bool], limit: int = 1) -> list[Tuning]:
    """Return the tunings that match, newest first."""
    query = sa.select(*table.c[tuple(field.name for field in fields(Tuning))]).where(*where)
    rows = connection.execute(query.order_by(table.c.created_at.desc()).limit(limit))
    return [Tuning(*row) for row in rows]


def get(connection: sa.Connection, id: str) -> Tuning:
    return find(connection, table.c.id == id)[0]


def enough(given: Sequence[LearnedLabel]) -> bool:
    """Return whether a community has enough labels, of both kinds, to check a tuning on."""
    return len(given) >= MIN_LABELS and labels.of_both_kinds(given[-MAX_CHECKED:])


def request(connection: sa.Connection) -> Tuning:
    """Queue a tuning, unless one is under way. Return the one that is now open."""
    offering = communities.tunable(connection, MIN_LABELS)
    if not any(enough(labels.newest(connection, c.name, MAX_CHECKED)) for c in offering):
        raise Invalid(
            f"no community that opts in to tuning the encoder has {MIN_LABELS} labels yet, "
            "with both kinds among them"
        )
    now = time.time()
    row = {"id": secrets.token_hex(8), "state": "queued", "open": True, "progress": 0, "labels": 0}
    connection.execute(insert_new(connection, table), row | {"created_at": now, "updated_at": now})
    return (find(connection, table.c.open) or find(connection))[0]


def under_way(connection: sa.Connection) -> Tuning | None:
    return next(iter(find(connection, table.c.open)), None)


def is_active(connection: sa.Connection, id: str) -> bool:
    return bool(find(connection, table.c.id == id, table.c.state == "active"))


def report(connection: sa.Connection, id: str, **values: Any) -> bool:
    """Update an open tuning. Return False if it has ended."""
    update = table.update().where(table.c.id == id, table.c.open)
    return connection.execute(update.values(updated_at=time.time(), **values)).rowcount == 1


def record_labels(connection: sa.Connection, id: str, used: Sequence[LearnedLabel]) -> None:
    connection.execute(seen.delete().where(seen.c.tuning == id))
    connection.execute(seen.insert(), [{"tuning": id, **vars(label)} for label in used])


def withdrawn(connection: sa.Connection, id: str) -> bool:
    """Return whether one of its labels is erased or changed, or that community has opted out."""
    same = feedback.c.decision_id == seen.c.decision_id, feedback.c.toxic == seen.c.toxic
    gone = sa.select(seen.c.decision_id).where(
        seen.c.tuning == id, ~sa.exists().where(*same, STANDS, labels.OPTED_IN)
    )
    return connection.execute(gone.limit(1)).first() is not None


def activate(
    connection: sa.Connection, id: str, fingerprint: str, adapter: Tensors, names: Collection[str]
) -> None:
    """Activate a tuning of a model, and have the named communities rebuilt on it.

    The other communities leave the previous tuning.
    """
    weights = arrays.pack_all(adapter)
    stored = {"weights": weights, "checksum": hashlib.sha256(weights).hexdigest()}
    if not report(connection, id, state="active", open=None, progress=1, **stored):
        return
    for old in find(connection, table.c.state == "active", table.c.id != id):
        end(connection, old.id, "superseded", None)
    for community in communities.tunable(connection, 0):
        if community.name in names:
            rebuilds.request_move(connection, community.name, fingerprint, id)


def move(connection: sa.Connection, name: str, fingerprint: str) -> None:
    """Have a community rebuilt on a model, with that model's tuning if it was checked for it."""
    active = find(connection, table.c.state == "active", table.c.fingerprint == fingerprint)
    checked = {check["community"] for each in active for check in each.checks or []}
    is_tuned = name in checked and communities.get(connection, name).tunes_encoder
    rebuilds.request_move(connection, name, fingerprint, active[0].id if is_tuned else None)


def end(connection: sa.Connection, id: str, state: State, detail: str | None) -> None:
    """End a tuning. The communities on its encoder go back to the prior's."""
    ended = {"state": state, "detail": detail, "open": None, "updated_at": time.time()}
    connection.execute(table.update().where(table.c.id == id).values(ended))
    connection.execute(seen.delete().where(seen.c.tuning == id))
    rebuilds.leave_tuning(connection, id)


def unused(connection: sa.Connection) -> list[str]:
    """Return the tunings that have ended, and still have weights that no community needs."""
    needed = sa.exists().where(tables.communities.c.tuning == table.c.id)
    ended = table.c.state != "active", table.c.checksum.is_not(None), ~needed
    return list(connection.scalars(sa.select(table.c.id).where(*ended)))


def drop_weights(connection: sa.Connection, ids: Collection[str]) -> None:
    update = table.update().where(table.c.id.in_(ids))
    connection.execute(update.values(weights=None, checksum=None))


def live(connection: sa.Connection) -> set[str]:
    query = sa.select(table.c.id).where(sa.or_(table.c.open, table.c.checksum.is_not(None)))
    return set(connection.scalars(query))


def adapter(connection: sa.Connection, id: str, fingerprint: str) -> Tensors | None:
    """Return a tuning's adapter, or None if it is gone, damaged, or of another policy."""
    query = sa.select(table.c.weights, table.c.checksum)
    query = query.where(table.c.id == id, table.c.fingerprint == fingerprint)
    row = connection.execute(query).first()
    if row is None or hashlib.sha256(row.weights or b"").hexdigest() != row.checksum:
        return None
    return arrays.unpack_all(row.weights)
