"""Read a community's newest automated decisions."""

import sqlalchemy as sa

from tactful.bandit.stand_ins import RECENT, Recent
from tactful.store.db import states, traces
from tactful.store.db.database import AnyRow
from tactful.store.db.tables import communities, decisions, stand_ins

SCAN = 5000  # rows that are read at most, however many of them are imported history


def newest(
    connection: sa.Connection, community: str, limit: int, *columns: str, ruled: bool = False
) -> list[AnyRow]:
    """Return the named columns, with `meant` and `created_at`, newest first.

    What rules or names decided is left out, unless `ruled` is set. So is the time that has been
    pruned, since the decisions that remain of it are no fair sample.
    """
    query = sa.select(*decisions.c[("meant", "created_at", "ruled_by", "part", *columns)])
    query = query.where(decisions.c.community == community).order_by(decisions.c.created_at.desc())
    pruned_until = sa.select(communities.c.pruned_until).where(communities.c.name == community)
    query = query.where(decisions.c.created_at > pruned_until.scalar_subquery())
    scanned = query.limit(SCAN).subquery()
    wanted = sa.select(scanned).where(scanned.c.meant.is_not(None)).limit(limit)
    by_the_model = scanned.c.ruled_by.is_(None), states.where(states.IS_ABOUT_WORDS)
    rows = connection.execute(wanted if ruled else wanted.where(*by_the_model))
    return sorted(rows, key=lambda row: -row.created_at)


def stand_in_candidates(
    connection: sa.Connection, community: str, fingerprint: str
) -> dict[str, Recent]:
    """Return the newest decisions that the model made on this encoder, newest first."""
    columns = "id", "trace", "fingerprint", "verdict", "standing", "reports", "precedent"
    rows = newest(connection, community, RECENT, *columns, "superseded", "ground")
    by_model = (row for row in rows if row.precedent is None and row.ground != "edit")
    rows = [row for row in by_model if row.fingerprint == fingerprint]
    in_model = sa.select(stand_ins.c.decision_id).where(stand_ins.c.term.is_not(None))
    taken = set(
        connection.scalars(in_model.where(stand_ins.c.decision_id.in_([r.id for r in rows])))
    )

    def is_free(row: AnyRow) -> bool:
        unknown = row.verdict is None and row.standing != "silence"
        return unknown and not (row.reports or row.superseded) and row.id not in taken

    return {
        row.id: Recent(trace, row.meant == "withhold", is_free(row))
        for row in rows
        if (trace := traces.unpack(row.trace)) is not None
    }
