"""Serve `/batch`, to which Google's clients post many calls as one multipart body."""

import asyncio
import email
import re
import secrets
from email.message import Message
from http import HTTPStatus

import httpx
from fastapi import APIRouter, Request, Response

from tactful.errors import Invalid
from tactful_service import envelopes
from tactful_service.http.bodies import BytesRoute

MAX_CALLS, AT_ONCE = 1000, 16

api = APIRouter(
    route_class=BytesRoute,
    tags=["Perspective"],
    responses=envelopes.documented("Google's error envelope."),
)
_CALL = re.compile(
    rb"POST (?:https?://[^/ ]++)?[^ ?]*?/v1alpha1/comments(?::|%3A)(analyze|suggestscore)"
    rb"(\?[!-~]{0,4096})?(?: HTTP/1\.1)?\s*"
)
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_KEY_HEADERS = ("authorization", "x-goog-api-key")


@api.post(
    envelopes.BATCH,
    response_class=Response,
    responses={200: {"content": {"multipart/mixed": {}}}},
)
async def batch(request: Request) -> Response:
    """Answer up to 1,000 of Perspective's calls. Each needs its key, and counts by itself."""
    body, kind = await request.body(), request.headers.get("content-type", "")
    parts = await asyncio.to_thread(_parts, kind, body)
    turns = asyncio.Semaphore(AT_ONCE)
    # Each call enters the application like any other, so its key and limits are checked there.
    transport = httpx.ASGITransport(request.app)
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as itself:

        async def answer(part: Message) -> bytes:
            async with turns:
                return _as_part(part, await _call(itself, request, part))

        answers = await asyncio.gather(*map(answer, parts))
    boundary = f"batch_{secrets.token_hex(16)}"
    content = b"".join(f"--{boundary}\r\n".encode() + each + b"\r\n" for each in answers)
    media_type = f"multipart/mixed; boundary={boundary}"
    return Response(content + f"--{boundary}--\r\n".encode(), media_type=media_type)


def _parts(content_type: str, body: bytes) -> list[Message]:
    # The parser takes time for every line, so their number is checked first.
    if (
        body.count(b"\n") + body.count(b"\r") > 100 * MAX_CALLS
        or b"ultipart/"
        in b"".join(re.findall(rb"(?im)^content-type:[^\n]*(?:\n[ \t][^\n]*)*", body)).lower()
    ):
        raise Invalid("The batch has too many lines, or has a multipart inside it.")
    whole = email.message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    parts = [part for part in whole.walk() if part is not whole]
    if not 0 < len(parts) <= MAX_CALLS:
        raise Invalid(f"A batch is a multipart/mixed body with 1 to {MAX_CALLS:,} calls.")
    return parts


async def _call(itself: httpx.AsyncClient, outer: Request, part: Message) -> httpx.Response:
    payload = part.get_payload(decode=True)
    head, *body = _BLANK_LINE.split(payload.lstrip() if isinstance(payload, bytes) else b"", 1)
    first, *lines = head.splitlines() or [b""]
    if not (call := _CALL.fullmatch(first)):
        cause = "A batch takes only comments:analyze and comments:suggestscore."
        status, error = envelopes.wrap(envelopes.BATCH, 404, cause, None) or (404, {})
        return httpx.Response(status, json=error)
    own = (line.partition(b":") for line in lines)
    headers = dict(outer.headers.raw) | {name.lower(): value.strip() for name, _, value in own}
    keys = {name: value for name, value in headers.items() if name.decode("latin1") in _KEY_HEADERS}
    query = httpx.QueryParams(outer.url.query).merge((call[2] or b"?")[1:].decode())
    path = f"{envelopes.PERSPECTIVE}comments:{call[1].decode()}"
    return await itself.post(path, params=query, headers=keys, content=b"".join(body))


def _as_part(asked: Message, answer: httpx.Response) -> bytes:
    id = " ".join(str(asked.get("Content-ID", "")).split()).strip("<>")
    head = [
        "Content-Type: application/http",
        f"Content-ID: <response-{id}>",
        "",
        f"HTTP/1.1 {answer.status_code} {HTTPStatus(answer.status_code).phrase}",
        "Content-Type: application/json; charset=UTF-8",
    ]
    return "\r\n".join([*head, "", ""]).encode(errors="replace") + answer.content
