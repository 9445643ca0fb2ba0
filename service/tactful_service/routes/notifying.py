"""Routes that set where a community's people are notified, and try it."""

from dataclasses import replace

from fastapi import Request

from tactful.errors import Invalid
from tactful.store.transactions import notifications
from tactful_service.http.addresses import root_url
from tactful_service.routes.common import OPERATOR, Changing, Community, ThisReplica, router
from tactful_service.schemas.settings import NotificationsIn, NotificationsOut
from tactful_worker import notification_messages as messages

api = router("settings")


@api.get("/notifications", dependencies=OPERATOR)
def channel(replica: ThisReplica, community: Community) -> NotificationsOut:
    """Return where people are told of urgent comments, and of a queue that waits too long."""
    return NotificationsOut(**vars(replica.read(notifications.get, community)))


@api.put("/notifications", dependencies=OPERATOR)
def set_channel(
    body: NotificationsIn,
    request: Request,
    replica: ThisReplica,
    community: Community,
    changing: Changing,
) -> NotificationsOut:
    """Set where people are notified. No address switches it off."""
    root = root_url(request, replica.settings.public_url)
    settings = vars(body) | {"addresses": list(dict.fromkeys(body.addresses or ()))}
    settings["console_url"] = body.console_url or f"{root}console/"
    with changing() as connection:
        saved = notifications.configure(connection, community, settings)
    return NotificationsOut(**vars(saved))


@api.post("/notifications/test", status_code=204, dependencies=OPERATOR)
def try_channel(
    replica: ThisReplica, community: Community, body: NotificationsIn | None = None
) -> None:
    """Send a test message to each address in the body, or without one to each that is saved."""
    tried = replica.read(notifications.get, community)
    if body:
        link = body.console_url or tried.console_url
        tried = replace(tried, addresses=body.addresses or (), console_url=link)
    if not tried.addresses:
        raise Invalid("there is no address to send it to")
    failed = messages.send(tried.addresses, messages.trial(tried))
    if failed:
        raise Invalid(messages.failure(failed))
