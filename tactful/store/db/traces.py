"""A trace is the features that are stored with a decision. This module adds their checksum."""

import zlib
from collections.abc import Iterator

import numpy as np
import sqlalchemy as sa
from safetensors import SafetensorError

from tactful.bandit.policy import Array
from tactful.store.db import arrays
from tactful.store.db.database import AnyRow, Database
from tactful.store.db.tables import decisions, feedback

DAMAGED = ""  # in place of the fingerprint of a trace that cannot be read
LARGEST = 1e6  # a bound on features, which shows most damage to a trace that has no checksum
_AT_ONCE = 1000


def pack(trace: Array) -> bytes:
    return arrays.pack_all({"x": trace, "crc": np.array([zlib.crc32(trace.tobytes())], np.uint32)})


def unpack(data: bytes) -> Array | None:
    """Return the trace, or None if it is damaged."""
    try:
        tensors = arrays.unpack_all(data)
        trace = tensors["x"]
    except (SafetensorError, KeyError, TypeError, ValueError):
        return None
    if "crc" in tensors:
        return trace if tensors["crc"].tolist() == [zlib.crc32(trace.tobytes())] else None
    return trace if trace.size and np.all(np.abs(trace.astype(np.float64)) < LARGEST) else None


def of_row(row: AnyRow) -> tuple[Array, str]:
    """Return a decision's trace and fingerprint. A damaged trace fits no policy's fingerprint."""
    trace = unpack(row.trace)
    return (np.empty(0), DAMAGED) if trace is None else (trace, row.fingerprint)


def damaged(database: Database) -> Iterator[tuple[str, str, bool]]:
    """Find the decisions that have feedback and a damaged trace.

    Yield each one's community and id, and whether its text is still stored.
    """
    has_text = (decisions.c.text != "").label("has_text")
    query = sa.select(*decisions.c["id", "community", "trace"], has_text)
    after = ""
    while True:
        ids = sa.select(feedback.c.decision_id).where(feedback.c.decision_id > after).distinct()
        with database.read() as connection:
            chunk = connection.scalars(ids.order_by(feedback.c.decision_id).limit(_AT_ONCE)).all()
            rows = connection.execute(query.where(decisions.c.id.in_(chunk))).all()
        if not chunk:
            return
        yield from ((r.community, r.id, r.has_text) for r in rows if unpack(r.trace) is None)
        after = chunk[-1]
