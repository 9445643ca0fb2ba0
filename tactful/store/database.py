"""Connections, transactions and migrations, the same over SQLite and PostgreSQL."""

import functools
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite

from tactful.errors import TactfulError, Unavailable, first_line
from tactful.settings import Settings
from tactful.store import tables

_MIGRATION_LOCK = 0x74616374  # "tact"
_BUSY_S = 10

AnyRow = sa.Row[*tuple[Any, ...]]


class Database:
    """Opens the database and brings its tables up to date."""

    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self._sqlite = url.drivername == "sqlite"
        self.engine = _sqlite_engine(url) if self._sqlite else _postgresql_engine(url)
        # SQLite has one writer. A lock hands over at once, where its own busy handler sleeps.
        self._writer: AbstractContextManager[Any] = (
            threading.Lock() if self._sqlite else nullcontext()
        )
        self._migrate()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except sa.exc.TimeoutError:
            raise Unavailable("the database is not available: no connection is free") from None
        except sa.exc.DBAPIError as error:
            # Only the first line: PostgreSQL's DETAIL quotes the row.
            cause = first_line(error.orig)
            raise Unavailable(f"the database is not available: {cause}") from None

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction, committed when the block ends."""
        with self._writer, self.read() as connection:
            if self._sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def ping(self) -> None:
        with self.read() as connection:
            connection.execute(sa.select(tables.communities.c.name).limit(1)).all()

    def secret(self, name: str, proposal: str | None = None) -> str:
        """The same for every replica: the first proposal, or else a random value."""
        table = tables.secrets
        with self.write() as connection:
            row = {"name": name, "value": proposal or secrets.token_hex(32)}
            connection.execute(insert_new(connection, table), row)
            value: str = connection.execute(
                sa.select(table.c.value).where(table.c.name == name)
            ).scalar_one()
        return value

    def scrub(self) -> None:
        """Leave no copy of deleted rows in SQLite's log, unless a reader still needs it."""
        if self._sqlite:
            with self._writer, self.read() as connection:
                connection.exec_driver_sql("PRAGMA busy_timeout=200")  # decisions wait meanwhile
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
                connection.exec_driver_sql(f"PRAGMA busy_timeout={_BUSY_S * 1000}")

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self) -> None:
        turn = FileLock(f"{self.engine.url.database}.lock") if self._sqlite else nullcontext()
        with turn, self.write() as connection:
            if not self._sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            if not _is_current(connection):
                _upgrade(connection)


def _is_current(connection: sa.Connection) -> bool:
    """Asking Alembic would cost a fifth of a second at each start."""
    newest = max((Path(__file__).parent / "migrations/versions").glob("*.py")).name[:4]
    return sa.inspect(connection).has_table("alembic_version") and newest == connection.scalar(
        sa.text("SELECT version_num FROM alembic_version")
    )


def _upgrade(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "tactful.store:migrations")
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise TactfulError(
            f"the database is from a newer Tactful, or another program's: {error}"
        ) from None


def insert_new(connection: sa.Connection, table: sa.Table) -> sa.Insert:
    """An INSERT that passes over rows that are there already."""
    return _insert_new(connection.dialect.name, table)


@functools.cache
def _insert_new(dialect: str, table: sa.Table) -> sa.Insert:
    if dialect == "sqlite":
        return sqlite.insert(table).on_conflict_do_nothing()
    return postgresql.insert(table).on_conflict_do_nothing()


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir / "tactful.db"))
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except (sa.exc.ArgumentError, ValueError):
        raise TactfulError(
            "TACTFUL_DATABASE_URL is not a URL like postgresql://user:password@host/database"
        ) from None
    kind = url.get_backend_name()
    if kind in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if kind != "sqlite":
        raise TactfulError(f"TACTFUL_DATABASE_URL takes PostgreSQL or SQLite, not {kind}")
    if url.database in (None, "", ":memory:"):
        raise TactfulError("TACTFUL_DATABASE_URL must name a file: memory would lose decisions")
    return url.set(drivername="sqlite")


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    folder = Path(str(url.database)).parent
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise TactfulError(f"cannot make the data folder {folder}: {error.strerror}") from None
    engine = sa.create_engine(
        url, hide_parameters=True, connect_args={"timeout": _BUSY_S, "isolation_level": None}
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in (
            "journal_mode=WAL",
            "synchronous=FULL",
            "foreign_keys=ON",
            "secure_delete=ON",
        ):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    defaults = {"connect_timeout": "3", "tcp_user_timeout": "10000", "client_encoding": "utf8"}
    return sa.create_engine(
        url.set(query={**defaults, **url.query}),
        hide_parameters=True,
        pool_pre_ping=True,
        pool_timeout=10,
    )
