"""Wake-ups between replicas and trainers. A lost one delays learning until the next poll of SQL."""

import contextlib
import queue
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Notice:
    """A community has new feedback, up to this row of the ledger."""

    community: str
    last_id: int
    ticket: str = ""


class Bus(Protocol):
    """No method raises because the transport is down."""

    def send_feedback(self, last_ids: Mapping[str, int]) -> None: ...

    def receive_feedback(self, timeout: float) -> list[Notice]:
        """Each notice goes to one trainer, and to another if that one dies before it acks."""

    def ack(self, notices: Sequence[Notice]) -> None: ...

    def send_version(self, community: str, version: int) -> None: ...

    def await_version(self, timeout: float) -> None:
        """Return when a version was sent since the last call, or at the timeout."""


class LocalBus:
    """Within one process."""

    def __init__(self) -> None:
        self._notices: queue.SimpleQueue[Notice] = queue.SimpleQueue()
        self._version = threading.Event()

    def send_feedback(self, last_ids: Mapping[str, int]) -> None:
        for community, last_id in last_ids.items():
            self._notices.put(Notice(community, last_id))

    def receive_feedback(self, timeout: float) -> list[Notice]:
        notices = []
        with contextlib.suppress(queue.Empty):
            notices.append(self._notices.get(timeout=timeout))
            while True:
                notices.append(self._notices.get_nowait())
        return notices

    def ack(self, notices: Sequence[Notice]) -> None:
        """Nothing is redelivered: the queue ends with the trainer's process."""

    def send_version(self, community: str, version: int) -> None:
        self._version.set()

    def await_version(self, timeout: float) -> None:
        self._version.wait(timeout)
        self._version.clear()
