"""Measure how large the database is, and how fast decisions are filling it."""

import contextlib
import shutil
import time
from dataclasses import dataclass
from typing import Any

import psutil
import sqlalchemy as sa

from tactful.bandit.worth import DAY_S
from tactful.phrases import counted
from tactful.process.loopback import is_loopback
from tactful.settings import REPLAY_PREFIX
from tactful.store.db import engines, tables
from tactful.store.db.tables import communities, decisions, tallies
from tactful.store.queries import steady_clock
from tactful.store.transactions import pruning

RECENT_DAYS = 7
LOW_BYTES, SOON_DAYS = 2**29, 30  # A disk with less room, or that fills sooner, gets a warning.
SHORTEST_S = 3600  # A burst is spread over at least this long.
# With fewer decisions than this, empty tables would make each seem large, so a usual size is taken.
ENOUGH, USUAL_BYTES = 1000, 2000
# The size of these does not grow with the number of decisions.
_BLOBS = tables.snapshots.c.weights, tables.tunings.c.weights, tables.upload_parts.c.data


@dataclass(frozen=True)
class Usage:
    size: int  # This is in bytes, as are the next two.
    reusable: int  # This part of a SQLite file is empty, and is filled before the file grows.
    per_decision: float  # It includes indexes and feedback.
    per_day: float  # This many decisions have come on a recent day.
    observed_days: float
    kept_share: float  # Pruning would keep this share of the recent decisions.
    prunable: int  # It would delete this many of the stored decisions, once they are old enough.


def measure(connection: sa.Connection) -> Usage:
    """Measure the store. This reads every decision, so it takes a while on a large one."""
    engines.disable_timeouts(connection)
    came, observed_s = _recent_traffic(connection)
    is_recent = decisions.c.created_at >= _first_day() * DAY_S
    is_recent &= decisions.c.meant.is_not(None) & ~decisions.c.community.startswith(REPLAY_PREFIX)
    each = sa.select(pruning.NEEDED.label("needed"), is_recent.label("recent")).subquery().c
    count = sa.func.count()
    counts = sa.select(count, count.filter(~each.needed), count.filter(each.needed & each.recent))
    stored, prunable, kept = connection.execute(counts).one()

    size, reusable, of_decisions = _sizes(connection)
    per_decision = of_decisions / stored if stored >= ENOUGH else USUAL_BYTES
    days, kept_share = observed_s / DAY_S, min(1, kept / max(1, came))
    return Usage(size, reusable, per_decision, came / days, days, kept_share, prunable)


def shortage(connection: sa.Connection) -> str | None:
    """Say that the disk is nearly full, or soon will be. Unlike `measure`, this is quick."""
    free = free_bytes(connection)
    if free is None:
        return None
    if free < LOW_BYTES:
        return f"The database's disk has only {free / 1e6:,.0f} MB free."
    came, observed_s = _recent_traffic(connection)
    daily = USUAL_BYTES * came * DAY_S / max(DAY_S, observed_s)
    is_pruned = steady_clock.reading(connection) is not None
    if free < SOON_DAYS * daily and not is_pruned:
        return f"The database's disk will be full in about {counted(int(free / daily), 'day')}."
    return None


def free_bytes(connection: sa.Connection) -> int | None:
    """Return the free space under the database, where that is surely a folder of this machine."""
    file = engines.sqlite_file(connection.engine.url)
    if file:
        return shutil.disk_usage(file).free
    driver: Any = connection.connection.driver_connection
    if not (driver.info.host.startswith("/") or is_loopback(driver.info.host)):
        return None
    # Only a privileged role sees the folder. A local port may also lead to a tunnel or a container.
    asked = "SELECT setting, pg_backend_pid() FROM pg_settings WHERE name = 'data_directory'"
    for folder, process in connection.exec_driver_sql(asked).all():
        with contextlib.suppress(OSError, psutil.Error):
            if psutil.Process(process).name().startswith("post"):
                return shutil.disk_usage(folder).free
    return None


def _recent_traffic(connection: sa.Connection) -> tuple[int, float]:
    """Return the number of recent decisions, and the seconds in which they came."""
    first_day = _first_day()
    came, began = _traffic(connection, first_day)
    return came, max(SHORTEST_S, time.time() - max(first_day * DAY_S, began))


def _first_day() -> int:
    return int(time.time() // DAY_S) - RECENT_DAYS


def _traffic(connection: sa.Connection, first_day: int) -> tuple[int, float]:
    """Count the decisions from a day on, replays aside, and say when they can first have come."""
    query = sa.select(
        sa.func.sum(tallies.c.decided),
        sa.func.min(tallies.c.day),
        sa.func.min(communities.c.created_at),
    ).where(
        tallies.c.community == communities.c.name,
        tallies.c.day >= first_day,
        ~communities.c.name.startswith(REPLAY_PREFIX),
    )
    came, day, created_at = connection.execute(query).one()
    if not came:
        return 0, 0
    # The quiet days before a site's very first comment say nothing about its rate.
    has_history = connection.scalar(sa.select(sa.exists().where(tallies.c.day < first_day)))
    return int(came), created_at if has_history else max(created_at, day * DAY_S)


def _sizes(connection: sa.Connection) -> tuple[int, int, int]:
    """Return the bytes of the database, of its reusable part, and of what grows with decisions."""
    if connection.dialect.name == "postgresql":
        growing = set(tables.metadata.tables) - {column.table.name for column in _BLOBS}
        sizes = [sa.func.pg_total_relation_size(name) for name in sorted(growing)]
        whole = sa.func.pg_database_size(sa.func.current_database())
        size, *of_tables = connection.execute(sa.select(whole, *sizes)).one()
        return size, 0, sum(of_tables)
    page, pages, empty = (
        connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
        for name in ("page_size", "page_count", "freelist_count")
    )
    blobs = (connection.scalar(sa.select(sa.func.sum(sa.func.length(each)))) for each in _BLOBS)
    return page * pages, page * empty, page * (pages - empty) - sum(filter(None, blobs))
