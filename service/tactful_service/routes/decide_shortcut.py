"""A short cut for a well-formed `POST /decide` with no query, which saves the framework's cost.

Any other request, and any fault in this one, goes on to the route, which names the cause.
"""

from types import SimpleNamespace

from pydantic import ValidationError
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tactful.errors import Overloaded, TactfulError
from tactful_service.auth.callers import Caller
from tactful_service.deciding.batcher import FULL, Batcher
from tactful_service.http import problems
from tactful_service.schemas.site import CommentIn, DecisionOut

_ROUTE = SimpleNamespace(path="/decide")  # for the gate's metrics


class Express:
    def __init__(self, app: ASGIApp, batcher: Batcher) -> None:
        self._app, self._batcher = app, batcher
        self._refusal = problems.of(Overloaded(FULL))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (scope.get("method"), scope.get("path")) != ("POST", _ROUTE.path):
            await self._app(scope, receive, send)
            return
        unread = [await receive()]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        if answer := await self._answer(unread[0], scope["caller"], scope["query_string"]):
            scope["route"] = _ROUTE
        await (answer or self._app)(scope, again, send)

    async def _answer(self, message: Message, caller: Caller, query: bytes) -> Response | None:
        if self._batcher.full:  # refusals must not take the time that deciding needs
            return self._refusal
        if query or message.get("more_body"):
            return None
        try:
            caller.need("decide")
            comment = CommentIn.model_validate_json(message.get("body", b"")).comment(caller)
            [decision] = await self._batcher.submit([comment])
        except ValidationError:
            return None
        except TactfulError as error:
            return problems.of(error)
        return Response(DecisionOut.of(decision).model_dump_json(), media_type="application/json")
