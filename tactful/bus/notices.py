"""Replicas and workers wake each other with notices.

A lost notice only delays learning until the next poll of the database.
"""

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
    """A bus carries notices. No method raises an error when the transport is down."""

    def send_feedback(self, last_ids: Mapping[str, int]) -> None: ...

    def receive_feedback(self, timeout: float) -> list[Notice]:
        """Wait for notices.

        Each goes to one worker, and to another if that one dies before acknowledging it.
        """

    def ack(self, notices: Sequence[Notice]) -> None: ...

    def send_version(self, community: str, version: int) -> None: ...

    def await_version(self, timeout: float) -> bool:
        """Return True once a version has been sent since the last call, or False at the timeout."""


class LocalBus:
    """A local bus carries notices within one process."""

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
        """Do nothing, since the queue ends with the trainer's process and never redelivers."""

    def send_version(self, community: str, version: int) -> None:
        self._version.set()

    def await_version(self, timeout: float) -> bool:
        is_sent = self._version.wait(timeout)
        if is_sent:
            self._version.clear()
        return is_sent
