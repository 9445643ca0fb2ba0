"""This module reads a community's newest automated decisions."""

import sqlalchemy as sa

from tactful.store.db.database import AnyRow
from tactful.store.db.tables import communities, decisions

SCAN = 5000  # rows that are read at most, however many of them are imported history


def newest(
    connection: sa.Connection, community: str, limit: int, *columns: str, ruled: bool = False
) -> list[AnyRow]:
    """Return the named columns, with `meant` and `created_at`, newest first.

    What rules decided is left out, unless `ruled` is set. So is the time that has been pruned,
    since the decisions that remain of it are no fair sample.
    """
    query = sa.select(*decisions.c[("meant", "created_at", "ruled_by", *columns)])
    query = query.where(decisions.c.community == community).order_by(decisions.c.created_at.desc())
    pruned_until = sa.select(communities.c.pruned_until).where(communities.c.name == community)
    query = query.where(decisions.c.created_at > pruned_until.scalar_subquery())
    scanned = query.limit(SCAN).subquery()
    wanted = sa.select(scanned).where(scanned.c.meant.is_not(None)).limit(limit)
    rows = connection.execute(wanted if ruled else wanted.where(scanned.c.ruled_by.is_(None)))
    return sorted(rows, key=lambda row: -row.created_at)
