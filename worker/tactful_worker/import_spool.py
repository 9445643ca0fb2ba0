"""A spool keeps a file's rows on disk, and yields them in an order independent of the file's."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator

from tactful.errors import TactfulError
from tactful.labelled.entries import FileEntry

_IN_ORDER = "SELECT text, toxic, author, id, created_at FROM rows ORDER BY hash, toxic, rowid"


class Spool:
    """A spool shuffles rows, since a file sorted by label or date teaches one kind at a time."""

    def __init__(self, rows: Iterable[FileEntry | tuple[str, bool]]) -> None:
        self._db = sqlite3.connect("")  # in a temporary file that has no name
        self._db.execute("CREATE TABLE rows (hash BLOB, toxic, text, author, id, created_at)")
        given = (
            row if isinstance(row, FileEntry) else FileEntry(row[0], "", row[1]) for row in rows
        )
        hashed = (
            (
                hashlib.sha256(e.text.encode()).digest(),
                e.toxic,
                e.text,
                e.author,
                e.id,
                e.created_at,
            )
            for e in given
        )
        try:
            self._db.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)", hashed)
            self._db.execute("CREATE INDEX shuffled ON rows (hash, toxic)")
        except sqlite3.Error as error:
            raise TactfulError(f"cannot copy the rows to the temporary folder: {error}") from None

    def entries(self) -> Iterator[tuple[FileEntry, int]]:
        """Yield each entry, and its number among those with its text, from 1."""
        last, count = None, 0
        for text, toxic, *more in self._db.execute(_IN_ORDER):
            count = count + 1 if text == last else 1
            last = text
            yield FileEntry(text, "", bool(toxic), *more), count

    def __iter__(self) -> Iterator[tuple[str, bool, int]]:
        return ((entry.text, bool(entry.toxic), count) for entry, count in self.entries())

    def sample(self, toxic: bool, count: int) -> list[str]:
        query = "SELECT text FROM rows WHERE toxic = ? ORDER BY hash LIMIT ?"
        return [text for (text,) in self._db.execute(query, (toxic, count))]

    def close(self) -> None:
        self._db.close()
