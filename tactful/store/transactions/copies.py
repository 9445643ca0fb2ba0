"""Erase the copies of comments' words: in the replies to them, and in the examples of rules."""

from collections.abc import Collection, Iterator, Sequence

import sqlalchemy as sa

from tactful.moderation.excerpts import Originals
from tactful.store.db.database import Database, update_by_id
from tactful.store.db.tables import decisions
from tactful.store.queries import example_sources
from tactful.store.queries.decisions import Reach, reaches
from tactful.store.transactions import recording, rules

CHUNK = 256


class _Words:
    """What is known of some comments' words: their texts, or hashes where those have expired."""

    def __init__(self, database: Database, ids: Sequence[str]) -> None:
        texts = []
        self._hashes: set[bytes] = set()
        self.all_have_ids = True
        for chunk in _chunks(ids):
            query = sa.select(*decisions.c["text", "text_hash", "external_id"])
            with database.read() as connection:
                rows = connection.execute(query.where(decisions.c.id.in_(chunk))).all()
                self._hashes |= example_sources.hashes_from(connection, chunk)
            texts += [row.text for row in rows if row.text]
            self._hashes.update(row.text_hash[: recording.HASH_BYTES] for row in rows)
            self.all_have_ids &= all(_is_own_id(row.external_id) for row in rows)
        self._originals = Originals(texts)

    def are_in(self, text: str) -> bool:
        return recording.text_hash(text) in self._hashes or self._originals.is_copy(text)


def _is_own_id(external_id: str | None) -> bool:
    """Return whether a reply's `parent_id` could name a comment by this id."""
    made_up = recording.SHARED_ID, "import:", "client:"
    return external_id is not None and not external_id.startswith(made_up)


def erase(database: Database, community: str, ids: Sequence[str], reach: Reach) -> None:
    """Erase the copies of a community's comments. Call it before the comments themselves go.

    Examples are looked for in every community within reach, since rules are copied between them.
    """
    words = _Words(database, ids)
    replies = sa.select(decisions.c.id, decisions.c.parent_text).where(
        decisions.c.community == community, sa.text("parent_text IS NOT NULL")
    )
    if words.all_have_ids:  # `erase_as_parent` finds the replies that name them.
        replies = replies.where(decisions.c.parent_id.is_(None))
    with database.read() as connection:
        rows = connection.execute(replies, execution_options={"yield_per": CHUNK})
        quoting = sorted(id for id, parent_text in rows if words.are_in(parent_text))
        examples = rules.examples(connection)
    for chunk in _chunks(quoting):
        with database.write() as connection:
            _blank_parents(connection, chunk)
    for name, texts in examples.items():
        if reaches(reach, name) and (gone := set(filter(words.are_in, texts))):
            with database.write() as connection:
                rules.erase_examples(connection, name, gone)


def erase_as_parent(
    connection: sa.Connection, names: Collection[str], external_ids: Collection[str]
) -> None:
    """Delete the copies of these comments that came with the replies that name them."""
    replies = sa.select(decisions.c.id).where(
        decisions.c.community.in_(names),
        decisions.c.parent_id.in_(external_ids),
        decisions.c.parent_text.is_not(None),
    )
    _blank_parents(connection, connection.scalars(replies).all())


def _blank_parents(connection: sa.Connection, ids: Collection[str]) -> None:
    update_by_id(connection, decisions, {id: {"parent_text": None} for id in sorted(ids)})


def note_examples(connection: sa.Connection, ids: Collection[str], examples: set[str]) -> None:
    """Record which of these decisions' texts, which are about to go, are among some examples."""
    if examples:
        query = sa.select(decisions.c.id, decisions.c.text).where(decisions.c.id.in_(ids))
        texts = {id: text for id, text in connection.execute(query) if text}
        example_sources.note(connection, texts, examples)


def all_examples(connection: sa.Connection) -> set[str]:
    return {example for examples in rules.examples(connection).values() for example in examples}


def _chunks(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[start : start + CHUNK] for start in range(0, len(ids), CHUNK))
