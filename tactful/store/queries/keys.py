"""Store keys and console sessions. It keeps only hashes of their secrets."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Literal

import sqlalchemy as sa

from tactful.errors import NotFound
from tactful.store.db import tables
from tactful.store.db.database import insert_new
from tactful.store.db.tables import keys as table
from tactful.store.db.tables import sessions

Scope = Literal["decide", "feedback", "moderate", "rules", "erase", "admin"]

SESSION_S = 12 * 3600
_LOCKED = "locked"


@dataclass(frozen=True)
class Key:
    id: str
    name: str
    scopes: Sequence[Scope]
    communities: Sequence[str] | None = None  # None: all
    per_minute: int | None = None
    created_at: float = 0
    revoked_at: float | None = None
    digest: str = ""

    @property
    def manages_keys(self) -> bool:
        return "admin" in self.scopes and self.communities is None and self.revoked_at is None


def digest(secret: str) -> str:
    """Hash a secret. Secrets are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def create(
    connection: sa.Connection,
    name: str,
    scopes: Sequence[Scope],
    communities: Sequence[str] | None,
    per_minute: int | None,
) -> tuple[Key, str]:
    """Store a new key, and return it with its secret."""
    id = secrets.token_hex(4)
    secret = f"tf_{id}_{secrets.token_hex(24)}"
    reach = None if communities is None else sorted(set(communities))
    key = Key(id, name, sorted(set(scopes)), reach, per_minute, time.time(), None, digest(secret))
    connection.execute(table.insert(), vars(key))
    return key, secret


def listed(connection: sa.Connection) -> list[Key]:
    """Return all keys, with the revoked ones, since the ledger names them."""
    query = sa.select(*(table.c[field.name] for field in fields(Key))).order_by(table.c.created_at)
    return [Key(*row) for row in connection.execute(query)]


def lock_for_good(connection: sa.Connection) -> None:
    """Record that there has been a key which is not stored, so that keys stay required."""
    connection.execute(insert_new(connection, tables.secrets), {"name": _LOCKED, "value": "yes"})


def ever_any(connection: sa.Connection) -> bool:
    """Return whether there has ever been a key. From then on every caller needs one."""
    noted = sa.exists().where(tables.secrets.c.name == _LOCKED)
    return bool(connection.scalar(sa.select(sa.exists(table.select()) | noted)))


def senders(connection: sa.Connection, community: str) -> set[str]:
    """Return the ids of the keys that have given feedback in a community."""
    sources = tables.feedback, tables.reserves
    queries = (sa.select(source.c.key).where(source.c.community == community) for source in sources)
    return set(connection.scalars(sa.union(*queries)))


def describe(connection: sa.Connection, id: str) -> str:
    """Name a sender of feedback in a sentence."""
    name = connection.scalar(sa.select(table.c.name).where(table.c.id == id))
    return f"{name} (key {id})" if name else f"the key {id!r}"


def revoke(connection: sa.Connection, id: str) -> None:
    revoked_at = sa.func.coalesce(table.c.revoked_at, time.time())
    update = table.update().where(table.c.id == id).values(revoked_at=revoked_at)
    if not connection.execute(update).rowcount:
        raise NotFound(f"there is no key {id!r}")


def open_session(connection: sa.Connection, key: Key) -> str:
    token = secrets.token_urlsafe(32)
    now = time.time()
    connection.execute(sessions.delete().where(sessions.c.expires_at < now))
    row = {"digest": digest(token), "seal": seal(token, key), "key": key.id}
    connection.execute(sessions.insert(), row | {"expires_at": now + SESSION_S})
    return token


def seal(token: str, key: Key) -> str:
    return digest(token + key.digest)


def session(connection: sa.Connection, token: str) -> tuple[str, str] | None:
    """Return the id of a live session's key and the session's seal, or None."""
    live = sessions.c.digest == digest(token), sessions.c.expires_at > time.time()
    row = connection.execute(sa.select(sessions.c.key, sessions.c.seal).where(*live)).first()
    return None if row is None else (row.key, row.seal)


def close_session(connection: sa.Connection, token: str) -> None:
    connection.execute(sessions.delete().where(sessions.c.digest == digest(token)))
