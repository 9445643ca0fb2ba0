"""Store warnings about faults that a site itself does not show.

Coral and Discourse publish a comment when a call fails, so their operator must hear of it here.
"""

import time
from dataclasses import dataclass

import sqlalchemy as sa

from tactful.bandit.worth import DAY_S
from tactful.store.db.database import insert_new
from tactful.store.db.tables import communities
from tactful.store.db.tables import site_warnings as table

MOST_STRAYS = 100  # Only so many warnings are stored about communities that do not exist.


@dataclass(frozen=True)
class SiteWarning:
    community: str
    kind: str
    message: str
    seen_at: float


def note(connection: sa.Connection, community: str, kind: str, message: str) -> None:
    """Store a warning. A refused call creates no community, so its community may not exist."""
    if not connection.scalar(sa.select(sa.exists().where(communities.c.name == community))):
        stray = ~sa.exists().where(communities.c.name == table.c.community)
        strays = sa.select(table.c.seen_at).where(stray).order_by(table.c.seen_at.desc())
        oldest = connection.scalar(strays.offset(MOST_STRAYS - 1).limit(1))
        if oldest:
            connection.execute(table.delete().where(stray, table.c.seen_at <= oldest))
    row = vars(SiteWarning(community, kind, message, time.time()))
    connection.execute(insert_new(connection, table), row)
    connection.execute(table.update().filter_by(community=community, kind=kind).values(row))


def open_ones(connection: sa.Connection, community: str | None = None) -> list[SiteWarning]:
    """Return the warnings whose cause was seen within a day."""
    query = table.select().where(table.c.seen_at > time.time() - DAY_S).order_by(table.c.kind)
    if community is not None:
        query = query.where(table.c.community == community)
    return [SiteWarning(*row) for row in connection.execute(query)]


def dismiss(connection: sa.Connection, community: str) -> None:
    connection.execute(table.delete().where(table.c.community == community))


def end(connection: sa.Connection, community: str, kind: str) -> None:
    connection.execute(table.delete().filter_by(community=community, kind=kind))
