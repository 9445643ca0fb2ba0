"""uvicorn's fast HTTP parser, with the limits on size and time that it lacks."""

import asyncio
from typing import Any
from weakref import WeakKeyDictionary

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol
from uvicorn.server import ServerState

from tactful_service.http import problems

MAX_HEAD_BYTES = 64 * 1024
SILENT_S = 10  # in the middle of a request, or before a connection's first
WHOLE_S = 30  # to send a request, or to take an answer
MAX_UNFINISHED_BYTES = 32 * 2**20  # of all the bodies that are still arriving


class _Unfinished:
    """The bodies that a server holds part of, oldest first."""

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
    _room = MAX_HEAD_BYTES  # until the next part of a body, or the end of a request
    _began: float | None = None  # the request that is arriving, by the loop's clock
    _heard = 0.0
    _in_body = False
    _reading: asyncio.TimerHandle | None = None
    _writing: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._unfinished = _UNFINISHED.setdefault(self.server_state, _Unfinished())
        self._began = self._heard = self.loop.time()
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._unfinished.remove(self)
        for timer in filter(None, (self._reading, self._writing)):
            timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._heard = self.loop.time()
        self._began = self._began or self._heard  # blank lines too, which begin no request
        while data and not self.transport.is_closing():
            part, data = data[: self._room], data[self._room :]
            self._room -= len(part)
            super().data_received(part)
            if not self._room:
                self._refuse(431, "the address and the headers are over the limit of 64 KiB")
        while self._unfinished.total > MAX_UNFINISHED_BYTES:
            oldest = next(iter(self._unfinished.sizes))
            oldest._refuse(503, "too many large requests are arriving at once; send it again")
        if self._began is not None and self._reading is None:
            self._watch()

    def on_message_begin(self) -> None:
        self._began = self._began or self._heard
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._in_body = True
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._room = MAX_HEAD_BYTES
        if not self.cycle.response_complete:  # or else it is thrown away
            self._unfinished.add(self, len(body))
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._room, self._began, self._in_body = MAX_HEAD_BYTES, None, False
        self._unfinished.remove(self)
        super().on_message_complete()

    def pause_writing(self) -> None:
        self._writing = self.loop.call_later(WHOLE_S, self.transport.abort)
        super().pause_writing()

    def resume_writing(self) -> None:
        if self._writing:
            self._writing.cancel()
        super().resume_writing()

    def _watch(self) -> None:
        """End a request that takes too long to arrive, or look again when it would."""
        self._reading, now = None, self.loop.time()
        if self._began is None:
            return
        if self.pipeline or (self.cycle and not self.cycle.response_complete and not self._in_body):
            self._began = self._heard = now  # it waits behind an earlier request
        if (end := min(self._heard + SILENT_S, self._began + WHOLE_S)) > now:
            self._reading = self.loop.call_later(end - now, self._watch)
        elif self.scope is None:  # a browser's spare connection would take an answer for its own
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
