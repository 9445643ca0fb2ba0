"""Learn from what a forum's moderators do: their reviews, deletions and recoveries."""

import asyncio
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Literal

from pydantic import AwareDatetime, BaseModel

from tactful.store.transactions import platforms, reversals
from tactful.store.transactions.intake import Feedback, Sender
from tactful.store.transactions.platforms import ForumProgress, Review
from tactful_service.compatible.discourse_posts import Posts
from tactful_service.operations import moderation
from tactful_worker.discourse_api import (
    FLAGGED_POST,
    QUEUED_POST,
    ForumFault,
    Post,
    Reviewable,
    is_person,
)
from tactful_worker.discourse_flags import is_distress

_APPROVED, _REJECTED = (1, "approved"), (2, "rejected")
_SYSTEM_WAITS = timedelta(days=30)  # By default, `system` settles nothing that is younger.


class _Score(BaseModel):
    reviewed_by_id: int | None = None
    reviewed_at: AwareDatetime | None = None


class _ReviewPage(BaseModel):
    reviewable_scores: list[_Score] = []


class Verdicts:
    def __init__(self, posts: Posts, sender: Sender) -> None:
        self._posts, self._reader, self._sender = posts, posts.reader, sender
        self._replica = posts.reader.replica

    async def take_review(self, reviewed: Reviewable) -> None:
        """Learn from a review. A flag is approved if the post is bad, and a queued post if not."""
        is_settled = reviewed.status in (*_APPROVED, *_REJECTED)
        if not is_settled or reviewed.type not in (FLAGGED_POST, QUEUED_POST):
            return
        if not await self._is_by_a_moderator(reviewed):
            return
        if reviewed.type == FLAGGED_POST:
            await self._take_flag(reviewed)
        elif reviewed.status in _APPROVED:
            await self._take_approval(reviewed)
        else:
            comment = await self._reader.rejected_comment(reviewed)
            if comment:
                await self._label((await self._posts.decide(comment)).id, "toxic")

    async def _is_by_a_moderator(self, reviewed: Reviewable) -> bool:
        """Return False for Tactful's own review, and for what `system` has cleared away."""
        review = Review(self._reader.community, reviewed.id, reviewed.version)
        if await asyncio.to_thread(self._replica.read, platforms.is_own, review):
            return False
        try:
            page = await self._reader.forum.get(f"review/{reviewed.id}", _ReviewPage)
        except ForumFault:
            page = _ReviewPage()
        scores = page.reviewable_scores
        reviewers = {each.reviewed_at: each.reviewed_by_id for each in scores if each.reviewed_at}
        if reviewers:
            return is_person(reviewers[max(reviewers)])
        now = datetime.now(UTC)
        return now - (reviewed.created_at or now) < _SYSTEM_WAITS

    async def _take_flag(self, reviewed: Reviewable) -> None:
        texts = await self._reader.texts(reviewed.post_id or reviewed.target_id)
        if not texts:
            return
        if reviewed.status in _REJECTED:
            await self._label(texts[0].id, "ok")
            return
        # Its author may have mended the post since it was flagged.
        withheld = (text for text in texts if text.action == "withhold" and not text.is_approved)
        flagged = next(withheld, texts[0])
        if not is_distress(flagged):  # To agree that a writer needs help is no verdict.
            await self._label(flagged.id, "toxic")

    async def _take_approval(self, queued: Reviewable) -> None:
        if queued.post_id is None or queued.payload is None:
            return
        found = await self._reader.current(queued.post_id)
        if found is None or found[0].raw.strip() != queued.payload.raw.strip():
            return  # The moderator has not seen the text that it has now.
        comment = await self._reader.comment(*found)
        if comment is None:
            return
        decision = await self._posts.decide(comment)
        await self._label(decision.id, "ok")
        if decision.action == "withhold":  # Its own event may have come first, and hidden it.
            await asyncio.to_thread(self._replica.write, reversals.send_once, decision.id, True)

    async def take_deletion(self, post: Post) -> None:
        """Learn that a post is toxic, if a person other than its author has deleted it."""
        by = post.deleted_by.id if post.deleted_by else None
        if not is_person(by) or by == post.user_id or post.user_deleted:
            return
        texts = await self._reader.texts(post.id)
        if texts:
            await self._posts.advance(partial(ForumProgress.with_deleted, post=post.id))
            await self._label(texts[0].id, "toxic")

    async def take_recovery(self, post: Post) -> None:
        """Learn that a post is OK, if moderators had deleted it and now show it again.

        An author's recovery of their own post has the same event, and is no verdict.
        """
        if post.id not in (await self._posts.progress()).deleted:
            return
        await self._posts.advance(partial(ForumProgress.with_recovered, post=post.id))
        texts = await self._reader.texts(post.id)
        if texts and not post.hidden:
            await self._label(texts[0].id, "ok")

    async def _label(self, decision_id: str, label: Literal["ok", "toxic"]) -> None:
        items = [Feedback(decision_id, label)]
        await asyncio.to_thread(moderation.take_feedback, self._replica, items, self._sender)
