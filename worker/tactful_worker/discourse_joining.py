"""Test the key of a forum that has been joined, and find the last post from before then."""

import asyncio
import time
from dataclasses import replace
from functools import partial

from tactful.process.scheduler import Scheduler
from tactful.store.db.database import Database
from tactful.store.queries import decisions, site_warnings
from tactful.store.transactions import platforms
from tactful.store.transactions.platforms import Discourse, ForumProgress
from tactful_worker.discourse_api import KEY_WARNING, Forum, ForumFault

AGAIN_S = 60  # after a failure, unless the settings change


class ForumTests:
    def __init__(self, database: Database, scheduler: Scheduler) -> None:
        self._database, self._scheduler = database, scheduler
        self._failed: dict[str, tuple[Discourse, float]] = {}

    def start(self) -> None:
        """Start the tests that are due, each in a thread of its own."""
        with self._database.read() as connection:
            untested = {
                name: settings
                for name, settings in platforms.forums(connection).items()
                if not platforms.progress(connection, name).is_key_tested
            }
        for name, settings in untested.items():
            tried, tried_at = self._failed.get(name, (None, 0))
            if settings != tried or time.monotonic() > tried_at + AGAIN_S:
                test = partial(self._run, name, settings)
                self._scheduler.spawn(f"forum {name}", test, "webhook")

    def _run(self, community: str, settings: Discourse) -> None:
        try:
            asyncio.run(self._test(community, settings))
        except ForumFault as fault:
            self._failed[community] = settings, time.monotonic()
            warning = f"Tactful cannot flag the forum's posts: {fault}."
        else:
            self._failed.pop(community, None)
            warning = ""
        with self._database.write() as connection:
            if platforms.get(connection, community, Discourse) != settings:
                return
            if warning:
                site_warnings.note(connection, community, KEY_WARNING, warning)
            else:
                tested = partial(replace, is_key_tested=True)
                platforms.advance(connection, community, settings.url, tested)
                site_warnings.end(connection, community, KEY_WARNING)

    async def _test(self, community: str, settings: Discourse) -> None:
        with self._database.read() as connection:
            progress = platforms.progress(connection, community)
        async with Forum.open(settings) as forum:
            await forum.test_reading()
            if progress.checked_up_to is None:
                since = progress.joined_at or self._last_decision_at(community)
                last = await _last_post_before(forum, since)
                begin = partial(ForumProgress.up_to, post=last, edits_until=since)
                with self._database.write() as connection:
                    platforms.advance(connection, community, settings.url, begin)
            await forum.test_key()

    def _last_decision_at(self, community: str) -> float:
        newest = next(decisions.newest_first(self._database, community, 1), None)
        return newest[0].created_at if newest else time.time()


async def _last_post_before(forum: Forum, moment: float) -> int:
    before = None
    while page := await forum.latest(before):
        earlier = [post.id for post in page if post.created_at.timestamp() < moment]
        if earlier:
            return max(earlier)
        oldest = min(post.id for post in page)
        if oldest == before:  # Older releases of Discourse list the post that is named too.
            break
        before = oldest
    return before - 1 if before else 0
