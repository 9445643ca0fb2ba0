"""Say how long the disk will last at the recent rate, for `tactful doctor`."""

import math
from collections.abc import Iterator
from typing import Literal

from tactful.phrases import counted
from tactful.store import usage
from tactful.store.db.database import Database
from tactful.store.queries import steady_clock
from tactful.store.usage import SOON_DAYS, Usage

Found = Iterator[tuple[Literal["ok", "warning"], str]]

SETTING = "TACTFUL_KEEP_UNLABELLED_DAYS"
SUGGESTED_DAYS = 90
SAMPLE_ROOM = 10 * 10**9  # Where the free space is not known, the forecast is for this much.


def findings(database: Database, keep_days: float | None) -> Found:
    with database.read() as connection:
        has_pruned = steady_clock.reading(connection) is not None
        free = usage.free_bytes(connection)
        used = usage.measure(connection)
    yield from forecast(used, free, keep_days)
    if has_pruned and keep_days is None:
        yield "ok", f"the service has {SETTING} set: give this command the same, for its forecast"


def forecast(used: Usage, free: int | None, keep_days: float | None) -> Found:
    """Word the forecast. `free` is None where the database's disk cannot be seen from here."""
    space = f"{_size(free)} are free" if free is not None else "its free space is not known here"
    empty = f", {_size(used.reusable)} of it reusable" if used.reusable > used.size / 10 else ""
    yield "ok", f"the database takes {_size(used.size)}{empty}, and {space}"
    if not used.per_day:
        yield "ok", f"no comment has come in {usage.RECENT_DAYS} days, so there is no rate to go by"
        return
    daily = used.per_day * used.per_decision
    rate = f"about {used.per_day:,.0f} comments a day add {_size(daily)} a day"
    basis = f"over the last {_duration(used.observed_days)}"
    yield (
        "ok",
        f"{rate}, {basis}" if used.observed_days >= 1 else f"{rate}, by under a day's traffic",
    )

    def lasts(days: float | None) -> tuple[Literal["ok", "warning"], str]:
        if free is None:
            left = days_left(used, SAMPLE_ROOM, days)
            return "ok", f"{_size(SAMPLE_ROOM)} free on PostgreSQL's disk would last {_about(left)}"
        left = days_left(used, free, days)
        return "warning" if left < SOON_DAYS else "ok", f"the disk will last {_about(left)}"

    if keep_days is None:
        state, outlook = lasts(None)
        yield state, f"{outlook}, as every decision is kept"
    days = keep_days or SUGGESTED_DAYS
    state, outlook = lasts(days)
    level = _size(daily * (1 - used.kept_share) * days)
    share = f"{used.kept_share:.{0 if used.kept_share >= 0.1 else 1}%}"
    if keep_days is None:
        yield "ok", f"with {SETTING}={days:g}, {outlook.replace('will', 'would')}"
    else:
        yield state, f"with {SETTING}={days:g}, {outlook}"
    yield "ok", f"with that setting, decisions that have no label level off at {level}"
    kept = _size(daily * used.kept_share)
    yield "ok", f"the {share} of decisions that are kept for learning or review add {kept} a day"


def days_left(used: Usage, free: int, keep_days: float | None) -> float:
    """Return the days until the disk is full, if comments and labels go on at the recent rate."""
    room, daily = free + used.reusable, used.per_day * used.per_decision
    if keep_days is None:
        return room / daily
    # All decisions add up until the prunable ones have reached their level, and then only the rest.
    prunable_daily = daily * (1 - used.kept_share)
    to_level = prunable_daily * keep_days - used.prunable * used.per_decision
    if to_level > 0 and room / daily <= to_level / prunable_daily:
        return room / daily
    return (room - to_level) / (daily * used.kept_share) if used.kept_share else math.inf


def _size(count: float) -> str:
    unit, name = next(
        (each for each in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB")) if count >= each[0]), (1e3, "kB")
    )
    return f"{count / unit:.{1 if 0 < count < 10 * unit else 0}f} {name}"


def _about(days: float) -> str:
    if days > 100 * 365:
        return "over 100 years"
    return "less than a day" if days < 1 else f"about {_duration(days)}"


def _duration(days: float) -> str:
    unit, name = (365, "year") if days >= 730 else (30.4, "month") if days >= 90 else (1, "day")
    return counted(round(days / unit), name)
