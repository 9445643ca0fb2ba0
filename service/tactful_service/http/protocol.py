"""Add limits on size and time to uvicorn's fast HTTP parser, which has none."""

import asyncio
from typing import Any, cast
from weakref import WeakKeyDictionary

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol
from uvicorn.server import ServerState

from tactful_service.deciding import hanging_up
from tactful_service.http import problems

MAX_HEADER_BYTES = 64 * 1024
SILENT_S = 10  # A caller may be silent for this long within a request, or before its first.
WHOLE_S = 30  # A caller has this long to send a request, or to read an answer.
MAX_UNFINISHED_BYTES = 32 * 2**20  # This limits the sum of all bodies that are still arriving.


class _Unfinished:
    """What counts the bytes of the bodies that a server holds only part of, oldest first."""

    def __init__(self) -> None:
        self.sizes: dict[BoundedHttp, int] = {}
        self.total = 0

    def add(self, connection: "BoundedHttp", size: int) -> None:
        self.sizes[connection] = self.sizes.get(connection, 0) + size
        self.total += size

    def remove(self, connection: "BoundedHttp") -> None:
        self.total -= self.sizes.pop(connection, 0)


_UNFINISHED: WeakKeyDictionary[ServerState, _Unfinished] = WeakKeyDictionary()


class BoundedHttp(HttpToolsProtocol):
    # This many more bytes may arrive before the next part of a body, or the end of a request.
    _room = MAX_HEADER_BYTES
    # This is when the arriving request began, by the event loop's clock.
    _began_at: float | None = None
    _heard_at = 0.0
    _in_body = False
    _read_timer: asyncio.TimerHandle | None = None
    _write_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._unfinished = _UNFINISHED.setdefault(self.server_state, _Unfinished())
        self._began_at = self._heard_at = self.loop.time()
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._unfinished.remove(self)
        for timer in filter(None, (self._read_timer, self._write_timer)):
            timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._heard_at = self.loop.time()
        # Blank lines start the clock too, although they begin no request.
        self._began_at = self._began_at or self._heard_at
        while data and not self.transport.is_closing():
            part, data = data[: self._room], data[self._room :]
            self._room -= len(part)
            super().data_received(part)
            if not self._room:
                self._refuse(431, "the address and the headers are over the limit of 64 KiB")
        while self._unfinished.total > MAX_UNFINISHED_BYTES:
            oldest = next(iter(self._unfinished.sizes))
            oldest._refuse(503, "too many large requests are arriving at once; send it again")
        if self._began_at is not None and self._read_timer is None:
            self._watch()

    def on_message_begin(self) -> None:
        self._began_at = self._began_at or self._heard_at
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._in_body = True
        cast(dict[str, Any], self.scope)[hanging_up.SCOPE_KEY] = self.transport.is_closing
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._room = MAX_HEADER_BYTES
        if not self.cycle.response_complete:  # Once the answer is sent, the body is discarded.
            self._unfinished.add(self, len(body))
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._room = MAX_HEADER_BYTES
        self._began_at = None
        self._in_body = False
        self._unfinished.remove(self)
        super().on_message_complete()
        if not self.pipeline:  # A large body has paused the reading, which would hide a hang-up.
            self.flow.resume_reading()

    def pause_writing(self) -> None:
        self._write_timer = self.loop.call_later(WHOLE_S, self.transport.abort)
        super().pause_writing()

    def resume_writing(self) -> None:
        if self._write_timer:
            self._write_timer.cancel()
        super().resume_writing()

    def _watch(self) -> None:
        """End a request that has taken too long to arrive, or check again at its deadline."""
        self._read_timer = None
        if self._began_at is None:
            return
        now = self.loop.time()
        if self.pipeline or (self.cycle and not self.cycle.response_complete and not self._in_body):
            self._began_at = self._heard_at = now  # It is waiting behind an earlier request.
        if (end := min(self._heard_at + SILENT_S, self._began_at + WHOLE_S)) > now:
            self._read_timer = self.loop.call_later(end - now, self._watch)
        elif self.scope is None:
            # On a spare connection, a browser would take a 408 as the answer to its next request.
            self.transport.close()
        else:
            self._refuse(408, f"a request must arrive within {WHOLE_S} s, with no long silence")

    def _refuse(self, status: int, cause: str) -> None:
        self._unfinished.remove(self)
        if self.transport.is_closing():
            return
        if not (self._in_body and self.cycle.response_started):
            answer = problems.problem(status, cause, {"Connection": "close"})
            headers = b"".join(b"%s: %s\r\n" % pair for pair in answer.raw_headers)
            self.transport.write(STATUS_LINE[status] + headers + b"\r\n" + answer.body)
        self.transport.close()
