"""Routes that lead into the console, and sign people in and out."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from tactful.store.queries.keys import SESSION_S
from tactful_service.auth.callers import NO_KEY_YET, WAY_BACK
from tactful_service.auth.keyring import COOKIE
from tactful_service.console.rendering import render
from tactful_service.http import addresses
from tactful_service.routes.common import MODERATE, ThisCaller, ThisReplica

routes = APIRouter()


@routes.get("/")
@routes.get("/console")
async def home() -> Response:
    return RedirectResponse("console/")


@routes.get("/console/sign-in")
async def sign_in_page(replica: ThisReplica) -> Response:
    if not replica.keyring.locked:
        return render("sign-in", way_in=NO_KEY_YET)
    return render("sign-in", way_in=WAY_BACK if replica.keyring.locked_out else None)


@routes.get("/console/first-key")
async def first_key_page(replica: ThisReplica) -> Response:
    return render("first-key", is_spent=replica.keyring.locked)


@routes.post("/console/session", status_code=204, dependencies=MODERATE)
def sign_in(request: Request, response: Response, replica: ThisReplica, caller: ThisCaller) -> None:
    """Open a session. The key comes in a header, which another site's form cannot send."""
    token = replica.keyring.sign_in(caller)
    path = _cookie_path(request, replica)
    secure = addresses.is_https(request)
    response.set_cookie(
        COOKIE, token, SESSION_S, path=path, secure=secure, httponly=True, samesite="lax"
    )


@routes.delete("/console/session", status_code=204, dependencies=MODERATE)
def sign_out(
    request: Request, response: Response, replica: ThisReplica, caller: ThisCaller
) -> None:
    replica.keyring.sign_out(caller)
    response.delete_cookie(COOKIE, path=_cookie_path(request, replica))


def _cookie_path(request: Request, replica: ThisReplica) -> str:
    """Keep the cookie from the rest of a site that serves Tactful under a sub-path."""
    return addresses.sub_path(request, replica.settings.public_url) or "/"
