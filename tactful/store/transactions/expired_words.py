"""Take the words of expiring texts out of their stored features, and out of the model."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa
from safetensors import SafetensorError

from tactful.bandit import gists
from tactful.bandit.house.state import House
from tactful.bandit.policy import Array
from tactful.bandit.stand_ins import RECENT
from tactful.store.db import arrays, traces
from tactful.store.db.database import update_by_id
from tactful.store.db.tables import decisions, feedback, snapshots
from tactful.store.queries import rebuilds, traffic


def remove(connection: sa.Connection, community: str, ids: Collection[str]) -> None:
    """Remove them from some decisions. The caller holds the locks on those and on the community.

    A word stays if a house rule rests on it, or the rule would be lost with its texts.
    """
    rows = connection.execute(sa.select(*decisions.c["id", "trace"]).where(decisions.c.id.in_(ids)))
    unpacked = ((id, traces.unpack(packed)) for id, packed in rows)
    found = {id: trace for id, trace in unpacked if trace is not None and gists.has_words(trace)}
    if not found:
        return
    houses = _houses(connection, community)
    key_words = houses[-1].factor.words.key_words if houses and houses[-1].factor else ()
    changes = {id: {"trace": traces.pack(gists.expired(x, key_words))} for id, x in found.items()}
    update_by_id(connection, decisions, changes)
    learned = _kept(houses, found) | (found.keys() & _being_learned(connection, community))
    if learned:
        # As after an erasure, a rebuild that is just ending is followed by another.
        rebuilds.request_for_erasure(connection, community, len(learned), seen=0)


def _houses(connection: sa.Connection, community: str) -> list[House]:
    """Return the house rules of each stored version, oldest first."""
    query = sa.select(snapshots.c.weights).where(snapshots.c.community == community)
    return [_house(weights) for weights in connection.scalars(query.order_by(snapshots.c.version))]


def _house(weights: bytes) -> House:
    try:
        return House.restore(arrays.unpack_all(weights))
    except (SafetensorError, KeyError, TypeError):  # It is damaged, and a rebuild will replace it.
        return House()


def _kept(houses: Sequence[House], found: dict[str, Array]) -> set[str]:
    """Return the decisions whose words a stored version has among its cases."""
    cases = {gist.tobytes() for house in houses for gist in house.cases.gists}
    return {id for id, trace in found.items() if gists.within(trace).tobytes() in cases}


def _being_learned(connection: sa.Connection, community: str) -> set[str]:
    """Return the decisions that a trainer may have read for a version that it has yet to store."""
    is_waiting = feedback.c.community == community, feedback.c.batch.is_(None)
    labelled = set(connection.scalars(sa.select(feedback.c.decision_id).where(*is_waiting)))
    stand_ins = traffic.newest(connection, community, RECENT, "id") if labelled else []
    return labelled | {row.id for row in stand_ins}
