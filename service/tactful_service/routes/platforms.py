"""Routes that join a community to Coral or to Discourse, and that offer the WordPress plugin."""

import time
from dataclasses import replace
from typing import Annotated, Any

from fastapi import Response
from pydantic import AfterValidator, BaseModel, Field, HttpUrl, model_validator
from pydantic_core import PydanticCustomError

from tactful.errors import Conflict, Invalid
from tactful.store.queries import communities, feeds, site_warnings
from tactful.store.transactions import platforms
from tactful.store.transactions.platforms import Coral, Discourse, ForumProgress
from tactful_service.operations import wordpress_plugin
from tactful_service.routes.common import ADMIN, OPERATOR, Changing, Community, ThisReplica, router
from tactful_service.schemas.site import Body, Name
from tactful_worker.discourse_api import KEY_WARNING, READING_WARNING

api = router("platforms")

_ZIP = "application/zip"
SHORTEST_SECRET = 12  # Discourse takes none that is shorter.


def _webhook_secret(secret: str) -> str:
    if len(secret) < SHORTEST_SECRET:
        raise PydanticCustomError("short", "is too short: Discourse needs 12 characters")
    return secret


_Token = Annotated[str, Field(pattern=r"^[!-~]{1,256}$")]
_Secret = Annotated[Name, AfterValidator(_webhook_secret)]
_CategoryId = Annotated[int, Field(strict=False, ge=1, lt=2**31)]


class CoralIn(Body):
    secret: Name = Field(description="The phase's signing secret, from Coral.")


class DiscourseIn(Body):
    url: Annotated[HttpUrl, Field(strict=False, description="The forum's address.")]
    secret: _Secret = Field("", description="The webhook's secret. Unset: the one that is saved.")
    api_key: _Token = Field("", description="With the scope Global. Unset: the one that is saved.")
    api_username: _Token = Field("system", description="A member of staff.")
    private_categories: Annotated[list[_CategoryId], Field(max_length=1000)] = Field(
        [], description="The ids of the private categories that Tactful is to read."
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        """Take a form's empty field as one that is unset."""
        if isinstance(data, dict):
            return {name: value for name, value in data.items() if value is not None}
        return data

    def settings(self, saved: Discourse | None) -> Discourse:
        url = str(self.url).rstrip("/")
        secret, api_key = self.secret, self.api_key
        if saved and url in (saved.url, saved.shown_url):  # No saved key goes to another address.
            url = saved.url
            secret, api_key = secret or saved.secret, api_key or saved.api_key
        if not (secret and api_key):
            raise Invalid("a new forum needs the webhook's secret and an API key")
        return Discourse(url, secret, api_key, self.api_username, self.private_categories)


class PlatformsOut(BaseModel):
    coral: bool
    discourse: str | None = Field(description="The forum's address. No secret is ever shown.")
    discourse_private_categories: list[int] = Field([], description="Those that Tactful reads.")


@api.get("/platforms", dependencies=ADMIN)
def joined(replica: ThisReplica, community: Community) -> PlatformsOut:
    """Say which platforms a community is joined to."""
    with replica.database.read() as connection:
        coral = platforms.get(connection, community, Coral)
        forum = platforms.get(connection, community, Discourse)
    return PlatformsOut(
        coral=coral is not None,
        discourse=forum.shown_url if forum else None,
        discourse_private_categories=list(forum.private_categories) if forum else [],
    )


@api.get(
    "/platforms/wordpress.zip",
    dependencies=ADMIN,
    response_class=Response,
    responses={200: {"content": {_ZIP: {}}}},
)
def wordpress() -> Response:
    """Return the WordPress plugin, as a file to upload there."""
    headers = {"Content-Disposition": 'attachment; filename="tactful.zip"'}
    return Response(wordpress_plugin.zipped(), media_type=_ZIP, headers=headers)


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
    with changing() as connection:
        communities.hold(connection, community)
        saved = platforms.get(connection, community, Discourse)
        if saved is None and feeds.get(connection, community).url:
            raise Conflict("this community has a webhook; clear its address first")
        forum = body.settings(saved)
        progress = ForumProgress(joined_at=time.time())
        if saved and saved.url == forum.url:
            progress = replace(platforms.progress(connection, community), is_key_tested=False)
        platforms.join(connection, community, forum)
        platforms.put(connection, community, progress)
        feeds.set_webhook(connection, community, forum.url, skip_backlog=saved is None)


@api.delete("/platforms/discourse", status_code=204, dependencies=OPERATOR)
def leave_discourse(replica: ThisReplica, community: Community) -> None:
    """Forget the forum's key and secret, and send it nothing more."""
    with replica.database.write() as connection:
        communities.hold(connection, community)
        if platforms.leave(connection, community, Discourse):
            platforms.leave(connection, community, ForumProgress)
            for kind in (KEY_WARNING, READING_WARNING):
                site_warnings.end(connection, community, kind)
            feeds.set_webhook(connection, community, None, skip_backlog=True)
