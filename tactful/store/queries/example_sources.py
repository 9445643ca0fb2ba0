"""Remember which comment an example of a rule came from, once that comment's text is gone.

While a text is stored, an erasure finds its copies by their words.
"""

import hashlib
from collections.abc import Collection, Mapping

import sqlalchemy as sa

from tactful.moderation.excerpts import Originals
from tactful.store.db.database import insert_new
from tactful.store.db.tables import example_sources as table


def hash_of(example: str) -> bytes:
    return hashlib.sha256(example.encode()).digest()


def note(connection: sa.Connection, texts: Mapping[str, str], examples: Collection[str]) -> None:
    """Link examples to the decisions, given by id, whose texts are about to go."""
    if not examples:
        return
    any_of_them = Originals(texts.values())
    copies = [example for example in examples if any_of_them.is_copy(example)]
    if not copies:
        return
    for id, text in texts.items():
        original = Originals([text])
        _link(connection, id, [example for example in copies if original.is_copy(example)])


def inherit(connection: sa.Connection, before: set[str], after: set[str]) -> None:
    """Give each new example the sources of the earlier one that it was made from."""
    added = after - before
    if not added:
        return
    by_hash = {hash_of(example): example for example in before}
    for row in connection.execute(table.select().where(table.c.example_hash.in_(by_hash))).all():
        original = Originals([by_hash[row.example_hash]])
        _link(connection, row.decision_id, [each for each in added if original.is_copy(each)])


def _link(connection: sa.Connection, id: str, examples: Collection[str]) -> None:
    rows = [{"decision_id": id, "example_hash": hash_of(each)} for each in examples]
    if rows:
        connection.execute(insert_new(connection, table), rows)


def hashes_from(connection: sa.Connection, ids: Collection[str]) -> set[bytes]:
    """Return the hashes of the examples that came from these decisions."""
    query = sa.select(table.c.example_hash).where(table.c.decision_id.in_(ids))
    return set(connection.scalars(query))
