"""Put time limits on PostgreSQL that hold even when the server is frozen.

A frozen server enforces none of its own, and its kernel still acknowledges every packet. A slow
statement looks just the same, so a connection that has waited a while asks whether a new one can be
made and used. If not, every wait ends, and new work is refused at once until the server answers
again. A pooler lets clients log in by itself, so only a query shows what is behind it.
"""

import threading
import time
from collections.abc import Generator
from typing import Any, TypeVar

import psycopg

T = TypeVar("T")

SUSPECT_S = 1.0  # a wait after which the server is checked, and between checks
LONGEST_S = 30  # a wait that ends even if the server takes new connections
PROBE_S = 3  # how long a check waits for the answer to its query


class Watchdog:
    """A watchdog opens the connections to one server, and tracks whether it is frozen."""

    def __init__(self) -> None:
        self._arguments: tuple[tuple[Any, ...], dict[str, Any]] = (), {}
        self._checking = threading.Lock()
        self._checked_at = 0.0
        self._frozen = False

    def connect(self, *arguments: Any, **named: Any) -> "Watched":
        self._arguments = arguments, named
        self._refuse_if_frozen()
        try:
            connection = Watched.connect(*arguments, **named)
        except psycopg.errors.ConnectionTimeout:
            self._start_probe(frozen=True)
            raise
        connection.watchdog = self
        return connection

    def check(self) -> None:
        """Raise if the server is known to be frozen, or else find out in the background."""
        self._refuse_if_frozen()
        if time.monotonic() > self._checked_at + SUSPECT_S:
            self._start_probe(frozen=False)

    def _refuse_if_frozen(self) -> None:
        if self._frozen:
            raise psycopg.OperationalError("PostgreSQL does not answer")

    def _start_probe(self, frozen: bool) -> None:
        if self._checking.acquire(blocking=False):
            self._frozen = frozen
            threading.Thread(target=self._probe, name="watchdog", daemon=True).start()

    def _probe(self) -> None:
        try:
            while not self._answers():
                self._frozen = True
        finally:
            self._frozen = False
            self._checked_at = time.monotonic()
            self._checking.release()

    def _answers(self) -> bool:
        """Return whether the server answers a new connection in time, even if with a refusal."""
        arguments, named = self._arguments
        try:
            with Watched.connect(*arguments, **named, autocommit=True) as connection:
                connection.longest_s = PROBE_S
                connection.execute("SELECT 1")
        except psycopg.Error as error:
            return not isinstance(error, psycopg.errors.ConnectionTimeout)
        return True


class Watched(psycopg.Connection[Any]):
    watchdog: Watchdog | None = None
    patient = False  # if true, it may wait beyond `LONGEST_S`, until it is back in the pool
    pooled = False  # if true, it goes through a pooler
    longest_s: float | None = None  # in place of `LONGEST_S`

    def wait(self, gen: Generator[Any, Any, T], *arguments: Any, **named: Any) -> T:
        return super().wait(self._watching(gen), *arguments, **named)

    def _watching(self, steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """Pass on the steps of an operation, and end it if the server stays silent.

        This works because psycopg wakes a waiting operation ten times a second, with nothing ready.
        """
        heard_at = time.monotonic()
        ready = None
        while True:
            try:
                wanted = steps.send(ready)
            except StopIteration as done:
                result: T = done.value
                return result
            ready = yield wanted
            if ready:
                heard_at = time.monotonic()
            elif (waited := time.monotonic() - heard_at) > SUSPECT_S:
                self._give_up_if_hopeless(waited)

    def _give_up_if_hopeless(self, waited: float) -> None:
        limit = self.longest_s or LONGEST_S
        try:
            if waited > limit and not self.patient:
                raise psycopg.errors.ConnectionTimeout(
                    f"PostgreSQL did not answer within {limit} s"
                )
            # A pooler that has no free connection looks frozen. That must not end a migration,
            # whose locks may be the very cause.
            if self.watchdog and not (self.patient and self.pooled):
                self.watchdog.check()
        except psycopg.OperationalError:
            self.pgconn.finish()
            raise
