"""Check the posts that no webhook has brought, by reading each forum's own list.

Discourse does not try a webhook again if nothing answered it. Every replica catches up. They share
their progress, and a post that two of them check gets one decision and one flag.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import partial

from fastapi import FastAPI

from tactful.store.queries import site_warnings
from tactful.store.transactions import platforms
from tactful.store.transactions.platforms import Discourse, ForumProgress
from tactful_service.compatible.discourse_posts import FAULTS, Posts
from tactful_service.compatible.discourse_reading import ForumFacts, Reader
from tactful_service.replica import Replica
from tactful_worker.discourse_api import PAGE, READING_WARNING, Forum, Post

log = logging.getLogger(__name__)

EVERY_S = 30.0
# Releases of Discourse differ on whether a page has the post that it is asked to end before.
_STEP = PAGE - 1
_SAVING = timedelta(seconds=1)  # A post that was updated this soon has not been edited.


@asynccontextmanager
async def running(app: FastAPI, replica: Replica) -> AsyncIterator[None]:
    """Catch up now and then, for the length of the block."""
    app.state.forum_facts = facts = ForumFacts()
    task = asyncio.create_task(_repeat(replica, facts))
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def _repeat(replica: Replica, facts: ForumFacts) -> None:
    rounds: dict[str, asyncio.Task[None]] = {}  # A slow forum holds up only itself.
    async with asyncio.TaskGroup() as group:
        while True:
            rounds = {name: task for name, task in rounds.items() if not task.done()}
            for name, settings in (await _forums(replica)).items():
                if name not in rounds:
                    rounds[name] = group.create_task(_round(replica, name, settings, facts))
            await asyncio.sleep(EVERY_S)


async def _forums(replica: Replica) -> dict[str, Discourse]:
    try:
        return await asyncio.to_thread(replica.read, platforms.forums)
    except Exception:
        log.exception("listing the forums failed")
        return {}


async def _round(replica: Replica, community: str, settings: Discourse, facts: ForumFacts) -> None:
    try:
        async with Forum.open(settings) as forum:
            posts = Posts(Reader(replica, community, forum, facts))
            try:
                if await _catch_up(posts):
                    await _check_waiting(posts)
                    await asyncio.to_thread(_end_warning, replica, community)
            except FAULTS as fault:
                await posts.warn(fault)
    except Exception:
        log.exception("catching up with a forum failed", extra={"community": community})


def _end_warning(replica: Replica, community: str) -> None:
    # An idle service writes nothing.
    if any(w.kind == READING_WARNING for w in replica.read(site_warnings.open_ones, community)):
        replica.write(site_warnings.end, community, READING_WARNING)


async def _catch_up(posts: Posts) -> bool:
    """Go through the list, from the oldest post not checked. Return whether the end was reached."""
    progress = await posts.progress()
    last = progress.checked_up_to
    if last is None:  # The worker has not reached the forum yet.
        return False
    forum = posts.reader.forum
    newest = await forum.latest()
    if not newest:
        return True
    ids = [post.id for post in newest]
    if min(ids) > last:
        # The first page is of the last posts that were checked, which may have been edited.
        for end in range(last, min(ids) + _STEP - 1, _STEP):
            page = [post for post in await forum.latest(before=end + 1) if post.id <= end]
            if not await _check_page(posts, page):
                return False
            await posts.advance(partial(ForumProgress.up_to, post=min(end, max(ids))))
    if not await _check_page(posts, newest):
        return False
    until = max(post.updated_at for post in newest).timestamp()
    if max(ids) > last or until > progress.edits_until:
        await posts.advance(partial(ForumProgress.up_to, post=max(ids), edits_until=until))
    return True


async def _check_page(posts: Posts, page: Sequence[Post]) -> bool:
    for post in sorted(page, key=lambda post: post.id):
        progress = await posts.progress()
        if post.id in progress.waiting:
            continue
        is_new = _is_new(post, progress)
        is_edited = _is_edited_since(post, progress.edits_until)
        if not (is_new or is_edited):
            continue
        # An earlier post without a decision has been erased, or was never to be read.
        is_due = is_edited if await posts.reader.texts(post.id) else is_new
        if is_due and not await posts.check_or_keep(post, is_edited):
            return False
    return True


def _is_new(post: Post, progress: ForumProgress) -> bool:
    if post.created_at.timestamp() < (progress.joined_at or 0):
        return False  # An import gives old posts new ids.
    return post.id > (progress.checked_up_to or 0) and post.id not in progress.checked


def _is_edited_since(post: Post, moment: float) -> bool:
    return post.updated_at > post.created_at + _SAVING and post.updated_at.timestamp() > moment


async def _check_waiting(posts: Posts) -> None:
    for id in (await posts.progress()).waiting:
        try:
            await posts.check_current(id, None, is_edited=True)
        except FAULTS:
            # It goes to the end, in case the fault lies with this one post.
            await posts.advance(partial(ForumProgress.with_waiting, post=id))
            raise
