"""Every request passes this middleware, which checks its key and rate limit, and counts it."""

import logging
import time
from collections.abc import Callable
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tactful.errors import TactfulError, Unidentified
from tactful_service.auth.callers import KEYLESS, NO_KEY_YET
from tactful_service.auth.keyring import Keyring
from tactful_service.deciding import hanging_up
from tactful_service.envelopes import BATCH, DISCOVERY
from tactful_service.http import addresses, problems
from tactful_service.metrics import ServiceMetrics

log = logging.getLogger(__name__)

# These paths need no key.
_OPEN = (
    "/",
    "/healthz",
    "/readyz",
    "/docs",
    "/docs/",
    "/openapi.json",
    "/console",
    "/console/sign-in",
    "/console/first-key",
    DISCOVERY,
    BATCH,  # Each call in it has a key of its own.
)
_STATIC = "/console/static/", "/docs/static/"


class Admission:
    def __init__(
        self,
        app: ASGIApp,
        keyring: Keyring,
        metrics: ServiceMetrics,
        refusal_page: Callable[[TactfulError], Response] = problems.of,
    ) -> None:
        self._app, self._keyring, self._metrics = app, keyring, metrics
        self._refusal_page = refusal_page

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        if has_hung_up := scope.get(hanging_up.SCOPE_KEY):
            hanging_up.has_hung_up.set(has_hung_up)
        status = 0  # It stays 0 until an answer has begun.

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            if message.get("status") == 307:
                addresses.make_redirect_relative(Request(scope), message)
            await send(message)

        try:
            await self._admit(Request(scope))
            await self._app(scope, receive, send_and_note)
        except TactfulError as error:
            await self._refusal(Request(scope), error)(scope, receive, send_and_note)
        except Exception:
            log.exception("request failed")
            if not status:
                fault = "a fault in Tactful; its log has the place"
                answer = problems.problem(500, fault, path=scope["path"])
                await answer(scope, receive, send_and_note)
        self._count(getattr(scope.get("route"), "path", "other"), status, started)

    async def _admit(self, request: Request) -> None:
        path = request.scope["path"]
        is_open = path in _OPEN or path.startswith(_STATIC)
        if is_open and self._keyring.locked:
            return
        request.scope["caller"] = caller = await self._keyring.identify(request)
        if caller is KEYLESS and path.startswith("/console/") and not is_open:
            raise Unidentified(NO_KEY_YET)
        self._keyring.limits.spend(caller.key)

    def _count(self, route: str, status: int, started: float) -> None:
        seconds = time.perf_counter() - started
        self._metrics.requests.labels(route, status).inc()
        self._metrics.latency.labels(route).observe(seconds)
        if status >= 400:
            kind = "overload" if status == 429 else "request" if status < 500 else "service"
            self._metrics.errors.labels(kind).inc()
        log.debug("answered", extra={"route": route, "status": status, "seconds": seconds})

    def _refusal(self, request: Request, error: TactfulError) -> Response:
        """Answer an error. A visitor of the console gets a page, or is sent to sign in."""
        path = request.scope["path"]
        if request.method != "GET" or not path.startswith("/console/"):
            return problems.of(error, path)
        if not isinstance(error, Unidentified):
            return self._refusal_page(error)
        query = request.scope["query_string"].decode("latin1")
        wanted = f"{path.removeprefix('/console/')}?{query}"
        up_to_console = "../" * (path.count("/") - 2)
        return RedirectResponse(f"{up_to_console}sign-in?{urlencode({'to': wanted})}", 303)
