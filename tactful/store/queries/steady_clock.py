"""Pruning goes by this clock, so that a system clock which jumps ahead cannot empty the store."""

import logging
import time

import sqlalchemy as sa

from tactful.store.db.database import Database, insert_new
from tactful.store.db.tables import secrets as shared

log = logging.getLogger(__name__)

CATCH_UP = 24  # After a jump or a stop, it gains about a day on the system's clock each hour.
SAVE_S = 60
LAG_S = 3600  # Being further behind than this is worth a warning.
_NAME = "steady clock"
_ROW = shared.c.name == _NAME


class SteadyClock:
    """It follows the system's clock, but runs at most `CATCH_UP` times as fast as time passes.

    Its reading is stored, so a process that starts under a wrong clock does not believe it either.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        with database.read() as connection:
            self._saved = reading(connection)
        self._highest, self._read_at = self._saved or time.time(), time.monotonic()
        self._is_behind = False

    def now(self) -> float:
        system, moment = time.time(), time.monotonic()
        furthest = self._highest + CATCH_UP * (moment - self._read_at)
        self._highest, self._read_at = max(self._highest, min(system, furthest)), moment
        if self._saved is None or self._highest > self._saved + SAVE_S:
            self._save()
        was_behind, self._is_behind = self._is_behind, system > self._highest + LAG_S
        if self._is_behind and not was_behind:
            behind = {"hours": round((system - self._highest) / 3600)}
            log.warning("the clock is ahead, so old decisions are deleted later", extra=behind)
        return min(system, self._highest)

    def _save(self) -> None:
        row = {"name": _NAME, "value": repr(self._highest)}
        with self._database.write() as connection:
            connection.execute(insert_new(connection, shared), row)
            connection.execute(shared.update().where(_ROW).values(row))
        self._saved = self._highest


def reading(connection: sa.Connection) -> float | None:
    """Return the time that was stored last, or None if no such clock is running."""
    stored = connection.scalar(sa.select(shared.c.value).where(_ROW))
    return None if stored is None else float(stored)


def forget(database: Database) -> None:
    """Delete the stored time, so that the next such clock starts from the system's."""
    with database.read() as connection:
        if reading(connection) is None:
            return
    with database.write() as connection:
        connection.execute(shared.delete().where(_ROW))
