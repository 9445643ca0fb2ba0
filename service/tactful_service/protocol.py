"""uvicorn's fast HTTP parser, which by itself would keep headers of any size."""

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from tactful_service import problems

MAX_HEAD_BYTES = 64 * 1024


class BoundedHttp(HttpToolsProtocol):
    _room = MAX_HEAD_BYTES  # until the next part of a body, or the end of a request

    def data_received(self, data: bytes) -> None:
        while data and not self.transport.is_closing():
            part, data = data[: self._room], data[self._room :]
            self._room -= len(part)
            super().data_received(part)
            if not self._room:
                self._refuse()

    def on_body(self, body: bytes) -> None:
        self._room = MAX_HEAD_BYTES
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._room = MAX_HEAD_BYTES
        super().on_message_complete()

    def _refuse(self) -> None:
        if not self.transport.is_closing():
            cause = "the address and the headers are over the limit of 64 KiB"
            answer = problems.problem(431, cause, {"Connection": "close"})
            headers = b"".join(b"%s: %s\r\n" % pair for pair in answer.raw_headers)
            self.transport.write(STATUS_LINE[431] + headers + b"\r\n" + answer.body)
            self.transport.close()
