"""The routes that a site calls, and the probes."""

import asyncio
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from tactful.moderation import state, statements
from tactful.store import warnings
from tactful.store.queries import communities, decisions
from tactful.store.transactions import appeals, reports
from tactful.store.transactions import reversals as feed
from tactful.store.transactions.reversals import Reversal
from tactful_service.http import problems
from tactful_service.operations import moderation
from tactful_service.routes.common import (
    ALL_COMMUNITIES,
    Community,
    Find,
    NamedCommunity,
    ThisCaller,
    ThisReplica,
    needs,
    router,
)
from tactful_service.schemas import site

api = router("site")
probes = APIRouter(responses=problems.DOCUMENTED, tags=["probes"])


class ReportIn(site.About):
    reporter: site.OwnKey = Field(None, description="Each counts once for a comment.")
    reason: site.OptionalText = None


class ReportOut(BaseModel):
    reports: int


class AppealIn(site.About):
    message: site.OptionalText = None


class AppealStatus(BaseModel):
    status: state.AppealStatus


class ReversalsOut(BaseModel):
    reversals: list[Reversal]
    next: int = Field(description="Send it as `after` next time.")
    last: int = Field(0, description="The feed's newest number.")


@api.post("/decide", dependencies=needs("decide"))
async def decide(
    body: site.CommentIn, replica: ThisReplica, caller: ThisCaller, community: NamedCommunity
) -> site.DecisionOut:
    """Publish or withhold one comment. The decision is committed before it is answered."""
    [decision] = await replica.decide(caller, [body.comment(caller, community)])
    return site.DecisionOut.of(decision)


@api.post("/decide/batch", dependencies=needs("decide"))
async def decide_batch(
    body: site.CommentsIn, replica: ThisReplica, caller: ThisCaller, community: NamedCommunity
) -> site.DecisionsOut:
    """Decide on up to 256 comments. The answers come in the same order."""
    replica.keyring.limits.charge(caller.key, len(body.comments) - 1)
    made = await replica.decide(caller, [each.comment(caller, community) for each in body.comments])
    return site.DecisionsOut(decisions=[site.DecisionOut.of(each) for each in made])


@api.post("/preview", dependencies=needs("decide"))
async def preview(
    body: site.CommentIn, replica: ThisReplica, caller: ThisCaller, community: NamedCommunity
) -> site.PreviewOut:
    """Say what would become of a comment, to warn its author. Nothing is stored or counted."""
    comment = replace(body.comment(caller, community), origin="trial")
    [decision] = await replica.decide(caller, [comment])
    stored = await asyncio.to_thread(replica.read, communities.find, [comment.community])
    if stored and stored[0].controls.shadow:
        decision = decision.fixed("publish", decision.ground)
    explanation = statements.before_posting(decision)
    return site.PreviewOut(
        action=decision.action, category=decision.category, explanation=explanation
    )


@api.post("/feedback", status_code=202, dependencies=needs("feedback"))
def feedback(
    body: site.FeedbackIn, replica: ThisReplica, caller: ThisCaller, find: Find
) -> site.ReceiptOut:
    """Give a label or a reward for a decision. It is kept even if other feedback outranks it."""
    [receipt] = moderation.take_feedback(replica, [body.feedback(find(body))], caller.sender())
    return site.ReceiptOut(**vars(receipt))


@api.post("/feedback/batch", status_code=202, dependencies=needs("feedback"))
def feedback_batch(
    body: site.FeedbacksIn, replica: ThisReplica, caller: ThisCaller, find: Find
) -> site.ReceiptsOut:
    """Give up to 256 labels or rewards. Either all are stored, or none is."""
    replica.keyring.limits.charge(caller.key, len(body.feedback) - 1)
    items = [each.feedback(find(each)) for each in body.feedback]
    receipts = moderation.take_feedback(replica, items, caller.sender())
    return site.ReceiptsOut(feedback=[site.ReceiptOut(**vars(each)) for each in receipts])


@api.post("/reports", status_code=202, dependencies=needs("feedback"))
def report(body: ReportIn, replica: ThisReplica, caller: ThisCaller, find: Find) -> ReportOut:
    """Record a reader's report. It moves the comment up the review queue, and never trains."""
    id = find(body)
    with replica.database.write() as connection:
        locked = decisions.lock_current(connection, id, caller.key.communities)
        return ReportOut(reports=reports.report(connection, locked, body.reporter, body.reason))


@api.post("/appeals", status_code=202, dependencies=needs("feedback"))
def appeal(body: AppealIn, replica: ThisReplica, caller: ThisCaller, find: Find) -> AppealStatus:
    """Ask a moderator to look again. The outcome comes as a reversal. It is safe to repeat."""
    id = find(body)
    with replica.database.write() as connection:
        locked = decisions.lock_current(connection, id, caller.key.communities)
        return AppealStatus(status=appeals.lodge(connection, locked, body.message))


@api.get("/reversals", dependencies=needs("decide", "moderate"))
def reversals(
    replica: ThisReplica,
    caller: ThisCaller,
    community: Community,
    after: Annotated[int, Query(ge=0, lt=2**62)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> ReversalsOut:
    """List the comments that a moderator has published or withheld after all, oldest first.

    What a key with the scope `decide` fetches counts as told to the site.
    """
    if caller.may("decide") and not caller.session:
        found = moderation.poll(replica, community, after, limit)
    else:
        found = replica.read(feed.after, community, after, limit)
    last = replica.read(moderation.last_number, community)
    return ReversalsOut(reversals=found, next=found[-1].number if found else after, last=last)


@api.get("/model")
def model(replica: ThisReplica, community: Community) -> site.ModelOut:
    """Describe the model that this replica serves for a community."""
    served, pending = replica.pending(community)
    # A site's key may call this, so it names no other key.
    found = [
        each for each in replica.read(warnings.open_ones, community) if each.kind != "label_flood"
    ]
    return site.ModelOut(
        community=community,
        version=served.version,
        policy=replica.policy.name,
        feedback_seen=served.feedback_seen,
        pending=pending.feedback + pending.erasures,
        pending_erasures=pending.erasures,
        pending_rebuild=pending.rebuild,
        tuning=served.tuning,
        earlier_model=replica.catalogue.is_other(served.model),
        warnings=[each.message for each in found],
    )


@api.get("/metrics", response_class=Response, dependencies=[ALL_COMMUNITIES])
async def metrics(replica: ThisReplica) -> Response:
    """Return the metrics for Prometheus. This route needs no database."""
    return Response(generate_latest(replica.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@probes.get("/healthz")
async def healthz(replica: ThisReplica) -> site.Health:
    """Check that the process and its threads are alive."""
    replica.check_alive()
    return site.Health()


@probes.get("/readyz")
def readyz(replica: ThisReplica) -> site.Health:
    """Check that this replica can decide: it is alive, and the database answers."""
    replica.check_ready()
    return site.Health()
