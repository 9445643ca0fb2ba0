"""Models that describe a community's settings, and the versions of its model."""

from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, Field, HttpUrl
from pydantic_core import PydanticCustomError

from tactful.bandit.controls import AdviserMode
from tactful.store.queries.communities import Community
from tactful.store.queries.feeds import Feed
from tactful.store.transactions.notifications import WAIT_MINUTES
from tactful_service.schemas.site import Address, Body, CommunityName, Guidelines, Name, Reward
from tactful_worker import notification_messages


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
    audit_share: float = _number("Of the published; more of the withheld.", 0.02, ge=0, le=1)
    silence_hours: float | None = _number("Then silence is approval. Null: never.", gt=0, le=1e5)
    retention_days: float | None = _number("Of texts. 0: none. Null: for ever.", ge=0, le=1e4)
    rule: Name | None = Field(None, description="What a statement of reasons cites.")
    guidelines: Guidelines = Field(None, description="The community's rules, for the adviser.")
    adviser: AdviserMode = Field("off", description="advise: it teaches. act: it also reverses.")
    adviser_share: float = _number("The most that is picked for it.", 0.05, ge=0, le=1)

    @classmethod
    def of(cls, head: Community) -> "ControlsBody":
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
    def of(cls, feed: Feed, undelivered: int) -> Self:
        return cls(undelivered=undelivered if feed.secret else 0, **vars(feed))


def _notification_address(address: str) -> str:
    if not notification_messages.is_address(address):
        raise PydanticCustomError("address", "is not an address that Apprise knows")
    return address


class NotificationsIn(Body):
    addresses: (
        list[Annotated[str, Field(max_length=2048), AfterValidator(_notification_address)]] | None
    ) = Field(max_length=10, description="Apprise's, such as `mailtos://…` or `discord://…`.")
    with_text: bool = Field(False, description="Quote the first urgent comments.")
    wait_minutes: float | None = _number(
        "Notify once a flagged comment has waited so long. Null: never.", WAIT_MINUTES, gt=0, le=1e6
    )
    weekly: bool = Field(False, description="Also send the summary of `/progress` each week.")
    console_url: Address | None = Field(None, description="For links. Unset: by this request.")


class NotificationsOut(BaseModel):
    addresses: list[str]
    with_text: bool
    wait_minutes: float | None
    weekly: bool
    console_url: str | None
    error: str | None = Field(description="Of the last message.")


class RetentionOut(BaseModel):
    texts: int = Field(description="Those that this retention would delete now.")
    shorter: bool = Field(description="It is shorter than the one in force.")


class CommunityBody(Body):
    name: CommunityName


class DeletedOut(BaseModel):
    decisions: int


class CommunitiesOut(BaseModel):
    communities: list[str]


class VersionOut(BaseModel):
    version: int
    created_at: datetime
    feedback_seen: int
    rebuilt: bool


class VersionsOut(BaseModel):
    versions: list[VersionOut]
