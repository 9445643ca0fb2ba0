"""What every request passes: the access check, and the count and timing of its answer."""

import logging
import time

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tactful_service import access
from tactful_service.metrics import ServiceMetrics
from tactful_service.problems import problem

log = logging.getLogger(__name__)


class Gate:
    def __init__(self, app: ASGIApp, key: str | None, metrics: ServiceMetrics) -> None:
        self._app, self._key, self._metrics = app, key, metrics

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
            access.check(Request(scope), self._key)
            await self._app(scope, receive, noting)
        except HTTPException as error:
            await problem(error.status_code, error.detail, error.headers)(scope, receive, noting)
        except Exception:
            log.exception("request failed")
            if not status:
                await problem(500, "a fault in Tactful; its log has the place")(
                    scope, receive, noting
                )
        self._count(getattr(scope.get("route"), "path", "other"), status, started)

    def _count(self, route: str, status: int, started: float) -> None:
        seconds = time.perf_counter() - started
        self._metrics.requests.labels(route, status).inc()
        self._metrics.latency.labels(route).observe(seconds)
        if status >= 400:
            kind = "overload" if status == 429 else "request" if status < 500 else "service"
            self._metrics.errors.labels(kind).inc()
        log.debug("answered", extra={"route": route, "status": status, "seconds": seconds})
