"""Each community's feed of reversals: its numbers, and the state of its webhook."""

import base64
import hashlib
import secrets
import time
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from tactful.store.db.database import insert_new
from tactful.store.db.tables import feed_floors, reversals
from tactful.store.db.tables import feeds as table

SECRET_PREFIX = "whsec_"  # as Standard Webhooks specifies
SKEW_S = 60  # by which the clocks of two workers may differ
# After a restore, the numbers go on from the seconds since this time. That is more than a feed has
# reached, and fits a site's 32-bit column until 2094.
_EPOCH = datetime(2026, 1, 1, tzinfo=UTC).timestamp()
_ALL_COMMUNITIES = ""


@dataclass(frozen=True)
class Feed:
    community: str
    last: int = 0
    url: str | None = None
    secret: str | None = None
    delivered: int = 0
    failures: int = 0
    due_at: float = 0
    error: str | None = None
    tried_at: float = 0
    gone: bool = False
    polled_after: int = 0

    def is_due(self, now: float) -> bool:
        """Return whether a delivery may start.

        A wait that was set at a time still to come is over, since the clock has been set back.
        """
        return not self.gone and (self.due_at <= now or self.tried_at > now + SKEW_S)


_COLUMNS = [table.c[field.name] for field in fields(Feed)]


def get(connection: sa.Connection, community: str) -> Feed:
    found = _find(connection, table.c.community == community)
    return found[0] if found else Feed(community)


def next_number(connection: sa.Connection, community: str) -> int:
    """Take the feed's next number. Its lock makes the reversals commit in order."""
    lowest = floor(connection, community)
    last = sa.case((table.c.last < lowest, lowest), else_=table.c.last)
    return _change(connection, community, last=last + 1).last


def floor(connection: sa.Connection, community: str) -> int:
    """Return the number that a site's cursor may have reached before a restore or a deletion."""
    theirs = feed_floors.c.name_hash.in_([_ALL_COMMUNITIES, _name_hash(community)])
    return connection.scalar(sa.select(sa.func.max(feed_floors.c.floor)).where(theirs)) or 0


def keep_numbers(connection: sa.Connection, community: str) -> None:
    """Have the numbers go on, in case a community that is being deleted starts again."""
    last = get(connection, community).last
    if last:
        _raise_floor(connection, _name_hash(community), last)


def skip_lost_numbers(connection: sa.Connection) -> None:
    """Move every feed of a restored database past the numbers that came after its backup."""
    _raise_floor(connection, _ALL_COMMUNITIES, int(time.time() - _EPOCH))


def _name_hash(community: str) -> str:
    return hashlib.sha256(community.encode()).hexdigest()


def _raise_floor(connection: sa.Connection, name_hash: str, number: int) -> None:
    connection.execute(insert_new(connection, feed_floors), {"name_hash": name_hash, "floor": 0})
    lower = feed_floors.c.name_hash == name_hash, feed_floors.c.floor < number
    connection.execute(feed_floors.update().where(*lower).values(floor=number))


def note_cursor(connection: sa.Connection, community: str, after: int) -> None:
    """Record that a polling site has applied the reversals up to a number."""
    update = table.update().where(table.c.community == community, table.c.last >= after)
    connection.execute(update.where(table.c.polled_after < after).values(polled_after=after))


def set_webhook(
    connection: sa.Connection,
    community: str,
    url: str | None,
    new_secret: bool = False,
    skip_backlog: bool = False,
) -> Feed:
    """Set a webhook's address. It gets all that waits, unless `skip_backlog` is set."""
    values: dict[str, Any] = {"url": url, "failures": 0, "due_at": 0, "error": None, "gone": False}
    feed = get(connection, community)
    if new_secret or (url is not None and feed.secret is None):
        values["secret"] = SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    if skip_backlog:
        values["delivered"] = feed.last
        backlog = reversals.c.community == community, reversals.c.number <= feed.last
        update = reversals.update().where(*backlog, sa.text("state = 'waiting'"))
        connection.execute(update.values(state="skipped"))
    elif feed.url is None:  # What the site has polled meanwhile is not sent again.
        values["delivered"] = max(feed.delivered, feed.polled_after)
    return _change(connection, community, **values)


def behind(connection: sa.Connection) -> list[Feed]:
    """Return the feeds whose webhook has reversals to deliver."""
    return _find(connection, table.c.url.is_not(None), table.c.delivered < table.c.last)


def count_undelivered(connection: sa.Connection, feed: Feed) -> int:
    later = reversals.c.community == feed.community, reversals.c.number > feed.delivered
    return connection.execute(sa.select(sa.func.count()).where(*later)).scalar_one()


def advance(connection: sa.Connection, held: Feed, **values: Any) -> Feed | None:
    """Update a feed by compare-and-swap, and return it.

    Return None if it has a new address, or its backlog was skipped, since `held` was read.
    """
    same = table.c.url == held.url, table.c.delivered == held.delivered
    update = table.update().where(table.c.community == held.community, *same)
    values["tried_at"] = time.time()
    row = connection.execute(update.values(values).returning(*_COLUMNS)).first()
    return None if row is None else Feed(*row)


def _find(connection: sa.Connection, *where: sa.ColumnElement[bool]) -> list[Feed]:
    return [Feed(*row) for row in connection.execute(sa.select(*_COLUMNS).where(*where))]


def _change(connection: sa.Connection, community: str, **values: Any) -> Feed:
    connection.execute(insert_new(connection, table), {"community": community})
    update = table.update().where(table.c.community == community).values(values)
    return Feed(*connection.execute(update.returning(*_COLUMNS)).one())
