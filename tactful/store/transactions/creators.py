"""Create communities for a key, up to its limit. Deleting one makes room again."""

import zlib
from collections.abc import Collection

import sqlalchemy as sa

from tactful.errors import Forbidden
from tactful.store.db.tables import communities as table
from tactful.store.queries import communities

_LOCK_CLASS = 0x6D616B65  # "make"


def missing(connection: sa.Connection, names: Collection[str]) -> list[str]:
    """Return those of the names that no community has, in the order in which to create them."""
    existing = connection.scalars(sa.select(table.c.name).where(table.c.name.in_(names)))
    return sorted(set(names).difference(existing))


def create(connection: sa.Connection, names: Collection[str], key: str, most: int) -> bool:
    """Create the communities that do not exist, all or none, and return whether there were any."""
    if not missing(connection, names):
        return False
    if connection.dialect.name == "postgresql":  # Replicas take turns to count a key's.
        turn = sa.func.pg_advisory_xact_lock(_LOCK_CLASS, zlib.crc32(key.encode()) >> 1)
        connection.execute(sa.select(turn))
    new = missing(connection, names)
    made = connection.execute(sa.select(sa.func.count()).where(table.c.created_by == key))
    if new and (count := made.scalar_one()) + len(new) > most:
        refused = f"the community {new[0]!r}" if len(new) == 1 else f"{len(new)} new communities"
        raise Forbidden(
            f"this key cannot create {refused}: it has created {count:,}, and its limit is "
            f"{most:,}. Check the name, delete a community that the key created, or raise "
            "TACTFUL_COMMUNITIES_PER_KEY"
        )
    for name in new:
        communities.create(connection, name, key)
    return bool(new)
