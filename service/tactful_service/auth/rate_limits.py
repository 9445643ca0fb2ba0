"""Enforce each key's rate limit. Each replica counts for itself."""

import math
import threading
import time

from tactful.errors import Overloaded
from tactful.store.queries.keys import Key


class Limits:
    """Each key has a token bucket that holds one minute's allowance.

    A batch may overdraw the bucket. The next call is then refused until it has refilled.
    """

    def __init__(self) -> None:
        self._buckets: dict[str, tuple[float, float]] = {}
        self._lock = threading.Lock()

    def spend(self, key: Key) -> None:
        """Take one token for a request, or raise `Overloaded` if there is none."""
        if key.per_minute is None:
            return
        with self._lock:
            if (left := self._left(key.id, key.per_minute)) < 1:
                wait = math.ceil((1 - left) * 60 / key.per_minute)
                raise Overloaded(f"this key is over its limit of {key.per_minute} a minute", wait)
            self._buckets[key.id] = left - 1, time.monotonic()

    def charge(self, key: Key, count: int) -> None:
        """Take tokens for the further items of a batch, even if that overdraws the bucket."""
        if key.per_minute is not None and count > 0:
            with self._lock:
                self._buckets[key.id] = self._left(key.id, key.per_minute) - count, time.monotonic()

    def _left(self, id: str, per_minute: int) -> float:
        left, counted_at = self._buckets.get(id, (per_minute, time.monotonic()))
        return min(per_minute, left + (time.monotonic() - counted_at) * per_minute / 60)
