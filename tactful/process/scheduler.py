"""Run all of a process's background work.

One thread asks the database, a few times a second, whether anything in it has changed. Jobs run at
their own pace only for a short while after a change, or when they have asked to. So an idle service
makes that one query, and little else.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

log = logging.getLogger(__name__)

LOOK_S = 0.33  # between two looks for a change
SETTLE_S = 3.0  # Jobs keep their pace for this long after a change.
IDLE_S = 30.0  # Otherwise they run this often, for what time alone makes due.
RETRY_S = 1.0
STOP_S = 5.0  # Work that has not committed by then is safe to abandon.

# A job may return the seconds after which it must run again, change or no change.
Work = Callable[[], float | None]


@dataclass
class _Job:
    name: str
    work: Work
    every_s: float
    error_kind: str
    started_at: float = -math.inf
    ended_at: float = -math.inf
    wanted_at: float = math.inf

    def due_at(self, changed_at: float) -> float:
        is_settled = self.started_at > changed_at + SETTLE_S
        pause = max(self.every_s, IDLE_S) if is_settled else self.every_s
        return min(self.wanted_at, self.ended_at + pause)


class Scheduler:
    """Jobs that each run in a thread of their own when they are due, never twice at once.

    Args:
        change_marker: Returns a value that differs once the database has changed.
        count_error: Is told the kind of each failure. A failed job is logged, and tried again.
    """

    def __init__(
        self, change_marker: Callable[[], object], count_error: Callable[[str], None]
    ) -> None:
        self.stopping = threading.Event()
        self._change_marker, self._count_error = change_marker, count_error
        self._marker: object = None
        self._changed_at = -math.inf
        self._jobs: dict[str, _Job] = {}
        self._running: dict[str, threading.Thread] = {}
        self._lock = threading.Lock()
        self._look_again = threading.Event()
        self._loops = [threading.Thread(target=self._dispatch, name="scheduler", daemon=True)]

    def every(self, seconds: float, name: str, work: Work, error_kind: str | None = None) -> None:
        """Add a job, with the pause between its runs while the database changes."""
        self._jobs[name] = _Job(name, work, seconds, error_kind or name)

    def listen(self, name: str, wait: Callable[[], bool]) -> None:
        """Run a job at once whenever `wait`, which blocks for a while, returns True."""

        def loop() -> None:
            while not self.stopping.is_set():
                if wait():
                    self._jobs[name].wanted_at = -math.inf
                    self._look_again.set()

        self._loops.append(threading.Thread(target=loop, name=f"{name} listener", daemon=True))

    def spawn(self, name: str, work: Callable[[], object], error_kind: str) -> None:
        """Run some work once, unless work of that name is under way."""

        def run() -> None:
            try:
                work()
            except Exception:
                log.exception("background step failed", extra={"loop": name})
                self._count_error(error_kind)
            finally:
                with self._lock:
                    del self._running[name]
                self._look_again.set()

        with self._lock:
            if name not in self._running and not self.stopping.is_set():
                self._running[name] = threading.Thread(target=run, name=name, daemon=True)
                self._running[name].start()

    def running(self, prefix: str = "") -> list[str]:
        """Return the names of the work that is under way."""
        with self._lock:
            return [name for name in self._running if name.startswith(prefix)]

    def dead_threads(self) -> list[str]:
        return [loop.name for loop in self._loops if not loop.is_alive()]

    def start(self) -> None:
        for loop in self._loops:
            loop.start()

    def stop(self) -> None:
        """Start nothing more, and wait a little for the work under way."""
        self.stopping.set()
        self._look_again.set()
        with self._lock:
            threads = [self._loops[0], *self._running.values()]
        end = time.monotonic() + STOP_S
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(max(0, end - time.monotonic()))

    def _dispatch(self) -> None:
        look_at = 0.0
        while not self.stopping.is_set():
            self._look_again.clear()
            if time.monotonic() >= look_at:
                self._look_for_a_change()
                look_at = time.monotonic() + LOOK_S
            wake_at = look_at
            running = self.running()
            for job in self._jobs.values():
                if job.name in running:
                    continue
                due_at = job.due_at(self._changed_at)
                if due_at <= time.monotonic():
                    self.spawn(job.name, partial(self._run, job), job.error_kind)
                else:
                    wake_at = min(wake_at, due_at)
            self._look_again.wait(wake_at - time.monotonic())

    def _look_for_a_change(self) -> None:
        try:
            marker = self._change_marker()
        except Exception:  # The jobs will meet the same fault, and report it.
            marker = object()
        if marker != self._marker:
            self._marker, self._changed_at = marker, time.monotonic()

    def _run(self, job: _Job) -> None:
        job.started_at, job.wanted_at = time.monotonic(), math.inf
        try:
            again_in = job.work()
        except Exception:
            job.ended_at = job.wanted_at = time.monotonic() + RETRY_S
            raise
        job.ended_at = time.monotonic()
        if again_in is not None:
            job.wanted_at = min(job.wanted_at, job.ended_at + again_in)
