"""The console's routes."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

from tactful.errors import NotFound
from tactful.store.communities import Community
from tactful.store.keys import SESSION_S
from tactful_service.auth.callers import UNLOCKED, WAY_BACK, Caller
from tactful_service.auth.keyring import COOKIE, csrf_token
from tactful_service.console import plots
from tactful_service.console.rendering import PageRoute, render
from tactful_service.replica import Replica
from tactful_service.routes import keys as access
from tactful_service.routes import moderating, undoing
from tactful_service.routes import settings as steering
from tactful_service.routes.common import MODERATE, OPERATOR, ThisCaller, ThisReplica
from tactful_service.routes.moderating import Asked, Days
from tactful_service.schemas.site import CommunityName, Name

UNSENT_SHOWN = 10

pages = APIRouter(prefix="/console", route_class=PageRoute, dependencies=MODERATE)
doors = APIRouter()


def install(app: FastAPI) -> None:
    for router in (pages, doors):
        app.include_router(router, include_in_schema=False)
    app.mount("/console/static", StaticFiles(packages=[(__package__, "static")]))


class _Frame:
    """What surrounds every page."""

    def __init__(
        self, replica: ThisReplica, caller: ThisCaller, community: CommunityName | None = None
    ) -> None:
        self.replica: Replica = replica
        self.caller: Caller = caller
        self.community = caller.community(
            community or next(iter(caller.key.communities or ()), None)
        )

    def render(self, name: str, **values: Any) -> Response:
        replica, caller = self.replica, self.caller
        around = {
            "community": self.community,
            "communities": replica.steward.names(caller.key.communities),
            "head": self.head(),
            "alerts": replica.desk.alerts(self.community),
            "guard_alerts": replica.desk.guard_alerts(self.community),
            "givers": replica.keyring.names(),
            "unsent": replica.desk.count_unsent(self.community),
            "unlocked": None if replica.keyring.locked else UNLOCKED,
            "caller": caller,
            "admin": caller.may("admin"),
            "operator": caller.may("admin") and caller.key.communities is None,
            "csrf": csrf_token(caller.session) if caller.session else "",
        }
        return render(name, 200, **around, **values)

    def head(self) -> Community | None:
        """A key may be for a community that has had no comment yet."""
        with suppress(NotFound):
            return self.replica.steward.community(self.community)
        return None


Frame = Annotated[_Frame, Depends()]


@doors.get("/")
@doors.get("/console")
async def home() -> Response:
    return RedirectResponse("console/queue")


@doors.get("/console/sign-in")
async def sign_in_page(replica: ThisReplica) -> Response:
    return render("sign-in", way_back=WAY_BACK if replica.keyring.locked_out else None)


@doors.post("/console/session", status_code=204, dependencies=MODERATE)
def sign_in(request: Request, response: Response, replica: ThisReplica, caller: ThisCaller) -> None:
    """The key comes as a header, which no other site's form can send."""
    token, secure = (
        replica.keyring.sign_in(caller),
        request.headers.get("origin", "")[:6] == "https:",
    )
    response.set_cookie(COOKIE, token, SESSION_S, secure=secure, httponly=True, samesite="lax")


@doors.delete("/console/session", status_code=204, dependencies=MODERATE)
def sign_out(response: Response, replica: ThisReplica, caller: ThisCaller) -> None:
    replica.keyring.sign_out(caller)
    response.delete_cookie(COOKIE)


@pages.get("/")
@pages.get("/queue")
def queue(frame: Frame) -> Response:
    return frame.render("queue", records=moderating.queue(frame.replica, frame.community).decisions)


@pages.get("/search")
def search(frame: Frame, asked: Asked) -> Response:
    found = moderating.search(frame.replica, frame.community, asked)
    return frame.render("search", asked=asked, found=found)


@pages.get("/decision")
def decision(frame: Frame, id: Annotated[Name, Query()]) -> Response:
    case = moderating.decision(id, frame.replica, frame.caller)
    frame.community = case.decision.community
    return frame.render("decision", case=case, record=case.decision)


@pages.get("/try")
def trial(frame: Frame) -> Response:
    return frame.render("try")


@pages.get("/dashboard")
def dashboard(frame: Frame, days: Days = 30) -> Response:
    stats = frame.replica.desk.stats(frame.community, days)
    return frame.render("dashboard", days=days, total=stats.total, plots=plots.of(stats.days))


@pages.get("/history")
def history(frame: Frame, before: datetime | None = None) -> Response:
    found = frame.head() and undoing.versions(frame.replica, frame.community, before).versions
    keyring, everywhere = frame.replica.keyring, frame.caller.key.communities is None
    names = keyring.names() if everywhere else keyring.names_within(frame.community)
    differing = undoing.unsent(frame.replica, frame.community, UNSENT_SHOWN).decisions
    return frame.render("history", versions=found or [], retractable=names, differing=differing)


@pages.get("/settings")
def settings(frame: Frame) -> Response:
    replica, name = frame.replica, frame.community
    now = steering.controls(replica, name) if frame.head() else steering.ControlsBody()
    webhook = steering.webhook(replica, name)
    return frame.render("settings", now=now, webhook=webhook, service=replica.settings)


@pages.get("/keys", dependencies=OPERATOR)
def keys(frame: Frame) -> Response:
    return frame.render("keys", keys=access.keys(frame.replica).keys)
