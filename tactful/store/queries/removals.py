"""Read the comments that people have removed, and that a community's model learns from."""

import sqlalchemy as sa

from tactful.bandit.policy import Array
from tactful.store.db import traces
from tactful.store.db.rows import STANDS
from tactful.store.db.tables import decisions, feedback

NEWEST = 1000


def newest(connection: sa.Connection, community: str, fingerprint: str) -> dict[str, Array]:
    """Return the traces that one policy made of the newest, by decision, newest first."""
    labels = sa.select(*feedback.c["id", "decision_id"])
    labels = labels.where(feedback.c.community == community, sa.text("feedback.toxic"), STANDS)
    labels = labels.where(feedback.c.kind != "advice")
    latest = labels.order_by(feedback.c.id.desc()).limit(NEWEST).subquery()
    query = sa.select(*decisions.c["id", "trace"]).where(decisions.c.fingerprint == fingerprint)
    query = query.join_from(latest, decisions, decisions.c.id == latest.c.decision_id)
    rows = connection.execute(query.order_by(latest.c.id.desc()))
    found = {id: traces.unpack(packed) for id, packed in rows}
    return {id: trace for id, trace in found.items() if trace is not None}
