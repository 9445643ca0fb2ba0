"""Pages that show a community as a whole: its rules, figures, history and settings."""

import time
from datetime import datetime
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from tactful.bandit import scores
from tactful.errors import NotFound
from tactful.moderation.rules import definitions
from tactful.moderation.rules.starters import RECOMMENDED, STARTERS
from tactful.store.queries import decisions
from tactful.store.transactions import notifications, platforms, uploads
from tactful.store.transactions import rules as stored_rules
from tactful.store.views import progress, stats
from tactful_service.console import (
    cards,
    evidence,
    manual,
    plots,
    review_pages,
    rule_wording,
    sign_in,
)
from tactful_service.console.frame import Frame, router
from tactful_service.console.rendering import HEADERS
from tactful_service.http import addresses
from tactful_service.operations import administration, adviser, house_rules, moderation
from tactful_service.operations import rules as rule_operations
from tactful_service.routes.common import ADMIN, OPERATOR, Day, Days, Words
from tactful_service.schemas.settings import ControlsBody, VersionOut
from tactful_service.schemas.site import Name
from tactful_worker.comparison import compare

UNSENT_SHOWN, CHANGES_SHOWN, COMMUNITIES_SHOWN = 10, 20, 50

pages = router()
ROUTERS = pages, review_pages.pages, manual.pages


def install(app: FastAPI) -> None:
    for each in (*ROUTERS, sign_in.routes):
        app.include_router(each, include_in_schema=False)
    app.mount("/console/static", StaticFiles(packages=[(__package__, "static")]))


@pages.get("/")
def landing(frame: Frame, request: Request) -> Response:
    """Show the queue, or to the admin of an empty community the first steps."""
    is_new = frame.caller.may("admin") and not frame.replica.read(
        decisions.has_any, frame.community
    )
    return start(frame, request) if is_new else review_pages.queue(frame)


@pages.get("/start", dependencies=ADMIN)
def start(frame: Frame, request: Request) -> Response:
    replica, name = frame.replica, frame.community
    live = (key for key in replica.keyring.listed() if not key.revoked_at)
    return frame.render(
        "start",
        has_site_key=any(
            "decide" in k.scopes and decisions.reaches(k.communities, name) for k in live
        ),
        offered=_offered(frame),
        hears=replica.read(moderation.site_hears, name),
        has_comments=replica.read(decisions.has_any, name),
        evidence=evidence.of(replica.read(stats.recent, name, 30).total),
        address=addresses.root_url(request, replica.settings.public_url).rstrip("/"),
    )


def _offered(frame: Frame) -> dict[str, str]:
    """Return the starters to offer ticked, in words, until the community's rules are first set."""
    changes = frame.replica.read(stored_rules.history, frame.community)
    if changes or not frame.caller.may("rules"):
        return {}
    return {
        label: " ".join(rule_wording.sentence(definitions.stored(rule).when) for rule in listed)
        for label, listed in RECOMMENDED.items()
    }


@pages.get("/communities")
def communities(frame: Frame, q: Words = "") -> Response:
    names = frame.replica.read(administration.community_names, frame.caller.key.communities, q)
    return frame.render("communities", q=q, names=names[:COMMUNITIES_SHOWN], total=len(names))


@pages.get("/transparency")
def transparency(frame: Frame, since: Day = None, until: Day = None) -> Response:
    report = frame.replica.read(administration.transparency_report, frame.community, since, until)
    return frame.render("transparency", report=report)


@pages.get("/rules")
def rules(
    frame: Frame,
    like: Annotated[Name | None, Query()] = None,
    alike: Annotated[Name | None, Query()] = None,
) -> Response:
    """Show the rules. A new one starts from a decision's text, or from the removals like it."""
    replica, name, example = frame.replica, frame.community, None
    if id := like or alike:
        found = [replica.read(decisions.get, id, [name])]
        if alike:
            ids = house_rules.like(replica, name, [id]).get(id, [])
            found = replica.read(decisions.listed, ids)
        example = "\n".join(house_rules.as_examples(found))
    current = replica.read(stored_rules.get, name)
    listed = list(map(definitions.stored, current.rules))
    sentences = [rule_wording.sentence(rule.when) for rule in listed]
    hits = replica.read(rule_operations.hits, name, current.rules)
    in_force = {rule.name for rule in listed if rule.enabled}
    examples = {text for rule in listed if rule.enabled for text in rule.when.like or ()}
    return frame.render(
        "rules",
        current=current,
        listed=list(zip(listed, sentences, hits, strict=True)),
        changes=replica.read(stored_rules.history, name)[:CHANGES_SHOWN],
        starters=[k for k, v in STARTERS.items() if not in_force >= {r["name"] for r in v}],
        offered=_offered(frame),
        changers=replica.keyring.names()
        if frame.caller.key.communities is None
        else replica.keyring.names_within(name),
        now=time.time(),
        example=example,
        groups=house_rules.unnamed_groups(replica, name, examples),
        may_change=frame.caller.may("rules"),
        actions=rule_wording.ACTIONS,
        has=rule_wording.HAS,
        places=rule_wording.PARTS,
        score_names=scores.NAMES,
    )


@pages.get("/try")
def trial(frame: Frame) -> Response:
    return frame.render("try")


@pages.get("/dashboard")
def dashboard(frame: Frame, days: Days = 30) -> Response:
    recent = frame.replica.read(stats.recent, frame.community, days)
    figures = {"total": recent.total, "evidence": evidence.of(recent.total)}
    return frame.render("dashboard", days=days, plots=plots.of(recent.days), **figures)


@pages.get("/progress")
def weekly(frame: Frame) -> Response:
    found = frame.replica.read(progress.of, frame.community)
    return frame.render("progress", progress=found, plots=plots.of_weeks(found.weeks))


@pages.get("/history")
def history(
    frame: Frame,
    before: datetime | None = None,
    key: Name | None = None,
    since: datetime | None = None,
) -> Response:
    """Show the history. `key` and `since` fill in the form that retracts labels."""
    replica, name = frame.replica, frame.community
    found = replica.read(administration.model_versions, name, before) if frame.stored() else []
    versions = [VersionOut(**vars(each)) for each in found]
    everywhere = frame.caller.key.communities is None
    names = replica.keyring.names() if everywhere else replica.keyring.names_within(name)
    unheard = replica.read(moderation.unheard, name, UNSENT_SHOWN)
    return frame.render(
        "history", versions=versions, retractable=names, unheard=unheard, key=key, since=since
    )


@pages.get("/settings")
def settings(frame: Frame) -> Response:
    replica, name = frame.replica, frame.community
    now = ControlsBody.of(stored) if (stored := frame.stored()) else ControlsBody()
    webhook = replica.read(moderation.webhook, name)
    stays = stored is not None and replica.catalogue.stays(stored)
    return frame.render(
        "settings",
        now=now,
        webhook=webhook,
        service=replica.settings,
        stays=stays,
        channel=replica.read(notifications.get, name),
        coral=replica.read(platforms.get, name, platforms.Coral) is not None,
        forum=replica.read(platforms.get, name, platforms.Discourse),
    )


@pages.get("/adviser")
def adviser_page(frame: Frame) -> Response:
    replica, name, stored = frame.replica, frame.community, frame.stored()
    url = replica.settings.adviser_url
    return frame.render(
        "adviser",
        now=ControlsBody.of(stored) if stored else ControlsBody(),
        report=replica.read(adviser.report, name, replica.settings),
        host=url.host if url else None,
        to_try=cards.brief(frame.replica, replica.read(adviser.to_try, name)),
    )


@pages.get("/import", dependencies=ADMIN)
def import_history(frame: Frame) -> Response:
    upload = frame.replica.read(uploads.find, frame.community)
    limits = {"part_bytes": uploads.PART_BYTES, "max_parts": uploads.MAX_PARTS}
    return frame.render("import", upload=upload, **limits)


@pages.get("/import-report", dependencies=ADMIN)
def import_report(frame: Frame) -> Response:
    upload = frame.replica.read(uploads.find, frame.community)
    if not (upload and upload.report):
        raise NotFound("there is no report; make one on the import page")
    policy = "sandbox; default-src 'none'; style-src 'unsafe-inline'"
    return HTMLResponse(upload.report, headers=HEADERS | {"Content-Security-Policy": policy})


@pages.get("/upgrade", dependencies=ADMIN)
def upgrade(frame: Frame) -> Response:
    replica, stored = frame.replica, frame.stored()
    found = None
    if stored and replica.catalogue.stays(stored):
        found = compare(replica.database, replica.catalogue, stored, replica.policy)
    return frame.render("upgrade", found=found)


@pages.get("/keys", dependencies=OPERATOR)
def keys(frame: Frame) -> Response:
    keyring = frame.replica.keyring
    return frame.render("keys", keys=keyring.listed(), is_last_admin=keyring.is_last_admin)
