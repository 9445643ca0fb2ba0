"""Routes that join a community to Coral or to Discourse."""

from typing import Annotated

from pydantic import BaseModel, Field, HttpUrl

from tactful.errors import Conflict
from tactful.store.queries import feeds
from tactful.store.transactions import platforms
from tactful.store.transactions.platforms import Coral, Discourse
from tactful_service.routes.common import ADMIN, OPERATOR, Changing, Community, ThisReplica, router
from tactful_service.schemas.site import Body, Name

api = router("platforms")

_Token = Annotated[str, Field(pattern=r"^[!-~]{1,256}$")]


class CoralIn(Body):
    secret: Name = Field(description="The phase's signing secret, from Coral.")


class DiscourseIn(Body):
    url: Annotated[HttpUrl, Field(strict=False, description="The forum's address.")]
    secret: Name = Field(description="The webhook's secret.")
    api_key: _Token
    api_username: _Token = Field("system", description="A member of staff.")


class PlatformsOut(BaseModel):
    coral: bool
    discourse: str | None = Field(description="The forum's address. No secret is ever shown.")


@api.get("/platforms", dependencies=ADMIN)
def joined(replica: ThisReplica, community: Community) -> PlatformsOut:
    """Say which platforms a community is joined to."""
    with replica.database.read() as connection:
        coral = platforms.get(connection, community, Coral)
        forum = platforms.get(connection, community, Discourse)
    return PlatformsOut(coral=coral is not None, discourse=forum.url if forum else None)


@api.put("/platforms/coral", status_code=204, dependencies=ADMIN)
def join_coral(body: CoralIn, community: Community, changing: Changing) -> None:
    """Save the secret with which Coral signs its requests."""
    with changing() as connection:
        platforms.join(connection, community, Coral(body.secret.strip()))


@api.delete("/platforms/coral", status_code=204, dependencies=ADMIN)
def leave_coral(replica: ThisReplica, community: Community) -> None:
    """Forget Coral's secret."""
    replica.write(platforms.leave, community, Coral)


@api.put("/platforms/discourse", status_code=204, dependencies=OPERATOR)
def join_discourse(body: DiscourseIn, community: Community, changing: Changing) -> None:
    """Join a forum. The community's reversals then go there, in place of a webhook."""
    forum = Discourse(**vars(body) | {"url": str(body.url).rstrip("/")})
    with changing() as connection:
        is_new = platforms.get(connection, community, Discourse) is None
        if is_new and feeds.get(connection, community).url:
            raise Conflict("this community has a webhook; clear its address first")
        platforms.join(connection, community, forum)
        feeds.set_webhook(connection, community, forum.url, skip_backlog=is_new)


@api.delete("/platforms/discourse", status_code=204, dependencies=OPERATOR)
def leave_discourse(replica: ThisReplica, community: Community) -> None:
    """Forget the forum's key and secret, and send it nothing more."""
    with replica.database.write() as connection:
        if platforms.leave(connection, community, Discourse):
            feeds.set_webhook(connection, community, None, skip_backlog=True)
