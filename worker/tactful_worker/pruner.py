"""The pruner deletes old decisions that have no label, where `keep_unlabelled_days` is set."""

import logging
import threading
import time
from collections.abc import Iterator

from tactful.bandit.worth import DAY_S
from tactful.store import steady_clock
from tactful.store.comments import pruning
from tactful.store.db.database import Database
from tactful.store.feedback import faded
from tactful.store.steady_clock import SteadyClock

log = logging.getLogger(__name__)

# A pass also reads the old decisions that stay, so the next waits this many times as long as it
# took, up to an hour.
REST, LONGEST_REST_S = 100, 3600


class Pruner:
    def __init__(self, database: Database, days: float | None, stop: threading.Event) -> None:
        self._database, self._days, self._stop = database, days, stop
        self._clock: SteadyClock | None = None
        self._released: dict[str, int] = {}  # This is each community's last horizon of fading.

    def work(self) -> None:
        """Make one pass, and rest. With the setting off, rest until the trainer stops."""
        if self._days is None:
            steady_clock.forget(self._database)
            self._stop.wait()
            return
        started = time.monotonic()
        self.prune(self._days)
        self._stop.wait(min(LONGEST_REST_S, REST * (time.monotonic() - started)))

    def prune(self, days: float) -> int:
        """Make one pass over all communities, and return how many decisions it deleted."""
        self._clock = self._clock or SteadyClock(self._database)
        deleted, started = 0, time.monotonic()
        for count in self._chunks(self._clock.now() - days * DAY_S):
            deleted += count
            # SQLite has one writer at a time, so half of the time is left to the others.
            if self._stop.wait(time.monotonic() - started):
                break
            started = time.monotonic()
        if deleted:
            log.info("old decisions with no label deleted", extra={"decisions": deleted})
        return deleted

    def _chunks(self, before: float) -> Iterator[int]:
        with self._database.read() as connection:
            due = pruning.due(connection, before)
        self._released = {name: self._released.get(name, 0) for name in due}
        for name, until in due.items():
            with self._database.read() as connection:
                horizon = faded.horizon(connection, name)
            if horizon != self._released[name]:
                yield from (0 for _ in faded.release(self._database, name, horizon))
                self._released[name] = horizon
            yield from pruning.prune(self._database, name, until)
