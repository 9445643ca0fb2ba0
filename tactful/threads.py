"""This module runs background loops that log a failed step and carry on."""

import contextlib
import logging
import os
import sys
import threading
from collections.abc import Callable

log = logging.getLogger(__name__)

RETRY_S = 1.0
NICENESS = 5  # a quarter of a contested core, so that nothing starves


def give_way() -> None:
    """Lower this thread's scheduling priority. Only Linux has priorities for single threads."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.nice(NICENESS)


class Loop:
    """A loop calls `step` repeatedly in a thread. A failed step is logged, counted and retried."""

    def __init__(
        self,
        name: str,
        step: Callable[[], None],
        stop: threading.Event,
        on_error: Callable[[], None],
    ) -> None:
        self.name = name
        self._step, self._stop, self._on_error = step, stop, on_error
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def join(self, timeout: float = 5) -> None:
        """Wait for the step under way. Work that it has not committed is safe to abandon."""
        if self.alive:
            self._thread.join(timeout)

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self._step()
            except Exception:
                log.exception("background step failed", extra={"loop": self.name})
                self._on_error()
                self._stop.wait(RETRY_S)
