"""Decide on a forum's posts, and ask the worker to hide or report them."""

import asyncio
from collections.abc import Callable
from functools import partial

from tactful.errors import Overloaded, Unavailable
from tactful.moderation.records import Comment, Decision
from tactful.store.queries import decisions
from tactful.store.transactions import platforms, reversals
from tactful.store.transactions.platforms import ForumProgress
from tactful_service.compatible.discourse_reading import Reader
from tactful_worker.discourse_api import READING_WARNING, ForumFault, Post, Topic
from tactful_worker.discourse_flags import is_distress

# After one of these, a post is checked later.
FAULTS = ForumFault, Overloaded, Unavailable


class Posts:
    def __init__(self, reader: Reader) -> None:
        self.reader, self._replica = reader, reader.replica

    async def progress(self) -> ForumProgress:
        read = self._replica.read
        return await asyncio.to_thread(read, platforms.progress, self.reader.community)

    async def advance(self, change: Callable[[ForumProgress], ForumProgress]) -> None:
        community, url = self.reader.community, self.reader.forum.settings.url
        await asyncio.to_thread(self._replica.write, platforms.advance, community, url, change)

    async def warn(self, fault: Exception) -> None:
        message = f"Tactful cannot check the forum's posts now, and will try again: {fault}."
        await self._replica.site_warnings.note(self.reader.community, READING_WARNING, message)

    async def check_or_keep(self, post: Post, is_edited: bool) -> bool:
        """Check a post from a webhook or the list. Return False if it has to wait."""
        try:
            if await self.reader.texts(post.id):
                # Events may come late and in any order, so this may be an earlier text.
                await self.check_current(post.id, post.topic, is_edited)
            else:
                await self._check(post, post.topic, is_edited)
        except FAULTS as fault:
            await self.advance(partial(ForumProgress.with_waiting, post=post.id))
            await self.warn(fault)
            return False
        return True

    async def check_current(self, id: int, topic: Topic | None, is_edited: bool) -> None:
        """Read a post from the forum, and check it."""
        found = await self.reader.current(id, topic)
        if found:
            await self._check(*found, is_edited)
        else:
            await self.advance(partial(ForumProgress.with_checked, post=id))

    async def _check(self, post: Post, topic: Topic, is_edited: bool) -> None:
        comment = await self.reader.comment(post, topic)
        if comment:
            decision = await self.decide(comment)
            await asyncio.to_thread(self._tell_forum, decision, post, is_edited)
        await self.advance(partial(ForumProgress.with_checked, post=post.id))

    async def decide(self, comment: Comment) -> Decision:
        [decision] = await self._replica.batcher.submit([comment], finish=True)
        return decision

    def _tell_forum(self, decision: Decision, post: Post, is_edited: bool) -> None:
        stored = self._replica.read(decisions.find, [decision.id]).get(decision.id)
        is_withheld = decision.action == "withhold"
        if stored and is_distress(stored):
            if (is_withheld or decision.urgent) and not decision.shadow:
                self._replica.write(reversals.send_once, decision.id)
        # A moderator may agree with a flag and keep the post, so a label alone hides nothing.
        elif is_withheld and (is_edited or decision.ground != "label"):
            # Any edit by its author shows a hidden post again, and removes its flags.
            is_shown_again = is_edited and post.can_be_flagged
            self._replica.write(reversals.send_once, decision.id, is_shown_again)
