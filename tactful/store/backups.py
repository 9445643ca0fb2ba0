"""A backup is one SQLite file: the whole database, and the checkpoints that it names."""

import os
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from tactful.errors import TactfulError, Unavailable
from tactful.settings import Settings
from tactful.store import checkpoints, engines, schema, tables, transfer
from tactful.store.checkpoints import Checkpoints
from tactful.store.database import Database

_PART = 2**26  # bytes of a checkpoint in a row; SQLite takes no value over a gigabyte
_BESIDE = ("", "-wal", "-shm")  # a SQLite database is up to three files
_IN_USE = "the database is in use: stop `tactful serve` and the workers first"


@dataclass(frozen=True)
class Contents:
    communities: int
    decisions: int
    feedback: int

    def __str__(self) -> str:
        where = "1 community" if self.communities == 1 else f"{self.communities:,} communities"
        return f"{self.decisions:,} decisions and {self.feedback:,} feedbacks of {where}"


def back_up(settings: Settings, file: Path) -> Contents:
    """While the service runs. The database is not changed, and not migrated."""
    url = engines.url_of(settings)
    live = engines.sqlite_file(url)
    if live and not live.is_file():
        raise TactfulError(f"there is no database at {live}: check TACTFUL_DATA_DIR")
    if live and file.resolve() in _with_logs(live.resolve()):
        raise TactfulError(f"{file} is the database itself")
    if file.is_dir():
        raise TactfulError(f"{file} is a folder: give the name of a file")
    with _draft_beside(file) as draft:
        if live:
            _copy_file(live, draft)
        else:
            _copy_postgresql(url, draft)
        with closing(sqlite3.connect(draft)) as copy:
            _pack_checkpoints(copy, Checkpoints(settings.data_dir))
            contents = _check(copy)
        _settle(draft, file)
    return contents


def restore(settings: Settings, file: Path, replace: bool) -> tuple[Contents, Path | None]:
    """Into a database that nothing has open. Returns where one that it replaced was put."""
    url = engines.url_of(settings)
    live = engines.sqlite_file(url)
    if not file.is_file():
        raise TactfulError(f"there is no file {file}")
    home = live or settings.data_dir / "tactful.db"
    home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not live:
        _check_postgresql(url)
    elif _is_worth_keeping(live) and not replace:
        raise TactfulError(f"{live} is not empty: with --replace, it is moved aside")
    with _draft_beside(home) as draft:
        _copy_file(file, draft)
        with closing(sqlite3.connect(draft)) as copy:
            contents = _check(copy)
            _unpack_checkpoints(copy, Checkpoints(settings.data_dir))
        with closing(Database(_url(draft))) as source:
            if not live:
                with closing(Database(url)) as target:
                    transfer.copy(source, target)
                return contents, None
        kept = _move_aside(live)
        _settle(draft, live)
    return contents, kept


def _url(file: Path) -> sa.URL:
    return sa.URL.create("sqlite", database=str(file))


def _with_logs(file: Path) -> list[Path]:
    return [file.with_name(file.name + ending) for ending in _BESIDE]


@contextmanager
def _draft_beside(file: Path) -> Iterator[Path]:
    """On the same disk, so that a failure leaves any earlier file whole."""
    try:
        with tempfile.TemporaryDirectory(prefix=".tactful-", dir=file.parent) as folder:
            yield Path(folder) / "draft.db"
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise TactfulError(f"nothing was written to {file.parent}: {cause}") from None


def _settle(draft: Path, file: Path) -> None:
    draft.chmod(0o600)  # it has every comment, and the webhooks' secrets
    with draft.open("r+b") as whole:
        os.fsync(whole.fileno())
    draft.replace(file)


def _copy_file(source: Path, draft: Path) -> None:
    """In one read, which holds up no writer."""
    try:
        with closing(sqlite3.connect(f"{source.absolute().as_uri()}?mode=rw", uri=True)) as reading:
            if not reading.execute("PRAGMA table_info(decisions)").fetchall():
                raise TactfulError(f"{source} is not a database of Tactful's")
            with closing(sqlite3.connect(draft)) as writing:
                reading.backup(writing)
                writing.execute("PRAGMA journal_mode=DELETE")
    except sqlite3.Error as error:
        raise TactfulError(f"cannot copy {source} to {draft.parents[1]}: {error}") from None


def _copy_postgresql(url: sa.URL, draft: Path) -> None:
    with closing(Database(url, migrate=False)) as source, closing(Database(_url(draft))) as target:
        with source.read() as connection:
            found = schema.found(connection)
        if found != schema.CURRENT:
            advice = "back it up with the release that it runs under, or with pg_dump"
            raise TactfulError(
                f"the database has an older format: {advice}" if found else "the database is empty"
            )
        transfer.copy(source, target)


def _check(copy: sqlite3.Connection) -> Contents:
    try:
        [(fault,)] = copy.execute(engines.CHECK)
    except sqlite3.DatabaseError as error:
        fault = str(error)
    if fault != "ok":
        raise TactfulError(f"the data is damaged: {' '.join(fault.split())}")
    copy.execute("PRAGMA journal_mode=DELETE")
    names = (table.name for table in (tables.communities, tables.decisions, tables.feedback))
    return Contents(*(copy.execute(f"SELECT count(*) FROM {n}").fetchone()[0] for n in names))


def _pack_checkpoints(copy: sqlite3.Connection, folder: Checkpoints) -> None:
    """Each community's newest. One that was pruned meanwhile is rebuilt after a restore."""
    with copy:
        copy.execute("DROP TABLE IF EXISTS checkpoint_parts")  # of a backup that was served
        copy.execute("CREATE TABLE checkpoint_parts (file TEXT, start INTEGER, bytes BLOB)")
        newest = "snapshots JOIN communities ON name = community"
        newest += " WHERE snapshots.version = communities.version AND file IS NOT NULL"
        for (name,) in copy.execute(f"SELECT file FROM {newest}").fetchall():
            weights = memoryview(folder.read(name))
            parts = ((name, at, weights[at : at + _PART]) for at in range(0, len(weights), _PART))
            copy.executemany("INSERT INTO checkpoint_parts VALUES (?, ?, ?)", parts)


def _unpack_checkpoints(copy: sqlite3.Connection, folder: Checkpoints) -> None:
    with copy:
        if not copy.execute("PRAGMA table_info(checkpoint_parts)").fetchall():
            return  # a database, and no backup: its checkpoints are where they were
        for (name,) in copy.execute("SELECT DISTINCT file FROM checkpoint_parts").fetchall():
            query = "SELECT bytes FROM checkpoint_parts WHERE file = ? ORDER BY start"
            written = folder.write(b"".join(part for (part,) in copy.execute(query, [name])))
            copy.execute("UPDATE snapshots SET file = ? WHERE file = ?", [written, name])
        copy.execute("DROP TABLE checkpoint_parts")
        copy.execute("DELETE FROM secrets WHERE name = ?", [checkpoints.MARK])


def _check_postgresql(url: sa.URL) -> None:
    others = (
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
        f"AND application_name = '{engines.APPLICATION}' AND pid != pg_backend_pid()"
    )
    with closing(Database(url, migrate=False)) as database, database.read() as connection:
        if connection.scalar(sa.text(others)):
            raise TactfulError(_IN_USE)


def _is_worth_keeping(live: Path) -> bool:
    """It also raises if the file is in use: SQLite then gives no exclusive lock."""
    if not live.exists():
        return False
    try:
        with closing(sqlite3.connect(live, timeout=0)) as probe:
            probe.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
        with closing(Database(_url(live), migrate=False)) as old, old.read() as connection:
            return transfer.is_used(connection)
    except (sqlite3.Error, Unavailable) as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
            raise TactfulError(_IN_USE) from None
        return True  # damaged, and perhaps not beyond repair


def _move_aside(live: Path) -> Path | None:
    """A log that stayed would be played into the new file."""
    aside = None
    if _is_worth_keeping(live):
        prefix = time.strftime("replaced-%Y%m%d-%H%M%S-")
        aside = Path(tempfile.mkdtemp(prefix=prefix, dir=live.parent))
    for file in filter(Path.exists, _with_logs(live)):
        if aside:
            file.rename(aside / file.name)
        else:
            file.unlink()
    return aside
