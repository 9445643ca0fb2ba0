"""A spool keeps a file's rows on disk, and yields them in an order independent of the file's."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator

from tactful.errors import TactfulError


class Spool:
    """A spool shuffles rows, since a file sorted by label or date teaches one kind at a time."""

    def __init__(self, rows: Iterable[tuple[str, bool]]) -> None:
        self._db = sqlite3.connect("")  # in a temporary file that has no name
        self._db.execute("CREATE TABLE rows (hash BLOB, toxic INTEGER, text TEXT)")
        hashed = ((hashlib.sha256(text.encode()).digest(), toxic, text) for text, toxic in rows)
        try:
            self._db.executemany("INSERT INTO rows VALUES (?, ?, ?)", hashed)
            self._db.execute("CREATE INDEX shuffled ON rows (hash, toxic)")
        except sqlite3.Error as error:
            raise TactfulError(f"cannot copy the rows to the temporary folder: {error}") from None

    def __iter__(self) -> Iterator[tuple[str, bool, int]]:
        """Yield each text, its label, and its number among the rows with that text, from 1."""
        last, count = None, 0
        for text, toxic in self._db.execute("SELECT text, toxic FROM rows ORDER BY hash, toxic"):
            count = count + 1 if text == last else 1
            last = text
            yield text, bool(toxic), count

    def close(self) -> None:
        self._db.close()
