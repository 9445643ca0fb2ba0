"""Limit a body's size as it arrives, and read it as JSON whatever its type."""

import codecs
from collections.abc import Callable, Coroutine
from typing import Any

import pydantic_core
from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

MAX_BODY_BYTES = 4 * 1024 * 1024
# A parsed value takes a hundred times its size in memory, and an invalid one far more.
MAX_VALUES = 20_000


def _too_many_values(body: bytes, limit: int) -> bool:
    """Count the values without parsing any, by the punctuation outside the strings."""
    parts = body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * limit)
    outside = b"".join(parts[::2])
    return sum(map(outside.count, (b",", b"]", b"}"))) > limit


class _BoundedRequest(Request):
    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            body = bytearray()
            try:
                async for chunk in self.stream():
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        raise HTTPException(413, "the request is over the limit of 4 MiB")
                self._body = bytes(body)
            finally:
                body.clear()  # A traceback would keep it until the next full collection.
        return self._body


class _JsonRequest(_BoundedRequest):
    def __init__(self, request: Request, route: "JsonRoute") -> None:
        super().__init__(request.scope, request.receive)
        self._limit, self._advice = route.max_values, route.advice

    async def json(self) -> Any:
        """Parse the body. Unlike `json.loads`, refuse lone surrogates and deep nesting."""
        if _too_many_values(body := await self.body(), self._limit):
            cause = f"the body has over {self._limit:,} values, nested or in a row"
            raise HTTPException(422, f"{cause}; {self._advice}")
        try:
            return pydantic_core.from_json(body.removeprefix(codecs.BOM_UTF8))
        except ValueError as error:
            hint = " (a lone surrogate?)" if "hex escape" in str(error) else ""
            cause = f"the body is not valid JSON in UTF-8: {error}{hint}"
            raise HTTPException(422, cause) from None


class BytesRoute(APIRoute):
    """A kind of route that reads its body itself, as one does that checks a signature."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def bounded(request: Request) -> Response:
            return await handle(_BoundedRequest(request.scope, request.receive))

        return bounded


class JsonRoute(APIRoute):
    max_values, advice = MAX_VALUES, "a batch takes up to 256 items"

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def as_json(request: Request) -> Response:
            # Override the Content-Type, because `curl -d` declares that it sends a form.
            headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
            request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
            return await handle(_JsonRequest(request, self))

        return as_json
