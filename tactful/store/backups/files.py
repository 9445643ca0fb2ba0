"""Write a backup's file atomically, check it, and pack checkpoints into it."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from tactful.errors import TactfulError
from tactful.store.db import engines, tables
from tactful.store.queries import checkpoints
from tactful.store.queries.checkpoints import Checkpoints

_PART = 2**26  # bytes of a checkpoint in one row; SQLite takes no value over a gigabyte
_SUFFIXES = ("", "-wal", "-shm")  # a SQLite database is up to three files


@dataclass(frozen=True)
class Contents:
    communities: int
    decisions: int
    feedback: int

    def __str__(self) -> str:
        where = "1 community" if self.communities == 1 else f"{self.communities:,} communities"
        return f"{self.decisions:,} decisions and {self.feedback:,} feedbacks of {where}"


def url_of(file: Path) -> sa.URL:
    return sa.URL.create("sqlite", database=str(file))


def with_logs(file: Path) -> list[Path]:
    return [file.with_name(file.name + ending) for ending in _SUFFIXES]


@contextmanager
def draft_beside(file: Path) -> Iterator[Path]:
    """Yield a temporary path on the file's disk, so that a failure leaves the file whole."""
    try:
        with tempfile.TemporaryDirectory(prefix=".tactful-", dir=file.parent) as folder:
            yield Path(folder) / "draft.db"
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise TactfulError(f"nothing was written to {file.parent}: {cause}") from None


def settle(draft: Path, file: Path) -> None:
    """Flush the draft to disk, and put it in the file's place."""
    draft.chmod(0o600)  # it has every comment, and the webhooks' secrets
    with draft.open("r+b") as opened:
        os.fsync(opened.fileno())
    draft.replace(file)


def copy_database(source: Path, draft: Path) -> None:
    """Copy a SQLite database in one read, which holds up no writer."""
    try:
        with closing(sqlite3.connect(f"{source.absolute().as_uri()}?mode=rw", uri=True)) as reading:
            if not reading.execute("PRAGMA table_info(decisions)").fetchall():
                raise TactfulError(f"{source} is not a database of Tactful's")
            with closing(sqlite3.connect(draft)) as writing:
                reading.backup(writing)
                writing.execute("PRAGMA journal_mode=DELETE")
    except sqlite3.Error as error:
        raise TactfulError(f"cannot copy {source} to {draft.parents[1]}: {error}") from None


def check(copy: sqlite3.Connection) -> Contents:
    try:
        [(fault,)] = copy.execute(engines.CHECK)
    except sqlite3.DatabaseError as error:
        fault = str(error)
    if fault != "ok":
        raise TactfulError(f"the data is damaged: {' '.join(fault.split())}")
    copy.execute("PRAGMA journal_mode=DELETE")
    names = (table.name for table in (tables.communities, tables.decisions, tables.feedback))
    return Contents(*(copy.execute(f"SELECT count(*) FROM {n}").fetchone()[0] for n in names))


def pack_checkpoints(copy: sqlite3.Connection, folder: Checkpoints) -> None:
    """Add each community's newest checkpoint to the copy.

    One that was pruned meanwhile is rebuilt after a restore.
    """
    with copy:
        copy.execute("DROP TABLE IF EXISTS checkpoint_parts")  # left if a backup was served
        copy.execute("CREATE TABLE checkpoint_parts (file TEXT, start INTEGER, bytes BLOB)")
        newest = "snapshots JOIN communities ON name = community"
        newest += " WHERE snapshots.version = communities.version AND file IS NOT NULL"
        for (name,) in copy.execute(f"SELECT file FROM {newest}").fetchall():
            weights = memoryview(folder.read(name))
            parts = ((name, at, weights[at : at + _PART]) for at in range(0, len(weights), _PART))
            copy.executemany("INSERT INTO checkpoint_parts VALUES (?, ?, ?)", parts)


def unpack_checkpoints(copy: sqlite3.Connection, folder: Checkpoints) -> None:
    with copy:
        if not copy.execute("PRAGMA table_info(checkpoint_parts)").fetchall():
            return  # this is a plain database, whose checkpoints are still in their folder
        for (name,) in copy.execute("SELECT DISTINCT file FROM checkpoint_parts").fetchall():
            query = "SELECT bytes FROM checkpoint_parts WHERE file = ? ORDER BY start"
            written = folder.write(b"".join(part for (part,) in copy.execute(query, [name])))
            copy.execute("UPDATE snapshots SET file = ? WHERE file = ?", [written, name])
        copy.execute("DROP TABLE checkpoint_parts")
        copy.execute("DELETE FROM secrets WHERE name = ?", [checkpoints.MARK])
