"""Routes that read and change a community's settings."""

from dataclasses import asdict
from typing import Annotated

from fastapi import Query

from tactful.bandit.rewards import Rewards
from tactful.errors import Conflict
from tactful.store.queries import communities as stored
from tactful.store.queries import feeds, site_warnings
from tactful.store.transactions import platforms, privacy
from tactful_service.operations import moderation
from tactful_service.routes.common import (
    ADMIN,
    MODERATE,
    OPERATOR,
    Changing,
    Community,
    ThisReplica,
    router,
)
from tactful_service.schemas.settings import (
    ControlsBody,
    RetentionOut,
    RewardTable,
    WebhookIn,
    WebhookOut,
)

api = router("settings")


@api.get("/rewards")
def rewards(replica: ThisReplica, community: Community) -> RewardTable:
    """Return the reward that each outcome earns in a community."""
    return RewardTable.model_construct(**asdict(replica.read(stored.get, community).rewards))


@api.put("/rewards", dependencies=ADMIN)
def set_rewards(
    body: RewardTable, replica: ThisReplica, community: Community, changing: Changing
) -> RewardTable:
    """Set the rewards for future decisions. Earlier decisions keep the table that they had."""
    with changing() as connection:
        stored.set_rewards(connection, community, Rewards(**body.model_dump()))
    replica.models.refresh()
    return body


@api.get("/controls", dependencies=MODERATE)
def controls(replica: ThisReplica, community: Community) -> ControlsBody:
    """Return a community's controls."""
    return ControlsBody.of(replica.read(stored.get, community))


@api.patch("/controls", dependencies=ADMIN)
def set_controls(
    body: ControlsBody, replica: ThisReplica, community: Community, changing: Changing
) -> ControlsBody:
    """Change the controls that the body names, and leave the others as they are."""
    changes = body.model_dump(exclude_unset=True)
    toxic_cost = changes.pop("toxic_cost", None)
    with changing() as connection:
        stored.set_controls(connection, community, changes)
        if changes.get("adviser") == "off":
            site_warnings.end(connection, community, "adviser")
        if toxic_cost is not None:
            table = stored.get(connection, community).rewards.at_cost(toxic_cost)
            stored.set_rewards(connection, community, table)
    replica.models.refresh()
    return ControlsBody.of(replica.read(stored.get, community))


@api.get("/retention", dependencies=ADMIN)
def retention(
    replica: ThisReplica, community: Community, days: Annotated[float, Query(ge=0, le=1e4)]
) -> RetentionOut:
    """Say what keeping texts for so many days would delete. Nothing is changed."""
    found = replica.read(stored.find, [community])
    now = found[0].controls.retention_days if found else None
    texts = replica.read(privacy.past_retention, community, days)
    return RetentionOut(texts=texts, shorter=now is None or days < now)


@api.get("/webhook", dependencies=OPERATOR)
def webhook(replica: ThisReplica, community: Community) -> WebhookOut:
    """Return the webhook to which a community's reversals are sent."""
    return replica.read(moderation.webhook, community)


@api.put("/webhook", dependencies=OPERATOR)
def set_webhook(body: WebhookIn, community: Community, changing: Changing) -> WebhookOut:
    """Set the webhook.

    A null address stops deliveries. The secret is kept, and reversals wait for the next address.
    """
    url = str(body.url) if body.url else None
    with changing() as connection:
        if platforms.get(connection, community, platforms.Discourse):
            raise Conflict("this community's reversals go to Discourse; leave that first")
        feeds.set_webhook(connection, community, url, body.new_secret, body.skip_backlog)
        return moderation.webhook(connection, community)
