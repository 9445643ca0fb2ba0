"""This module delivers reversals to each community's webhook or forum, in order, until accepted."""

import asyncio
import functools
import logging
import threading
import time

import httpx

from tactful.proxies import may_proxy
from tactful.store import platforms
from tactful.store.comments import feeds, reversals
from tactful.store.comments.feeds import Feed
from tactful.store.comments.reversals import Reversal
from tactful.store.db.database import Database
from tactful_worker import webhook_request
from tactful_worker.discourse_flags import Forum
from tactful_worker.metrics import TrainerMetrics
from tactful_worker.webhook_request import Failure

log = logging.getLogger(__name__)

LEASE_S = 30  # if a worker dies, another takes over its webhook after this long
TURN_S = 10  # after this long, a community with more to deliver makes room for others
AT_ONCE = 200  # the most communities that one worker delivers for at a time


class Courier:
    """Each community has a thread while it delivers, so a slow site holds up only itself."""

    def __init__(
        self, database: Database, metrics: TrainerMetrics, stop: threading.Event | None = None
    ) -> None:
        self._database, self._metrics, self._stop = database, metrics, stop or threading.Event()
        self._turns: dict[str, threading.Thread] = {}
        self._tls = functools.cache(httpx.create_ssl_context)

    def deliver(self) -> None:
        """Start the deliveries that are due, those that have waited longest first."""
        self._turns = {name: turn for name, turn in self._turns.items() if turn.is_alive()}
        with self._database.read() as connection:
            behind = feeds.behind(connection)
            backlog = sum(feeds.count_undelivered(connection, feed) for feed in behind)
        self._metrics.undelivered.set(backlog)
        due = [f for f in behind if f.is_due(time.time()) and f.community not in self._turns]
        for feed in sorted(due, key=lambda f: f.tried_at)[: AT_ONCE - len(self._turns)]:
            turn = threading.Thread(target=self._run, args=[feed], name="webhook", daemon=True)
            self._turns[feed.community] = turn
            turn.start()

    def _run(self, feed: Feed) -> None:
        try:
            asyncio.run(self._turn(feed))
        except Exception:
            log.exception("delivering failed", extra={"community": feed.community})
            self._metrics.webhook_errors.inc()

    async def _turn(self, feed: Feed) -> None:
        """Take the feed's lease, and deliver until it is empty, one fails, or the turn is over."""
        held = self._advance(feed, due_at=time.time() + LEASE_S)
        end = time.monotonic() + TURN_S
        url = feed.url or ""
        with self._database.read() as connection:
            forum = platforms.get(connection, feed.community, platforms.Discourse)
        async with httpx.AsyncClient(verify=self._tls(), trust_env=may_proxy(url)) as http:
            while held and time.monotonic() < end and not self._stop.is_set():
                if (reversal := self._next(held)) is None:  # the rest were erased or superseded
                    self._advance(held, due_at=0, delivered=held.last)
                    return
                if forum:
                    failure = await Forum(http, self._database, forum).apply(reversal)
                else:
                    failure = await webhook_request.post(http, url, held.secret or "", reversal)
                if failure:
                    self._fail(held, failure)
                    return
                held = self._succeed(held, reversal)
        if held:
            self._advance(held, due_at=0)

    def _next(self, feed: Feed) -> Reversal | None:
        """Read the next reversal just before it is sent, as its comment may be edited or erased."""
        with self._database.read() as connection:
            return next(iter(reversals.after(connection, feed.community, feed.delivered, 1)), None)

    def _succeed(self, feed: Feed, reversal: Reversal) -> Feed | None:
        done = {"delivered": reversal.number, "failures": 0, "error": None}
        with self._database.write() as connection:
            reversals.mark_heard(connection, [reversal])
            return feeds.advance(connection, feed, due_at=time.time() + LEASE_S, **done)

    def _fail(self, feed: Feed, failure: Failure) -> None:
        self._metrics.webhook_errors.inc()
        about = {"community": feed.community, "cause": failure.cause}
        log.warning("the webhook failed", extra=about)
        state = {"failures": feed.failures + 1, "error": failure.cause, "gone": failure.gone}
        self._advance(feed, due_at=time.time() + failure.wait_s(feed.failures), **state)

    def _advance(self, feed: Feed, **values: object) -> Feed | None:
        with self._database.write() as connection:
            return feeds.advance(connection, feed, **values)
