"""This module tells people of urgent comments, and of a queue that waits too long."""

import logging
import threading
import time
from dataclasses import dataclass, field

import sqlalchemy as sa

from tactful.bandit.worth import DAY_S
from tactful.store.comments import decisions
from tactful.store.db.database import Database
from tactful.store.reviewing import notifications, queue
from tactful.store.reviewing.notifications import Channel
from tactful_worker import notification_messages as messages
from tactful_worker.notification_messages import Message

log = logging.getLogger(__name__)

GATHER_S = 5  # An urgent comment waits this long for others to join its message.
QUIET_S = 600  # Those that come this soon after a message share the next one.
REMIND_S = DAY_S
LEASE_S, MAX_RETRY_S = 300, 600
AT_ONCE = 20


@dataclass(frozen=True)
class _Due:
    message: Message
    column: str  # of the channel, which records when this kind was sent
    urgent_ids: list[str] = field(default_factory=list)


class Notifier:
    """Each message is sent in a thread, so a slow service holds up only its own community."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._sending: dict[str, threading.Thread] = {}

    def sweep(self) -> None:
        self._sending = {name: each for name, each in self._sending.items() if each.is_alive()}
        now = time.time()
        with self._database.read() as connection:
            free = [
                channel
                for channel in notifications.configured(connection)
                if channel.community not in self._sending
                and not now < channel.due_at <= now + MAX_RETRY_S
            ]
            found = [(channel, due) for channel in free if (due := _due(connection, channel, now))]
        for channel, due in found[: AT_ONCE - len(self._sending)]:
            thread = threading.Thread(target=self._send, args=[channel, due], daemon=True)
            self._sending[channel.community] = thread
            thread.start()

    def _send(self, channel: Channel, due: _Due) -> None:
        try:
            if held := self._advance(channel, due_at=time.time() + LEASE_S):
                self._send_under_lease(held, due)
        except Exception:
            log.exception("notifying failed", extra={"community": channel.community})

    def _send_under_lease(self, held: Channel, due: _Due) -> None:
        """Send a message. It is sent again only if it reached none of the addresses."""
        failed = messages.send(held.addresses, due.message)
        error = messages.failure(failed) if failed else None
        if failed:
            log.warning(
                "a notification failed", extra={"community": held.community, "cause": error}
            )
        if len(failed) == len(held.addresses):
            retry_at = time.time() + min(2.0 ** min(held.failures + 1, 20), MAX_RETRY_S)
            self._advance(held, due_at=retry_at, failures=held.failures + 1, error=error)
        else:
            notifications.mark_announced(self._database, due.urgent_ids)
            self._advance(held, due_at=0, failures=0, error=error, **{due.column: time.time()})

    def _advance(self, channel: Channel, **values: object) -> Channel | None:
        with self._database.write() as connection:
            return notifications.advance(connection, channel, **values)


def _due(connection: sa.Connection, channel: Channel, now: float) -> _Due | None:
    """Return the message that is due, if any. A time still to come is from a clock set back."""
    name = channel.community
    if not 0 <= now - channel.urgent_at < QUIET_S:
        urgent = notifications.unannounced(connection, name)
        if urgent and abs(now - urgent[0].created_at) >= GATHER_S:
            ids = [row.id for row in urgent]
            quoted = decisions.listed(
                connection, ids[: messages.QUOTED] if channel.with_text else []
            )
            message = messages.urgent(channel, len(ids), [row.text for row in quoted])
            return _Due(message, "urgent_at", ids)
    if channel.wait_minutes and not 0 <= now - channel.waiting_at < REMIND_S:
        since = queue.flagged_since(connection, name)
        if since and now - since > 60 * channel.wait_minutes:
            message = messages.waiting(channel, queue.counts(connection, name), now - since)
            return _Due(message, "waiting_at")
    return None
