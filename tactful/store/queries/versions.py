"""List a community's model versions. The list outlasts their snapshots."""

from dataclasses import dataclass

import sqlalchemy as sa

from tactful.store.db.tables import versions as table


@dataclass(frozen=True)
class Version:
    version: int
    created_at: float
    feedback_seen: int
    rebuilt: bool


def record(connection: sa.Connection, community: str, version: Version) -> None:
    connection.execute(table.insert(), {"community": community, **vars(version)})


def newest(connection: sa.Connection, community: str, before: float, limit: int) -> list[Version]:
    """Return the newest of the versions that were made before a time."""
    query = sa.select(*table.c["version", "created_at", "feedback_seen", "rebuilt"])
    query = query.where(table.c.community == community, table.c.created_at < before)
    rows = connection.execute(query.order_by(table.c.created_at.desc()).limit(limit))
    return [Version(*row) for row in rows]
