"""This module has the routes of the console's pages, and of signing in and out."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

from tactful.bandit import scores
from tactful.moderation.rules import definitions, links
from tactful.moderation.rules.starters import STARTERS
from tactful.store import communities
from tactful.store import rules as stored_rules
from tactful.store.comments import decisions, reversals, stats
from tactful.store.communities import Community
from tactful.store.feedback import floods
from tactful.store.keys import SESSION_S
from tactful.store.models import earlier, guard
from tactful_service.auth.callers import UNLOCKED, WAY_BACK
from tactful_service.auth.keyring import COOKIE, csrf_token
from tactful_service.console import plots, rule_wording
from tactful_service.console.rendering import PageRoute, render
from tactful_service.operations import administration, moderation
from tactful_service.operations import rules as rule_operations
from tactful_service.routes.common import (
    ADMIN,
    MODERATE,
    OPERATOR,
    Asked,
    Days,
    ThisCaller,
    ThisReplica,
)
from tactful_service.schemas.records import CaseOut
from tactful_service.schemas.settings import ControlsBody, VersionOut, WebhookOut
from tactful_service.schemas.site import CommunityName, Name
from tactful_worker.comparison import compare

UNSENT_SHOWN, DOMAINS_SHOWN, CHANGES_SHOWN = 10, 5, 20

pages = APIRouter(prefix="/console", route_class=PageRoute, dependencies=MODERATE)
doors = APIRouter()


def install(app: FastAPI) -> None:
    for router in (pages, doors):
        app.include_router(router, include_in_schema=False)
    app.mount("/console/static", StaticFiles(packages=[(__package__, "static")]))


class _Frame:
    """A frame holds what every page shows: the caller, the community and its alerts."""

    def __init__(
        self, replica: ThisReplica, caller: ThisCaller, community: CommunityName | None = None
    ) -> None:
        self.replica, self.caller = replica, caller
        first = caller.key.communities[0] if caller.key.communities else None
        self.community = caller.community(community or first)

    def render(self, name: str, **values: Any) -> Response:
        replica, caller = self.replica, self.caller
        around = {
            "community": self.community,
            "communities": replica.read(administration.community_names, caller.key.communities),
            "stored": self.stored(),
            "alerts": replica.read(floods.open_ones, self.community),
            "guard_alerts": replica.read(guard.open_ones, self.community),
            "givers": replica.keyring.names(),
            "unsent": replica.read(reversals.count_unsent, self.community),
            "unlocked": None if replica.keyring.locked else UNLOCKED,
            "caller": caller,
            "admin": caller.may("admin"),
            "operator": caller.may("admin") and caller.key.communities is None,
            "csrf": csrf_token(caller.session) if caller.session else "",
        }
        return render(name, 200, **around, **values)

    def stored(self) -> Community | None:
        """Return the community, or None if the key is for one that has had no comment yet."""
        found = self.replica.read(communities.find, [self.community])
        return found[0] if found else None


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
    """Open a session. The key comes in a header, which another site's form cannot send."""
    token = replica.keyring.sign_in(caller)
    secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, token, SESSION_S, secure=secure, httponly=True, samesite="lax")


@doors.delete("/console/session", status_code=204, dependencies=MODERATE)
def sign_out(response: Response, replica: ThisReplica, caller: ThisCaller) -> None:
    replica.keyring.sign_out(caller)
    response.delete_cookie(COOKIE)


@pages.get("/")
@pages.get("/queue")
def queue(frame: Frame) -> Response:
    waiting = frame.replica.read(moderation.queue, frame.community)
    return frame.render("queue", records=waiting.decisions)


@pages.get("/search")
def search(frame: Frame, asked: Asked) -> Response:
    found = frame.replica.read(moderation.search, frame.community, asked)
    return frame.render("search", asked=asked, found=found)


@pages.get("/decision")
def decision(frame: Frame, id: Annotated[Name, Query()]) -> Response:
    case = CaseOut.of(frame.replica.read(moderation.case, id, frame.caller.key.communities))
    frame.community = case.decision.community
    bans = [("author", case.decision.author)] if case.decision.author else []
    domains = links.registered(case.decision.text or "")[:DOMAINS_SHOWN]
    bans += [("domain", domain) for domain in domains]
    return frame.render("decision", case=case, record=case.decision, bans=bans)


@pages.get("/rules")
def rules(frame: Frame, like: Annotated[Name | None, Query()] = None) -> Response:
    """Show the rules. `like` is the id of a decision, whose text starts a new rule."""
    replica, name, example = frame.replica, frame.community, None
    if like:
        text = replica.read(decisions.get, like, [name]).text
        example = " ".join(text.split())[: definitions.MAX_EXAMPLE_LENGTH]
    current = replica.read(stored_rules.get, name)
    listed = list(map(definitions.stored, current.rules))
    sentences = [rule_wording.sentence(rule.when) for rule in listed]
    hits = replica.read(rule_operations.hits, name, current.rules)
    names = {rule.name for rule in listed}
    return frame.render(
        "rules",
        current=current,
        listed=list(zip(listed, sentences, hits, strict=True)),
        changes=replica.read(stored_rules.history, name)[:CHANGES_SHOWN],
        starters={k: v for k, v in STARTERS.items() if not names >= {r["name"] for r in v}},
        example=example,
        may_change=frame.caller.may("rules"),
        actions=rule_wording.ACTIONS,
        has=rule_wording.HAS,
        score_names=scores.NAMES,
    )


@pages.get("/try")
def trial(frame: Frame) -> Response:
    return frame.render("try")


@pages.get("/dashboard")
def dashboard(frame: Frame, days: Days = 30) -> Response:
    recent = frame.replica.read(stats.recent, frame.community, days)
    return frame.render("dashboard", days=days, total=recent.total, plots=plots.of(recent.days))


@pages.get("/history")
def history(frame: Frame, before: datetime | None = None) -> Response:
    replica, name = frame.replica, frame.community
    found = replica.read(administration.model_versions, name, before) if frame.stored() else []
    versions = [VersionOut(**vars(each)) for each in found]
    everywhere = frame.caller.key.communities is None
    names = replica.keyring.names() if everywhere else replica.keyring.names_within(name)
    differing = replica.read(moderation.unsent, name, UNSENT_SHOWN).decisions
    return frame.render("history", versions=versions, retractable=names, differing=differing)


@pages.get("/settings")
def settings(frame: Frame) -> Response:
    replica, name = frame.replica, frame.community
    now = ControlsBody.of(stored) if (stored := frame.stored()) else ControlsBody()
    webhook = WebhookOut.of(replica.read(reversals.feed, name))
    stays = stored is not None and earlier.stays(stored, replica.policy)
    return frame.render("settings", now=now, webhook=webhook, service=replica.settings, stays=stays)


@pages.get("/upgrade", dependencies=ADMIN)
def upgrade(frame: Frame) -> Response:
    replica, stored = frame.replica, frame.stored()
    stays = stored and earlier.stays(stored, replica.policy)
    return frame.render("upgrade", found=stored and stays and compare(replica.snapshots, stored))


@pages.get("/keys", dependencies=OPERATOR)
def keys(frame: Frame) -> Response:
    return frame.render("keys", keys=frame.replica.keyring.listed())
