"""A community's settings."""

from dataclasses import asdict
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, HttpUrl

from tactful.bandit.rewards import Rewards
from tactful.store.comments.reversals import Feed
from tactful.store.communities import Community as Head
from tactful_service.routes.common import (
    ADMIN,
    MODERATE,
    OPERATOR,
    Community,
    ThisCaller,
    ThisReplica,
    router,
)
from tactful_service.schemas.site import Body, Name, Reward

api = router("settings")


def _number(meaning: str, default: float | None = None, **limits: Any) -> Any:
    return Field(default, description=meaning, allow_inf_nan=False, **limits)


class RewardTable(Body):
    published_ok: Reward
    published_toxic: Reward
    withheld: Reward


class ControlsBody(Body):
    toxic_cost: float = _number(
        "One toxic comment published is as bad as so many good ones withheld.", 2, ge=1e-3, le=1e3
    )
    exploration: float | None = _number("Null: the service's.", ge=0, le=10)
    risk_ceiling: float | None = _number("Null: the service's.", gt=0, le=1)
    exploring: bool = True
    learning: bool = Field(True, description="False: feedback is kept, and waits.")
    explore_by_review: bool = Field(False, description="Hold what a draw would publish.")
    shadow: bool = Field(False, description="Publish all, and log what would have been done.")
    audit_share: float = _number("Of all decisions, drawn at random.", 0.02, ge=0, le=1)
    silence_hours: float | None = _number("Then silence is approval. Null: never.", gt=0, le=1e5)
    retention_days: float | None = _number("Of texts. 0: none. Null: for ever.", ge=0, le=1e4)
    rule: Name | None = Field(None, description="What a statement of reasons cites.")

    @classmethod
    def of(cls, head: Head) -> "ControlsBody":
        return cls.model_construct(toxic_cost=head.rewards.toxic_cost, **asdict(head.controls))


class WebhookIn(Body):
    url: Annotated[HttpUrl, Field(strict=False)] | None
    new_secret: bool = False
    skip_backlog: bool = Field(False, description="Never deliver the reversals that wait.")


class WebhookOut(BaseModel):
    url: str | None
    secret: str | None = Field(description="It signs each delivery.")
    undelivered: int
    error: str | None = Field(description="Of the last attempt.")

    @classmethod
    def of(cls, feed: Feed) -> Self:
        return cls(undelivered=feed.last - feed.delivered if feed.secret else 0, **vars(feed))


class CommunitiesOut(BaseModel):
    communities: list[str]


@api.get("/communities")
def communities(replica: ThisReplica, caller: ThisCaller) -> CommunitiesOut:
    """Those that the key is for."""
    return CommunitiesOut(communities=replica.steward.names(caller.key.communities))


@api.get("/rewards")
def rewards(replica: ThisReplica, community: Community) -> RewardTable:
    """What each outcome earns in a community."""
    return RewardTable.model_construct(**asdict(replica.steward.community(community).rewards))


@api.put("/rewards", dependencies=ADMIN)
def set_rewards(body: RewardTable, replica: ThisReplica, community: Community) -> RewardTable:
    """Set them for the decisions to come. Earlier decisions keep the table that they had."""
    replica.steward.set_rewards(community, Rewards(**body.model_dump()))
    return body


@api.get("/controls", dependencies=MODERATE)
def controls(replica: ThisReplica, community: Community) -> ControlsBody:
    """A community's settings."""
    return ControlsBody.of(replica.steward.community(community))


@api.patch("/controls", dependencies=ADMIN)
def set_controls(body: ControlsBody, replica: ThisReplica, community: Community) -> ControlsBody:
    """Change those that are named."""
    changes = body.model_dump(exclude_unset=True)
    toxic_cost = changes.pop("toxic_cost", None)
    replica.steward.set_controls(community, changes, toxic_cost)
    return controls(replica, community)


@api.get("/webhook", dependencies=OPERATOR)
def webhook(replica: ThisReplica, community: Community) -> WebhookOut:
    """Where a community's reversals are sent."""
    return WebhookOut.of(replica.steward.webhook(community))


@api.put("/webhook", dependencies=OPERATOR)
def set_webhook(body: WebhookIn, replica: ThisReplica, community: Community) -> WebhookOut:
    """A null address stops deliveries. The secret stays, and reversals wait for the next one."""
    url = str(body.url) if body.url else None
    return WebhookOut.of(
        replica.steward.set_webhook(community, url, body.new_secret, body.skip_backlog)
    )
