"""Routes that control the tunings of the encoder, which all communities share."""

from datetime import datetime

from pydantic import BaseModel, Field

from tactful.bandit.policy import tunable
from tactful.errors import Invalid
from tactful.store.queries import communities
from tactful.store.transactions import tunings as stored
from tactful.store.transactions.tunings import State
from tactful_service.routes.common import (
    ADMIN,
    MODERATE,
    OPERATOR,
    Changing,
    Community,
    ThisReplica,
    router,
)
from tactful_service.schemas.site import Body

api = router("tuning")


class Sharing(Body):
    tunes_encoder: bool = Field(description="The shared encoder may learn from its labels.")


class CheckOut(BaseModel):
    community: str
    labels: int = Field(description="Its newest, which the tuning did not see.")
    loss_before: float = Field(description="Mean log loss on them.")
    loss_after: float


class TuningOut(BaseModel):
    id: str
    state: State
    created_at: datetime
    progress: float = Field(description="From 0 to 1.")
    labels: int = Field(description="How many it trains on.")
    detail: str | None = Field(description="Why it was rejected, failed or was retired.")
    checks: list[CheckOut] | None


class TuningsOut(BaseModel):
    tunings: list[TuningOut]


@api.get("/sharing", dependencies=MODERATE)
def sharing(replica: ThisReplica, community: Community) -> Sharing:
    """Return whether the encoder that all communities share learns from this one's labels."""
    return Sharing(tunes_encoder=replica.read(communities.get, community).tunes_encoder)


@api.put("/sharing", dependencies=ADMIN)
def set_sharing(body: Sharing, community: Community, changing: Changing) -> Sharing:
    """Opt in or out. Opting out retires a tuned encoder that has learned from the community."""
    with changing() as connection:
        communities.set_tunes_encoder(connection, community, body.tunes_encoder)
    return body


@api.get("/tunings", dependencies=OPERATOR)
def tunings(replica: ThisReplica) -> TuningsOut:
    """List the last 20 tunings of the encoder, newest first."""
    newest = replica.read(stored.find, limit=20)
    return TuningsOut(tunings=[TuningOut(**vars(each)) for each in newest])


@api.post("/tunings", status_code=202, dependencies=OPERATOR)
def tune(replica: ThisReplica) -> TuningOut:
    """Tune the encoder now. If a tuning is under way, the answer is that one."""
    if tunable(replica.policy) is None:
        raise Invalid(f"the policy {replica.policy.name} has no shared encoder to tune")
    return TuningOut(**vars(replica.write(stored.request)))
