"""Tell people of urgent comments, of raids, of a queue that waits too long, and of the week."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import sqlalchemy as sa

from tactful.bandit.worth import DAY_S
from tactful.process.scheduler import Scheduler
from tactful.store.db.database import Database
from tactful.store.queries import decisions, surges
from tactful.store.queries.job_leases import JobLease, LeaseLost
from tactful.store.transactions import notifications
from tactful.store.transactions.notifications import Channel
from tactful.store.views import progress, queue
from tactful_worker import notification_messages as messages
from tactful_worker.notification_messages import Message

log = logging.getLogger(__name__)

GATHER_S = 5  # An urgent comment waits this long for others to join its message.
QUIET_S = 600  # Those that come this soon after a message share the next one.
REMIND_S = DAY_S
LEASE_S, MAX_RETRY_S = 300, 600
AT_ONCE = 20
_JOB = "notification "


@dataclass(frozen=True)
class _Due:
    message: Message
    column: str  # of the channel, which records when this kind was sent
    urgent_ids: list[str] = field(default_factory=list)
    surges_until: float = 0  # It tells of the raids and dogpiles that were found until then.


class Notifier:
    """Messages, in a thread for each community, so that a slow service holds up only its own."""

    def __init__(self, database: Database, scheduler: Scheduler) -> None:
        self._database, self._scheduler = database, scheduler

    def sweep(self) -> float | None:
        """Start the messages that are due. Return the seconds until it must look again."""
        with self._database.read() as connection:
            channels = notifications.configured(connection)
            due = [each.community for each in channels if _due(connection, each, time.time())]
            is_gathering = any(notifications.unannounced(connection, c.community) for c in channels)
        for name in due:
            if len(self._scheduler.running(_JOB)) < AT_ONCE:
                self._scheduler.spawn(_JOB + name, partial(self._send, name), "train")
        return GATHER_S if is_gathering or any(each.failures for each in channels) else None

    def _send(self, community: str) -> None:
        """Send the message that is due. It is sent again only if it reached no address."""
        with suppress(LeaseLost), JobLease(self._database, _JOB + community, LEASE_S) as lease:
            with self._database.read() as connection:
                channel = notifications.get(connection, community)
                due = _due(connection, channel, time.time())
            if due is None:  # Another worker has just sent it.
                return
            failed = messages.send(channel.addresses, due.message)
            error = messages.failure(failed) if failed else None
            if failed:
                log.warning("a notification failed", extra={"community": community, "cause": error})
            if len(failed) == len(channel.addresses):
                wait_s = min(2.0 ** min(channel.failures + 1, 20), MAX_RETRY_S)
                state = {"due_at": time.time() + wait_s, "failures": channel.failures + 1}
            else:
                notifications.mark_announced(self._database, due.urgent_ids)
                state = {"due_at": 0, "failures": 0, due.column: time.time()}
            with lease.write() as connection:
                if due.surges_until and not state["failures"]:
                    surges.mark_announced(connection, community, due.surges_until)
                notifications.update(connection, community, error=error, **state)


def _due(connection: sa.Connection, channel: Channel, now: float) -> _Due | None:
    """Return the message that is due, if any. A time still to come is from a clock set back."""
    name = channel.community
    if not channel.addresses or now < channel.due_at <= now + MAX_RETRY_S:
        return None
    found = [each for each in surges.open_ones(connection, name) if not each.is_announced]
    until = max((each.found_at for each in found), default=0)
    if not 0 <= now - channel.urgent_at < QUIET_S:
        urgent = notifications.unannounced(connection, name)
        if urgent and abs(now - urgent[0].created_at) >= GATHER_S:
            ids = [row.id for row in urgent]
            quoted = decisions.listed(
                connection, ids[: messages.QUOTED] if channel.with_text else []
            )
            message = messages.urgent(channel, len(ids), [row.text for row in quoted], found)
            return _Due(message, "urgent_at", ids, until)
    if not all(each.is_urgent for each in found) and not 0 <= now - channel.surge_at < QUIET_S:
        return _Due(messages.surge(channel, found), "surge_at", surges_until=until)
    if channel.wait_minutes and not 0 <= now - channel.waiting_at < REMIND_S:
        since = queue.flagged_since(connection, name)
        if since and now - since > 60 * channel.wait_minutes:
            message = messages.waiting(channel, queue.counts(connection, name), now - since)
            return _Due(message, "waiting_at")
    if channel.weekly and not 0 <= now - channel.weekly_at < 7 * DAY_S:
        return _Due(messages.weekly(channel, progress.of(connection, name).summary), "weekly_at")
    return None
