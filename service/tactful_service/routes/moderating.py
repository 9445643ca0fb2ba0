"""What moderators call, from the console or from a tool of their own."""

from typing import Annotated, Literal

from fastapi import Depends, Path, Query
from pydantic import BaseModel, BeforeValidator, Field

from tactful.bandit.rewards import Action
from tactful.store.comments.decisions import DecidedBy
from tactful.store.comments.review import Search
from tactful.store.comments.stats import Stats
from tactful.store.feedback.intake import Feedback
from tactful_service.deciding import explaining
from tactful_service.deciding.explaining import Part
from tactful_service.routes.common import (
    ADMIN,
    MODERATE,
    Community,
    ThisCaller,
    ThisReplica,
    needs,
    router,
)
from tactful_service.schemas import site
from tactful_service.schemas.alerts import AlertOut
from tactful_service.schemas.records import CaseOut, Record, Statement

api = router("moderators")

Id = Annotated[site.Name, Path()]
Limit = Annotated[int, Query(ge=1, le=200)]
Days = Annotated[int, Query(ge=1, le=366)]
_OR_BLANK = BeforeValidator(lambda value: value or None)  # as a form sends it


async def _search(
    q: Annotated[
        str,
        Query(max_length=256, pattern=r"^[^\x00]*$", description="Words, or an id or an author."),
    ] = "",
    action: Annotated[Action | None, _OR_BLANK] = None,
    label: Annotated[Literal["ok", "toxic", "none"] | None, _OR_BLANK] = None,
    before: Annotated[float | None, Query(allow_inf_nan=False)] = None,
    limit: Limit = 50,
) -> Search:
    return Search(q, action, label, before, limit)


Asked = Annotated[Search, Depends(_search)]


class Records(BaseModel):
    decisions: list[Record]


class Found(Records):
    before: float | None = Field(description="Send it to search further back. Null: that is all.")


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


class AlertsOut(BaseModel):
    alerts: list[AlertOut]


@api.get("/queue", dependencies=MODERATE)
def queue(replica: ThisReplica, community: Community, limit: Limit = 25) -> Records:
    """The comments whose labels are worth most, with random audits between them."""
    return Records(decisions=[Record.of(row) for row in replica.desk.queue(community, limit)])


@api.get("/decisions", dependencies=MODERATE)
def search(replica: ThisReplica, community: Community, asked: Asked) -> Found:
    """Newest first. One call reads the texts of up to 20,000 decisions."""
    rows, before = replica.desk.search(community, asked)
    return Found(decisions=[Record.of(row) for row in rows], before=before)


@api.get("/decisions/{id}", dependencies=MODERATE)
def decision(id: Id, replica: ThisReplica, caller: ThisCaller) -> CaseOut:
    """One decision, with the history of its feedback."""
    return CaseOut.of(replica.desk.case(id, caller.key.communities))


@api.get("/decisions/{id}/statement", dependencies=needs("decide", "moderate"))
def statement(id: Id, replica: ThisReplica, caller: ThisCaller) -> Statement:
    """The facts for a statement of reasons."""
    return Statement.of(replica.desk.case(id, caller.key.communities))


@api.post("/verdicts", status_code=202, dependencies=MODERATE)
def verdict(body: VerdictIn, replica: ThisReplica, caller: ThisCaller) -> VerdictOut:
    """A moderator's label. Where it changes what the site should show, the site is told."""
    item = Feedback(body.decision_id, body.label, revision=body.revision)
    [receipt] = replica.desk.take([item], caller.giver(moderator=True))
    return VerdictOut(revision=receipt.number, **vars(receipt))


@api.post("/verdicts/undo", status_code=204, dependencies=MODERATE)
def undo(body: UndoIn, replica: ThisReplica, caller: ThisCaller) -> None:
    """Take back the caller's own feedback on a decision. An admin may name another's."""
    key = caller.key
    replica.desk.undo(body.decision_id, key.communities, key.id, body.revision, caller.may("admin"))


@api.post("/try", dependencies=MODERATE)
async def trial(
    body: TrialIn, replica: ThisReplica, community: Community, caller: ThisCaller
) -> TrialOut:
    """What today's model makes of a text, and of each of its parts. Nothing is stored."""
    replica.keyring.limits.owe(caller.key, len(explaining.parts_of(body.text)))
    whole, parts = await explaining.explain(replica.batcher, body.text, community)
    return TrialOut(**vars(whole), decided_by=whole.decided_by, parts=parts)


@api.get("/stats", dependencies=MODERATE)
def stats(replica: ThisReplica, community: Community, days: Days = 30) -> Stats:
    """Volume by UTC day, and the error rates that the audits show, with 95% intervals."""
    return replica.desk.stats(community, days)


@api.get("/alerts", dependencies=MODERATE)
def alerts(replica: ThisReplica, community: Community) -> AlertsOut:
    """Floods of labels that went against the model, and withheld shares that need a look."""
    floods = map(AlertOut.of_flood, replica.desk.alerts(community))
    return AlertsOut(alerts=[*floods, *map(AlertOut.of, replica.desk.guard_alerts(community))])


@api.delete("/alerts", status_code=204, dependencies=ADMIN)
def dismiss(replica: ThisReplica, community: Community) -> None:
    """Dismiss them."""
    replica.desk.dismiss_alerts(community)
