"""Moderators call these routes, from the console or from a tool of their own."""

from typing import Annotated

from fastapi import Path
from pydantic import BaseModel, Field

from tactful.bandit.rewards import Action
from tactful.moderation.records import DecidedBy
from tactful.store.comments import decisions
from tactful.store.comments import stats as figures
from tactful.store.comments.stats import Stats
from tactful.store.feedback import floods
from tactful.store.feedback import undo as undoing
from tactful.store.feedback.intake import Feedback
from tactful.store.models import guard
from tactful_service.deciding import explaining
from tactful_service.deciding.explaining import Part
from tactful_service.operations import moderation
from tactful_service.routes.common import (
    ADMIN,
    MODERATE,
    Asked,
    Community,
    Days,
    Limit,
    ThisCaller,
    ThisReplica,
    needs,
    router,
)
from tactful_service.schemas import site
from tactful_service.schemas.alerts import AlertOut
from tactful_service.schemas.records import CaseOut, Found, Records, Statement

api = router("moderators")

Id = Annotated[site.Name, Path()]


class UndoIn(site.Body):
    decision_id: site.Name
    revision: int | None = Field(
        None, ge=1, description="That of the feedback to take back. Unset: the caller's last."
    )


class VerdictIn(site.Body):
    decision_id: site.Name
    label: site.Label
    revision: int | None = Field(
        None, ge=0, description="The decision's, as it was read. A label since then is a 409."
    )


class VerdictOut(site.ReceiptOut):
    revision: int = Field(description="This verdict's place in the decision's history.")


class TrialIn(site.Body):
    text: site.Text


class TrialOut(BaseModel):
    action: Action = Field(description="The best guess: it shows no draw.")
    decided_by: DecidedBy
    risk: float
    uncertainty: float
    model_version: int
    parts: list[Part]
    scores: site.ScoresOut = None
    category: site.CategoryOut = None
    urgent: site.Urgent = False
    rule: site.RuleOut = None


class AlertsOut(BaseModel):
    alerts: list[AlertOut]


@api.get("/queue", dependencies=MODERATE)
def queue(replica: ThisReplica, community: Community, limit: Limit = 25) -> Records:
    """List the comments whose labels are worth most, with random audits between them."""
    return replica.read(moderation.queue, community, limit)


@api.get("/decisions", dependencies=MODERATE)
def search(replica: ThisReplica, community: Community, asked: Asked) -> Found:
    """Search the decisions, newest first. One call reads the texts of up to 20,000."""
    return replica.read(moderation.search, community, asked)


@api.get("/decisions/{id}", dependencies=MODERATE)
def decision(id: Id, replica: ThisReplica, caller: ThisCaller) -> CaseOut:
    """Return one decision, with the history of its feedback."""
    return CaseOut.of(replica.read(moderation.case, id, caller.key.communities))


@api.get("/decisions/{id}/statement", dependencies=needs("decide", "moderate"))
def statement(id: Id, replica: ThisReplica, caller: ThisCaller) -> Statement:
    """Return the facts for a statement of reasons."""
    return Statement.of(replica.read(moderation.case, id, caller.key.communities))


@api.post("/verdicts", status_code=202, dependencies=MODERATE)
def verdict(body: VerdictIn, replica: ThisReplica, caller: ThisCaller) -> VerdictOut:
    """Give a moderator's label. If it changes what the site should show, send a reversal."""
    item = Feedback(body.decision_id, body.label, revision=body.revision)
    [receipt] = moderation.take_feedback(replica, [item], caller.giver(moderator=True))
    return VerdictOut(revision=receipt.number, **vars(receipt))


@api.post("/verdicts/undo", status_code=204, dependencies=MODERATE)
def undo(body: UndoIn, replica: ThisReplica, caller: ThisCaller) -> None:
    """Take back the caller's own feedback on a decision. An admin may name another's."""
    key = caller.key
    with replica.database.write() as connection:
        locked = decisions.get(connection, body.decision_id, key.communities, lock=True)
        last_ids = undoing.last(connection, locked, key.id, body.revision, caller.may("admin"))
    replica.bus.send_feedback(last_ids)


@api.post("/try", dependencies=MODERATE)
async def trial(
    body: TrialIn, replica: ThisReplica, community: Community, caller: ThisCaller
) -> TrialOut:
    """Show what the current model makes of a text and of each part. Nothing is stored."""
    replica.keyring.limits.owe(caller.key, len(explaining.parts_of(body.text)))
    whole, parts = await explaining.explain(replica.batcher, body.text, community)
    why = {"decided_by": whole.decided_by, "category": whole.category, "rule": whole.ruled_by}
    return TrialOut(**vars(whole) | why, parts=parts)


@api.get("/stats", dependencies=MODERATE)
def stats(replica: ThisReplica, community: Community, days: Days = 30) -> Stats:
    """Return the volume by UTC day, and the error rates from audits with 95% intervals."""
    return replica.read(figures.recent, community, days)


@api.get("/alerts", dependencies=MODERATE)
def alerts(replica: ThisReplica, community: Community) -> AlertsOut:
    """List the open alerts: floods of labels against the model, and unusual withheld shares."""
    of_floods = map(AlertOut.of_flood, replica.read(floods.open_ones, community))
    of_guard = map(AlertOut.of, replica.read(guard.open_ones, community))
    return AlertsOut(alerts=[*of_floods, *of_guard])


@api.delete("/alerts", status_code=204, dependencies=ADMIN)
def dismiss(replica: ThisReplica, community: Community) -> None:
    """Dismiss a community's open alerts."""
    with replica.database.write() as connection:
        guard.dismiss(connection, community)
        floods.dismiss(connection, community)
