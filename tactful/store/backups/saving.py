"""Save a live database to a file."""

import sqlite3
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from tactful.errors import TactfulError
from tactful.settings import Settings
from tactful.store.backups import files
from tactful.store.backups.files import Contents
from tactful.store.db import engines, schema, transfer
from tactful.store.db.database import Database
from tactful.store.queries.checkpoints import Checkpoints


def back_up(settings: Settings, file: Path) -> Contents:
    """Write a backup while the service runs. The database is neither changed nor migrated."""
    url = engines.url_of(settings)
    live = engines.sqlite_file(url)
    if live and not live.is_file():
        raise TactfulError(f"there is no database at {live}: check TACTFUL_DATA_DIR")
    if live and file.resolve() in files.with_logs(live.resolve()):
        raise TactfulError(f"{file} is the database itself")
    if file.is_dir():
        raise TactfulError(f"{file} is a folder: give the name of a file")
    with files.draft_beside(file) as draft:
        if live:
            files.copy_database(live, draft)
        else:
            _copy_postgresql(url, draft)
        with closing(sqlite3.connect(draft)) as copy:
            files.pack_checkpoints(copy, Checkpoints(settings.data_dir))
            contents = files.check(copy)
        files.settle(draft, file)
    return contents


def _copy_postgresql(url: sa.URL, draft: Path) -> None:
    with (
        closing(Database(url, migrate=False)) as source,
        closing(Database(files.url_of(draft))) as target,
    ):
        with source.read() as connection:
            format_number = schema.found(connection)
        if format_number is None:
            raise TactfulError("the database is empty")
        if format_number != schema.CURRENT:
            advice = "back it up with the release that it runs under, or with pg_dump"
            raise TactfulError(f"the database has an older format: {advice}")
        transfer.copy(source, target)
