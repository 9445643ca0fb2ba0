"""Store where each community's people are notified, and what they have been told."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from tactful.store.db import states
from tactful.store.db.database import AnyRow, Database, insert_new
from tactful.store.db.tables import decisions
from tactful.store.db.tables import notifications as table
from tactful.store.queries import communities

WAIT_MINUTES = 240
_CHUNK = 256


@dataclass(frozen=True)
class Channel:
    community: str
    addresses: Sequence[str] = ()  # as Apprise writes them
    with_text: bool = False
    wait_minutes: float | None = WAIT_MINUTES
    console_url: str | None = None
    weekly: bool = False
    urgent_at: float = 0  # when the last message of each kind was sent
    waiting_at: float = 0
    surge_at: float = 0
    weekly_at: float = 0
    due_at: float = 0  # Before this, a message that failed is not tried again.
    failures: int = 0
    error: str | None = None


_COLUMNS = [table.c[field.name] for field in fields(Channel)]


def get(connection: sa.Connection, community: str) -> Channel:
    row = connection.execute(sa.select(*_COLUMNS).where(table.c.community == community)).first()
    return Channel(*row) if row else Channel(community)


def configured(connection: sa.Connection) -> list[Channel]:
    channels = (Channel(*row) for row in connection.execute(sa.select(*_COLUMNS)))
    return [channel for channel in channels if channel.addresses]


def configure(connection: sa.Connection, community: str, settings: Mapping[str, Any]) -> Channel:
    communities.create(connection, community)
    connection.execute(insert_new(connection, table), vars(Channel(community)))
    if settings.get("weekly") and not get(connection, community).weekly:
        update(connection, community, weekly_at=time.time())  # The first comes in a week.
    update(connection, community, due_at=0, failures=0, error=None, **settings)
    return get(connection, community)


def update(connection: sa.Connection, community: str, **values: Any) -> None:
    connection.execute(table.update().where(table.c.community == community).values(values))


def unannounced(connection: sa.Connection, community: str) -> Sequence[AnyRow]:
    """Return the urgent comments that wait, and of which nobody has been told, oldest first."""
    query = sa.select(*decisions.c["id", "created_at"]).order_by(decisions.c.created_at)
    ours = decisions.c.community == community, states.where(states.UNANNOUNCED)
    return connection.execute(query.where(*ours)).all()


def mark_announced(database: Database, ids: Collection[str]) -> None:
    ordered = sorted(ids)
    for start in range(0, len(ordered), _CHUNK):
        chunk = sa.select(decisions.c.id).where(decisions.c.id.in_(ordered[start : start + _CHUNK]))
        locked = chunk.order_by(decisions.c.id).with_for_update(key_share=True)
        with database.write() as connection:
            announced = decisions.update().where(decisions.c.id.in_(locked))
            connection.execute(announced.values(announced=True))
