"""Answer each failure with an RFC 9457 problem document.

On the routes of another API it uses that API's form. No answer echoes a comment's text.
"""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from tactful import errors
from tactful_service import envelopes
from tactful_service.http import plain_errors
from tactful_service.schemas.site import TOO_LARGE, Problem

MEDIA_TYPE = "application/problem+json"

_STATUS = {
    errors.Unidentified: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Invalid: 422,
    errors.Overloaded: 429,
}
_SHOWN = 5

DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {
        "description": "A problem document that names the cause.",
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    for status in ("4XX", 503)
}


def problem(
    status: int,
    detail: str,
    headers: Mapping[str, str] | None = None,
    path: str = "",
    error: Exception | None = None,
) -> JSONResponse:
    if status in (429, 503):
        headers = {"Retry-After": "1", **(headers or {})}
    if foreign := envelopes.wrap(path, status, detail, error):
        foreign_status, envelope = foreign
        return JSONResponse(envelope, foreign_status, headers)
    fields = plain_errors.of(error) if isinstance(error, RequestValidationError) else None
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=fields)
    if isinstance(error, errors.TactfulError) and error.plain != detail:
        body.plain = error.plain
    return JSONResponse(body.model_dump(exclude_none=True), status, headers, MEDIA_TYPE)


def of(error: errors.TactfulError, path: str = "") -> JSONResponse:
    headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, errors.Unidentified) else {}
    if isinstance(error, errors.Overloaded):
        headers["Retry-After"] = str(error.wait_s)
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 503)
    return problem(status, str(error), headers, path, error)


def install(app: FastAPI) -> None:
    @app.exception_handler(errors.TactfulError)
    async def ours(request: Request, error: errors.TactfulError) -> JSONResponse:
        return of(error, request.scope["path"])

    @app.exception_handler(HTTPException)
    async def http(request: Request, error: HTTPException) -> JSONResponse:
        return problem(error.status_code, error.detail, error.headers, request.scope["path"])

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        too_large = any(each["type"] == TOO_LARGE for each in error.errors())
        return problem(413 if too_large else 422, causes(error), None, request.scope["path"], error)


def causes(error: RequestValidationError) -> str:
    """Describe the first few validation errors, starting with those of size."""
    found = sorted(error.errors(), key=lambda each: each["type"] != TOO_LARGE)
    named = [f"{plain_errors.place(each['loc'])}: {each['msg']}" for each in found[:_SHOWN]]
    if len(found) > _SHOWN:
        named.append(f"and {len(found) - _SHOWN} more")
    return "; ".join(named)
