"""The pruner deletes old decisions that have no label, where `keep_unlabelled_days` is set."""

import logging
import threading
import time
from collections.abc import Iterator

from tactful.bandit.worth import DAY_S
from tactful.settings import Settings
from tactful.store.db.database import Database
from tactful.store.queries import steady_clock
from tactful.store.queries.steady_clock import SteadyClock
from tactful.store.transactions import faded, pruning

log = logging.getLogger(__name__)

# A pass also reads the old decisions that stay, so the next waits this many times as long as it
# took, but at most an hour, or a tenth of the time for which decisions are kept.
REST, SHORTEST_REST_S, LONGEST_REST_S = 100, 2, 3600


class Pruner:
    def __init__(self, database: Database, settings: Settings, stop: threading.Event) -> None:
        self._database, self._settings, self._stop = database, settings, stop
        self._rests_until = 0.0
        self._clock: SteadyClock | None = None
        self._released: dict[str, int] = {}  # Stand-ins are released up to these versions.

    def work(self) -> float | None:
        """Make a pass, unless it rests after the last. Return the seconds until the next."""
        days = self._settings.keep_unlabelled_days
        if days is None:
            steady_clock.forget(self._database)
            return None
        started = time.monotonic()
        if started >= self._rests_until:
            self.prune(days)
            rest_s = min(REST * (time.monotonic() - started), LONGEST_REST_S, days * DAY_S / 10)
            self._rests_until = time.monotonic() + max(rest_s, SHORTEST_REST_S)
        return self._rests_until - time.monotonic()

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
            version = faded.forget(self._database, name, self._settings.half_life)
            if version != self._released[name]:
                yield from (0 for _ in faded.release(self._database, name, version))
                self._released[name] = version
            yield from pruning.prune(self._database, name, until)
