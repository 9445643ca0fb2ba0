"""What every request passes: who is calling, their rate limit, and the metrics."""

import logging
import time
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tactful.errors import TactfulError, Unidentified
from tactful_service.auth.keyring import Keyring
from tactful_service.http import problems
from tactful_service.metrics import ServiceMetrics
from tactful_service.schemas.envelopes import DISCOVERY

log = logging.getLogger(__name__)

_OPEN = (
    "/",
    "/healthz",
    "/readyz",
    "/docs",
    "/openapi.json",
    "/console",
    "/console/sign-in",
    DISCOVERY,
)


class Admission:
    def __init__(self, app: ASGIApp, keyring: Keyring, metrics: ServiceMetrics) -> None:
        self._app, self._keyring, self._metrics = app, keyring, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 0

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._admit(Request(scope))
            await self._app(scope, receive, noting)
        except TactfulError as error:
            await _refusal(Request(scope), error)(scope, receive, noting)
        except Exception:
            log.exception("request failed")
            if not status:
                fault = "a fault in Tactful; its log has the place"
                await problems.problem(500, fault, path=scope["path"])(scope, receive, noting)
        self._count(getattr(scope.get("route"), "path", "other"), status, started)

    async def _admit(self, request: Request) -> None:
        path = request.scope["path"]
        if not (self._keyring.locked and (path in _OPEN or path.startswith("/console/static/"))):
            request.scope["caller"] = caller = await self._keyring.identify(request)
            self._keyring.limits.spend(caller.key)

    def _count(self, route: str, status: int, started: float) -> None:
        seconds = time.perf_counter() - started
        self._metrics.requests.labels(route, status).inc()
        self._metrics.latency.labels(route).observe(seconds)
        if status >= 400:
            kind = "overload" if status == 429 else "request" if status < 500 else "service"
            self._metrics.errors.labels(kind).inc()
        log.debug("answered", extra={"route": route, "status": status, "seconds": seconds})


def _refusal(request: Request, error: TactfulError) -> Response:
    path = request.scope["path"]
    if isinstance(error, Unidentified) and request.method == "GET" and path.startswith("/console/"):
        wanted = (
            f"{path.removeprefix('/console/')}?{request.scope['query_string'].decode('latin1')}"
        )
        return RedirectResponse(
            "../" * (path.count("/") - 2) + f"sign-in?{urlencode({'to': wanted})}", 303
        )
    return problems.of(error, path)
