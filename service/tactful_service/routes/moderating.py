"""Routes that show moderators single decisions, figures and alerts."""

import csv
import io
from typing import Annotated

from fastapi import Query, Response
from pydantic import BaseModel, Field

from tactful.bandit.rewards import Action
from tactful.moderation.records import DecidedBy
from tactful.moderation.surges import Kind as SurgeKind
from tactful.store import warnings
from tactful.store.queries import decisions, floods, guard, site_warnings, surges
from tactful.store.views import progress
from tactful.store.views import stats as figures
from tactful.store.views.stats import Stats
from tactful_service.deciding import explaining
from tactful_service.deciding.explaining import WeighedPart
from tactful_service.operations import administration, moderation
from tactful_service.routes.common import (
    ADMIN,
    MODERATE,
    Asked,
    Community,
    Day,
    Days,
    Id,
    ThisCaller,
    ThisReplica,
    needs,
    router,
)
from tactful_service.schemas import site
from tactful_service.schemas.alerts import AlertOut, WarningOut, WarningsOut
from tactful_service.schemas.records import CaseOut, Found, Statement
from tactful_service.schemas.transparency import TransparencyReport

api = router("moderators")


class TrialIn(site.Body):
    text: site.Text


class TrialOut(BaseModel):
    action: Action = Field(description="The best guess: it shows no draw.")
    decided_by: DecidedBy
    risk: float
    uncertainty: float
    model_version: int
    parts: list[WeighedPart]
    scores: site.ScoresOut = None
    category: site.CategoryOut = None
    urgent: site.Urgent = False
    rule: site.RuleOut = None


class AlertsOut(BaseModel):
    alerts: list[AlertOut]


@api.get("/decisions", dependencies=MODERATE)
def search(replica: ThisReplica, community: Community, asked: Asked) -> Found:
    """Search the decisions, newest first. `q` has words, "a phrase", an id or an author."""
    return replica.read(moderation.search, community, asked)


@api.get("/decisions/{id}", dependencies=MODERATE)
def decision(id: Id, replica: ThisReplica, caller: ThisCaller) -> CaseOut:
    """Return one decision, with the history of its feedback."""
    return CaseOut.of(replica.read(moderation.case, id, caller.key.communities))


@api.get("/decisions/{id}/statement", dependencies=needs("decide", "moderate"))
def statement(id: Id, replica: ThisReplica, caller: ThisCaller) -> Statement:
    """Return the facts for a statement of reasons."""
    return Statement.of(replica.read(moderation.case, id, caller.key.communities))


@api.get("/statement", dependencies=needs("decide", "moderate"))
def statement_by_own_id(
    id: Annotated[site.Name, Query()], replica: ThisReplica, community: Community
) -> Statement:
    """Return the same for the current text under the site's own id."""
    found = replica.read(decisions.current_id, community, id)
    return Statement.of(replica.read(moderation.case, found, [community]))


@api.post("/try", dependencies=MODERATE)
async def trial(
    body: TrialIn, replica: ThisReplica, community: Community, caller: ThisCaller
) -> TrialOut:
    """Show what the current model makes of a text and of each part. Nothing is stored."""
    replica.keyring.limits.charge(caller.key, len(explaining.parts_of(body.text)))
    whole, parts = await explaining.explain(replica.batcher, body.text, community)
    why = {"decided_by": whole.decided_by, "category": whole.category, "rule": whole.ruled_by}
    return TrialOut(**vars(whole) | why, parts=parts)


@api.get("/stats", dependencies=MODERATE)
def stats(replica: ThisReplica, community: Community, days: Days = 30) -> Stats:
    """Return the volume by UTC day, and the error rates from audits with 95% intervals."""
    return replica.read(figures.recent, community, days)


@api.get("/progress", dependencies=MODERATE)
def weekly(replica: ThisReplica, community: Community) -> progress.Progress:
    """Count by week what people had to remove and restore, beside the model with no labels."""
    return replica.read(progress.of, community)


@api.get("/transparency", dependencies=MODERATE)
def transparency(
    replica: ThisReplica, community: Community, since: Day = None, until: Day = None
) -> TransparencyReport:
    """Count what was withheld, reported, appealed and reversed. Unset: in the last 30 days."""
    return replica.read(administration.transparency_report, community, since, until)


@api.get(
    "/transparency.csv",
    dependencies=MODERATE,
    response_class=Response,
    responses={200: {"content": {"text/csv": {}}}},
)
def transparency_csv(
    replica: ThisReplica, community: Community, since: Day = None, until: Day = None
) -> Response:
    """Return the same report as a table."""
    report = replica.read(administration.transparency_report, community, since, until)
    csv.writer(table := io.StringIO()).writerows(report.rows())
    download = f'attachment; filename="transparency-{report.since}-{report.until}.csv"'
    return Response(table.getvalue(), 200, {"Content-Disposition": download}, "text/csv")


@api.get("/alerts", dependencies=MODERATE)
def alerts(replica: ThisReplica, community: Community) -> AlertsOut:
    """List the open alerts: floods of labels against the model, and unusual withheld shares."""
    found = replica.read(warnings.open_ones, community)
    return AlertsOut(alerts=[AlertOut.of(each.alert, each.message) for each in found if each.alert])


@api.get("/warnings", dependencies=MODERATE)
def open_warnings(replica: ThisReplica, community: Community) -> WarningsOut:
    """List all that is open: the alerts, and the faults in the site's calls and deliveries."""
    listed = []
    with replica.database.read() as connection:
        for each in warnings.open_ones(connection, community):
            ids = surges.waiting(connection, community, each.kind) if each.is_a_surge else []
            listed.append(WarningOut(kind=each.kind, message=each.message, decision_ids=ids))
    return WarningsOut(warnings=listed)


@api.delete("/warnings", status_code=204, dependencies=MODERATE)
def dismiss_surge(replica: ThisReplica, community: Community, kind: SurgeKind) -> None:
    """Dismiss the warning of a raid or a dogpile. Its comments stay as they are."""
    replica.write(surges.dismiss, community, kind)


@api.delete("/alerts", status_code=204, dependencies=ADMIN)
def dismiss(replica: ThisReplica, community: Community) -> None:
    """Dismiss a community's open alerts."""
    with replica.database.write() as connection:
        guard.dismiss(connection, community)
        floods.dismiss(connection, community)
        site_warnings.dismiss(connection, community)
        surges.dismiss(connection, community)
