"""Take Discourse's webhooks: posts to decide on, and its moderators' verdicts.

A post is public by then, so withholding it is a reversal, which the worker carries out.
"""

from fastapi import Request
from pydantic import BaseModel

from tactful.errors import Unavailable
from tactful.store.transactions.platforms import Discourse
from tactful_service.compatible import signatures
from tactful_service.compatible.discourse_posts import Posts
from tactful_service.compatible.discourse_reading import Reader
from tactful_service.compatible.discourse_verdicts import Verdicts
from tactful_service.envelopes import DISCOURSE
from tactful_service.http.bodies import BytesRoute
from tactful_service.routes.common import Community, ThisCaller, ThisReplica, needs, router
from tactful_worker.discourse_api import Forum, ForumFault, Post, Reviewable

api = router("platforms", route_class=BytesRoute)


class DiscourseEvent(BaseModel):
    post: Post | None = None
    reviewable: Reviewable | None = None


@api.post(DISCOURSE, status_code=204, dependencies=[*needs("decide"), *needs("feedback")])
async def webhook(
    request: Request, replica: ThisReplica, community: Community, caller: ThisCaller
) -> None:
    """Take an event from Discourse, which signs it and sends the key as `?key=`."""
    header = "x-discourse-event-signature"
    settings = await signatures.checked(request, replica, community, Discourse, header)
    event = await signatures.parsed(request, DiscourseEvent)
    name = request.headers.get("x-discourse-event")
    async with Forum.open(settings) as forum:
        posts = Posts(Reader(replica, community, forum, request.app.state.forum_facts))
        verdicts = Verdicts(posts, caller.sender())
        if event.reviewable:
            try:
                await verdicts.take_review(event.reviewable)
            except ForumFault as fault:  # Discourse may send it again.
                raise Unavailable(str(fault)) from None
        elif event.post and name == "post_destroyed":
            await verdicts.take_deletion(event.post)
        elif event.post and name in ("post_created", "post_edited", "post_recovered"):
            if name == "post_recovered":
                await verdicts.take_recovery(event.post)
            await posts.check_or_keep(event.post, is_edited=name != "post_created")
