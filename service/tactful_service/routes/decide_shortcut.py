"""A short cut that calls the handler of `POST /decide` directly, which saves the framework's cost.

It takes only a well-formed request with no query. Any other goes on to the same handler by way of
the framework, which names what is wrong with it.
"""

from types import SimpleNamespace

from pydantic import ValidationError
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tactful.errors import TactfulError
from tactful_service.auth.callers import Caller
from tactful_service.http import problems
from tactful_service.replica import Replica
from tactful_service.routes.deciding import decide
from tactful_service.schemas.site import CommentIn

_ROUTE = SimpleNamespace(path="/decide")  # `Admission` labels its metrics with this path.


class DecideShortcut:
    def __init__(self, app: ASGIApp, replica: Replica) -> None:
        self._app, self._replica = app, replica

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (scope.get("method"), scope.get("path")) != ("POST", _ROUTE.path):
            await self._app(scope, receive, send)
            return
        unread = [await receive()]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        answer = await self._answer(unread[0], scope["caller"], scope["query_string"])
        if answer:
            scope["route"] = _ROUTE
        await (answer or self._app)(scope, receive_again, send)

    async def _answer(self, message: Message, caller: Caller, query: bytes) -> Response | None:
        if query or message.get("more_body"):
            return None
        try:
            caller.need("decide")
            body = CommentIn.model_validate_json(message.get("body", b""))
            answer = await decide(body, self._replica, caller, community=None)
        except ValidationError:
            return None
        except TactfulError as error:
            return problems.of(error)
        return Response(answer.model_dump_json(), media_type="application/json")
