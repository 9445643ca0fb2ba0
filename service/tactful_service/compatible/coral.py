"""An external moderation phase for Coral."""

from typing import Any

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from tactful.moderation.records import Comment, Role
from tactful.store.transactions.platforms import Coral
from tactful.store.transactions.recording import id_of_text
from tactful_service.compatible import signatures
from tactful_service.envelopes import CORAL
from tactful_service.http.bodies import BytesRoute
from tactful_service.routes.common import Community, ThisReplica, needs, router
from tactful_service.schemas.site import OptionalText, OwnKey, is_web_address

api = router("platforms", route_class=BytesRoute)

_ROLES: dict[str | None, Role] = {"STAFF": "staff", "MODERATOR": "staff", "ADMIN": "staff"}
_IN_HTML = (
    "Coral sends comments as HTML, so its moderators' feedback cannot find them. Set the phase's "
    "format to plain text."
)


class _Comment(BaseModel):
    body: OptionalText = None


class _Author(BaseModel):
    id: OwnKey = None
    role: str | None = None


class _Story(BaseModel):
    url: str | None = None


class Phase(BaseModel):
    comment: _Comment
    author: _Author = _Author()
    story: _Story = _Story()


@api.post(CORAL, dependencies=needs("decide"), responses={204: {"description": "Publish it."}})
async def phase(request: Request, replica: ThisReplica, community: Community) -> Response:
    """Decide on a comment for Coral, which signs the request and sends the key as `?key=`."""
    await signatures.checked(request, replica, community, Coral, "x-coral-signature")
    asked = await signatures.parsed(request, Phase)
    if not (text := asked.comment.body):  # It is only a picture.
        return Response(status_code=204)
    if text.startswith(("<div>", "<p>")):
        await replica.site_warnings.note(community, "Coral format", _IN_HTML)
    url = (asked.story.url or "")[:4096]
    comment = Comment(
        text,
        community,
        id_of_text(text),  # Coral sends no id, and its feedback has the same text.
        asked.author.id,
        author_role=_ROLES.get(asked.author.role, "member"),
        url=url if is_web_address(url) else None,
        shared=True,
    )
    [decision] = await replica.batcher.submit([comment])
    # Any status would end Coral's pipeline, and so skip the site's own later checks.
    if decision.action == "publish":
        return Response(status_code=204)
    reason = "COMMENT_DETECTED_SPAM" if decision.category == "spam" else "COMMENT_DETECTED_TOXIC"
    flag: dict[str, Any] = {"actionType": "FLAG", "reason": reason}
    return JSONResponse({"status": "SYSTEM_WITHHELD", "actions": [flag]})
