"""Put an error in the form that Perspective's or OpenAI's clients parse."""

from typing import Any

from tactful.errors import Invalid

PERSPECTIVE, DISCOVERY, OPENAI = "/v1alpha1/", "/$discovery/rest", "/v1/"
BATCH, CORAL, DISCOURSE = "/batch", "/coral/phase", "/discourse/webhook"

_GOOGLE_CODES = {401: 400, 405: 404, 413: 400, 422: 400}  # These map our statuses to Google's.
_GOOGLE_STATUS = {
    400: "INVALID_ARGUMENT",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}
_REASONS = {401: "API_KEY_INVALID", 429: "RATE_LIMIT_EXCEEDED"}
_OPENAI_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


class ForeignRefusal(Invalid):
    """An error that carries one of Perspective's error types."""

    def __init__(self, kind: str, message: str, **more: Any) -> None:
        super().__init__(message)
        self.detail = {"errorType": kind, **more}


def wrap(
    path: str, status: int, message: str, error: Exception | None
) -> tuple[int, dict[str, Any]] | None:
    """Return the status and body of an error in another API's form, or None on our own paths."""
    if path.startswith(OPENAI):
        kind = "server_error" if status >= 500 else "invalid_request_error"
        body = {"message": message, "type": kind, "param": None, "code": _OPENAI_CODES.get(status)}
        return (400 if status in (413, 422) else status), {"error": body}
    if not path.startswith((PERSPECTIVE, DISCOVERY, BATCH)):
        return None
    code = _GOOGLE_CODES.get(status, status)
    name = _GOOGLE_STATUS.get(code, "INTERNAL")
    detail: dict[str, Any]
    if code == 400 and status != 401:
        own = (
            error.detail if isinstance(error, ForeignRefusal) else {"errorType": "INVALID_REQUEST"}
        )
        detail = {"@type": "type.googleapis.com/google.commentanalyzer.v1alpha1.Error", **own}
    else:
        detail = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "domain": "tactful"}
        detail |= {"reason": _REASONS.get(status, name), "metadata": {}}
    return code, {"error": {"code": code, "message": message, "status": name, "details": [detail]}}


def documented(description: str) -> dict[int | str, dict[str, Any]]:
    schema = {"type": "object", "required": ["error"], "properties": {"error": {"type": "object"}}}
    answer = {"description": description, "content": {"application/json": {"schema": schema}}}
    return {"4XX": answer, 503: answer}
