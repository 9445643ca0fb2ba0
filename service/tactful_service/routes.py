"""The routes: parse, one call, answer. Those that touch SQL run in threads."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from tactful.bandit.rewards import Rewards
from tactful.settings import DEFAULT_COMMUNITY
from tactful_service import problems, schemas
from tactful_service.bodies import JsonRoute
from tactful_service.replica import Replica


async def _replica(request: Request) -> Replica:
    replica: Replica = request.app.state.replica
    return replica


ThisReplica = Annotated[Replica, Depends(_replica)]
Community = Annotated[schemas.CommunityName, Query()]

# The gate checks the key. This only describes it, so that /docs offers to send one.
_key = Depends(HTTPBearer(auto_error=False))
api = APIRouter(route_class=JsonRoute, responses=problems.DOCUMENTED, dependencies=[_key])
probes = APIRouter(responses=problems.DOCUMENTED)


@api.post("/decide")
async def decide(body: schemas.CommentIn, replica: ThisReplica) -> schemas.DecisionOut:
    """Publish or withhold one comment. The decision is committed before it is answered."""
    [decision] = await replica.batcher.submit([body.comment()])
    return schemas.DecisionOut.of(decision)


@api.post("/decide/batch")
async def decide_batch(body: schemas.CommentsIn, replica: ThisReplica) -> schemas.DecisionsOut:
    """Decide up to 256 comments, answered in order."""
    made = await replica.batcher.submit([each.comment() for each in body.comments])
    return schemas.DecisionsOut(decisions=[schemas.DecisionOut.of(each) for each in made])


@api.post("/feedback", status_code=202)
def feedback(body: schemas.FeedbackIn, replica: ThisReplica) -> schemas.ReceiptOut:
    """A label or a reward for a decision. A repeat changes nothing; a different one replaces it."""
    [receipt] = replica.take_feedback([body.feedback()])
    return schemas.ReceiptOut(**vars(receipt))


@api.post("/feedback/batch", status_code=202)
def feedback_batch(body: schemas.FeedbacksIn, replica: ThisReplica) -> schemas.ReceiptsOut:
    """Up to 256 feedbacks, all or nothing."""
    receipts = replica.take_feedback([each.feedback() for each in body.feedback])
    return schemas.ReceiptsOut(feedback=[schemas.ReceiptOut(**vars(each)) for each in receipts])


@api.get("/model")
def model(replica: ThisReplica, community: Community = DEFAULT_COMMUNITY) -> schemas.ModelOut:
    """The model that this replica serves for a community."""
    head, pending = replica.served(community)
    return schemas.ModelOut(
        community=community,
        version=head.version,
        policy=replica.policy.name,
        feedback_seen=head.feedback_seen,
        pending=pending,
        tuning=head.tuning,
        warnings=replica.languages.warnings(community),
    )


@api.get("/rewards")
def rewards(replica: ThisReplica, community: Community = DEFAULT_COMMUNITY) -> schemas.RewardTable:
    """What each outcome earns in a community."""
    return schemas.RewardTable(**asdict(replica.community(community).rewards))


@api.put("/rewards")
def set_rewards(
    body: schemas.RewardTable, replica: ThisReplica, community: Community = DEFAULT_COMMUNITY
) -> schemas.RewardTable:
    """Set them for the decisions to come. Earlier decisions keep the table that they had."""
    replica.set_rewards(community, Rewards(**body.model_dump()))
    return body


@api.get("/sharing")
def sharing(replica: ThisReplica, community: Community = DEFAULT_COMMUNITY) -> schemas.Sharing:
    """Whether the encoder that all communities share learns from this one."""
    return schemas.Sharing(tunes_encoder=replica.community(community).tunes_encoder)


@api.put("/sharing")
def set_sharing(
    body: schemas.Sharing, replica: ThisReplica, community: Community = DEFAULT_COMMUNITY
) -> schemas.Sharing:
    """Opt in or out. Opting out retires a tuned encoder that has learned from the community."""
    replica.set_tunes_encoder(community, body.tunes_encoder)
    return body


@api.get("/tunings")
def tunings(replica: ThisReplica) -> schemas.TuningsOut:
    """The last 20 tunings of the encoder, newest first."""
    return schemas.TuningsOut(tunings=[schemas.TuningOut(**vars(t)) for t in replica.tunings()])


@api.post("/tunings", status_code=202)
def tune(replica: ThisReplica) -> schemas.TuningOut:
    """Tune the encoder now. If a tuning is under way, the answer is that one."""
    return schemas.TuningOut(**vars(replica.request_tuning()))


@api.get("/metrics", response_class=Response)
def metrics(replica: ThisReplica) -> Response:
    """For Prometheus."""
    return Response(generate_latest(replica.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@probes.get("/healthz")
async def healthz(replica: ThisReplica) -> schemas.Health:
    """The process and its threads are alive."""
    replica.check_alive()
    return schemas.Health()


@probes.get("/readyz")
def readyz(replica: ThisReplica) -> schemas.Health:
    """It can decide: it is alive, and the database answers."""
    replica.check_ready()
    return schemas.Health()
