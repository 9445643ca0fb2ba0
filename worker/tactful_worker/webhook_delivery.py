"""Deliver reversals to each community's webhook or forum, in order, until accepted."""

import asyncio
import functools
import time
from contextlib import suppress

import httpx
import sqlalchemy as sa

from tactful.process.loopback import may_proxy
from tactful.process.scheduler import Scheduler
from tactful.store.db.database import Database
from tactful.store.queries import feeds
from tactful.store.queries.feeds import Feed
from tactful.store.queries.job_leases import JobLease, LeaseLost
from tactful.store.transactions import platforms, reversals
from tactful.store.transactions.reversals import Reversal
from tactful_worker import webhook_request
from tactful_worker.discourse_api import Forum
from tactful_worker.discourse_flags import Flags
from tactful_worker.metrics import TrainerMetrics
from tactful_worker.webhook_request import Failure

LEASE_S = 30  # if a worker dies, another takes over its webhook after this long
TURN_S = 10  # after this long, a community with more to deliver makes room for others
AT_ONCE = 200  # the most communities that one worker delivers for at a time
_JOB = "webhook "


class WebhookSender:
    """Deliveries, in a thread for each community, so that a slow site holds up only itself."""

    def __init__(self, database: Database, metrics: TrainerMetrics, scheduler: Scheduler) -> None:
        self._database, self._metrics, self._scheduler = database, metrics, scheduler
        self._tls = functools.cache(httpx.create_ssl_context)

    def deliver(self) -> float | None:
        """Start the deliveries that are due, oldest first. Return the seconds until the next."""
        with self._database.read() as connection:
            behind = feeds.behind(connection)
            backlog = sum(feeds.count_undelivered(connection, feed) for feed in behind)
        self._metrics.undelivered.set(backlog)
        now = time.time()
        for feed in sorted(behind, key=lambda feed: feed.tried_at):
            if feed.is_due(now) and len(self._scheduler.running(_JOB)) < AT_ONCE:
                turn = functools.partial(self._take_turn, feed.community)
                self._scheduler.spawn(_JOB + feed.community, turn, "webhook")
        return min((max(1, feed.due_at - now) for feed in behind if not feed.gone), default=None)

    def _take_turn(self, community: str) -> None:
        with suppress(LeaseLost), JobLease(self._database, _JOB + community, LEASE_S) as lease:
            asyncio.run(self._deliver_in_order(community, lease))

    async def _deliver_in_order(self, community: str, lease: JobLease) -> None:
        """Deliver until the feed is empty, a delivery fails, or the turn is over."""
        with self._database.read() as connection:
            first = feeds.get(connection, community)
            forum = platforms.get(connection, community, platforms.Discourse)
        if first.url is None or not first.is_due(time.time()):
            return
        feed: Feed | None = first
        end = time.monotonic() + TURN_S
        async with httpx.AsyncClient(verify=self._tls(), trust_env=may_proxy(first.url)) as http:
            while feed and time.monotonic() < end and not self._scheduler.stopping.is_set():
                reversal = self._next(feed)
                if reversal is None:  # Any others were erased or superseded.
                    with lease.write() as connection:
                        feeds.advance(connection, feed, delivered=max(feed.last, feed.delivered))
                    return
                if forum:
                    failure = await Flags(Forum(http, forum), self._database).apply(reversal)
                else:
                    secret = feed.secret or ""
                    failure = await webhook_request.post(http, first.url, secret, reversal)
                with lease.write() as connection:
                    if failure:
                        self._note_failure(connection, feed, failure)
                        return
                    reversals.mark_heard(connection, [reversal])
                    done = {"delivered": reversal.number, "failures": 0, "error": None}
                    feed = feeds.advance(connection, feed, **done)

    def _next(self, feed: Feed) -> Reversal | None:
        """Read the next reversal just before it is sent, as its comment may be edited or erased."""
        with self._database.read() as connection:
            return next(iter(reversals.after(connection, feed.community, feed.delivered, 1)), None)

    def _note_failure(self, connection: sa.Connection, feed: Feed, failure: Failure) -> None:
        self._metrics.webhook_errors.inc()
        feeds.advance(
            connection,
            feed,
            due_at=time.time() + failure.wait_s(feed.failures),
            failures=feed.failures + 1,
            error=failure.cause,
            gone=failure.gone,
        )
