"""Take Discourse's webhooks: posts to decide on, and its moderators' verdicts.

A post is public by then, so withholding it is a reversal, which the worker carries out.
"""

import asyncio
from typing import Annotated, Literal

import sqlalchemy as sa
from fastapi import Request
from pydantic import BaseModel, Field

from tactful.moderation.records import Comment, Role
from tactful.settings import MAX_TEXT_BYTES
from tactful.store.queries import decisions
from tactful.store.transactions import platforms, reversals
from tactful.store.transactions.intake import Feedback, Sender
from tactful.store.transactions.platforms import Discourse, Review
from tactful_service.compatible import signatures
from tactful_service.envelopes import DISCOURSE
from tactful_service.http.bodies import BytesRoute
from tactful_service.operations import moderation
from tactful_service.replica import Replica
from tactful_service.routes.common import Community, ThisCaller, ThisReplica, needs, router
from tactful_service.schemas.site import OwnKey

api = router("platforms", route_class=BytesRoute)

REGULAR, TRUSTED = 1, 3  # a post's type, and the trust level of a regular member
_POSTED = ("post_created", "post_edited", "post_recovered")
# A flagged post is "approved" when the flag was right.
_LABELS: dict[int | str, Literal["ok", "toxic"]] = {1: "toxic", 2: "ok"}
_LABELS |= {"approved": "toxic", "rejected": "ok"}

_Number = Annotated[int, Field(gt=-(2**62), lt=2**62)]


class Post(BaseModel):
    id: _Number
    raw: str = ""
    user_id: int | None = None
    username: OwnKey = None
    post_type: int = REGULAR
    topic_archetype: str | None = None
    topic_title: str | None = None
    staff: bool = False
    trust_level: int | None = None

    @property
    def is_public_comment(self) -> bool:
        by_a_person = self.user_id is not None and self.user_id > 0
        return (
            by_a_person and self.post_type == REGULAR and self.topic_archetype != "private_message"
        )

    def comment(self, community: str, forum: str) -> Comment:
        role: Role = "trusted" if (self.trust_level or 0) >= TRUSTED else "member"
        text = self.raw.replace("\0", " ").encode()[:MAX_TEXT_BYTES].decode(errors="ignore")
        return Comment(
            text.strip(),
            community,
            str(self.id),
            self.username,
            author_role="staff" if self.staff else role,
            thread=(self.topic_title or "").replace("\0", " ")[:1000] or None,
            url=f"{forum}/p/{self.id}",
        )


class Reviewable(BaseModel):
    id: _Number
    type: str
    status: int | str
    post_id: _Number | None = None
    version: _Number = 0


class DiscourseEvent(BaseModel):
    post: Post | None = None
    reviewable: Reviewable | None = None


@api.post(DISCOURSE, status_code=204, dependencies=[*needs("decide"), *needs("feedback")])
async def webhook(
    request: Request, replica: ThisReplica, community: Community, caller: ThisCaller
) -> None:
    """Take an event from Discourse, which signs it and sends the key as `?key=`."""
    header = "x-discourse-event-signature"
    forum = await signatures.checked(request, replica, community, Discourse, header)
    event = await signatures.parsed(request, DiscourseEvent)
    is_posted = request.headers.get("x-discourse-event") in _POSTED
    if event.post and is_posted and event.post.is_public_comment:
        if (comment := event.post.comment(community, forum.url)).text:
            [decision] = await replica.batcher.submit([comment], finish=True)
            if decision.action == "withhold" and decision.ground != "label":
                await asyncio.to_thread(replica.write, reversals.withhold_once, decision.id)
    elif event.reviewable:
        await asyncio.to_thread(_learn, replica, community, event.reviewable, caller.sender())


def _learn(replica: Replica, community: str, reviewed: Reviewable, sender: Sender) -> None:
    label = _LABELS.get(reviewed.status) if reviewed.type == "ReviewableFlaggedPost" else None
    if label is None or replica.read(
        platforms.is_own, Review(community, reviewed.id, reviewed.version)
    ):
        return
    if id := replica.read(_flagged_text, community, str(reviewed.post_id), label == "toxic"):
        moderation.take_feedback(replica, [Feedback(id, label)], sender)


def _flagged_text(connection: sa.Connection, community: str, post: str, toxic: bool) -> str | None:
    """Return the decision that a review is about. Its author may have mended the post since."""
    texts = decisions.listed(connection, decisions.under_id(connection, community, post))
    flagged = [
        row for row in texts if toxic and row.action == "withhold" and row.verdict is not False
    ]
    return next((row.id for row in [*flagged, *texts]), None)
