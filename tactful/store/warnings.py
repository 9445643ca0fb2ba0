"""The one list of all that needs an admin's attention.

The API, the console, `tactful doctor`, the log and the metrics all show this list.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import sqlalchemy as sa

from tactful.phrases import counted
from tactful.store import usage
from tactful.store.queries import feeds, floods, guard, site_warnings, surges
from tactful.store.queries.floods import Flood
from tactful.store.queries.guard import Alert

Kind = Literal[
    "label_flood",
    "shift",
    "withholding",
    "language",
    "platform",
    "delivery",
    "disk",
    "raid",
    "dogpile",
    "adviser",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
_FOR_MODERATORS: dict[Kind, str] = {
    "disk": "Tactful's disk is nearly full. Please tell an admin.",
    "adviser": "The adviser is not answering, so what it would decide is in the queue.",
    "language": "Tactful cannot read the language of many recent comments. Please tell an admin.",
}


@dataclass(frozen=True)
class OpenWarning:
    community: str | None  # None: it concerns all of them.
    kind: Kind
    message: str
    at: float  # when it began, or when its cause was last seen
    subject: str = ""  # It tells a community's warnings of one kind apart.
    alert: Flood | Alert | None = None  # the details, if labels or the model caused it

    @property
    def identity(self) -> tuple[str | None, str, str]:
        return self.community, self.kind, self.subject

    @property
    def for_moderators(self) -> str:
        """Return the message for somebody who changes no settings."""
        return _FOR_MODERATORS.get(self.kind, self.message)

    @property
    def is_a_surge(self) -> bool:
        return self.kind in ("raid", "dogpile")

    @property
    def can_be_dismissed(self) -> bool:
        return self.kind not in ("delivery", "disk")


def open_ones(connection: sa.Connection, community: str | None = None) -> list[OpenWarning]:
    """Return the warnings that concern a community, or any."""
    return [
        *_of_surges(connection, community),
        *_of_the_disk(connection),
        *_of_deliveries(connection, community),
        *_of_calls(connection, community),
        *_of_labels(connection, community),
    ]


def _of_surges(connection: sa.Connection, community: str | None) -> Iterator[OpenWarning]:
    for surge in surges.open_ones(connection, community):
        yield OpenWarning(surge.community, surge.kind, surge.message, surge.found_at)


def _of_the_disk(connection: sa.Connection) -> Iterator[OpenWarning]:
    shortage = usage.shortage(connection)
    if shortage:
        advice = "Make room, or set TACTFUL_KEEP_UNLABELLED_DAYS to delete old decisions."
        yield OpenWarning(None, "disk", f"{shortage} {advice}", time.time())


def _of_deliveries(connection: sa.Connection, community: str | None) -> Iterator[OpenWarning]:
    for feed in feeds.behind(connection):
        if feed.error and community in (None, feed.community):
            waiting = counted(feeds.count_undelivered(connection, feed), "change")
            message = f"Delivery to the site fails, so it has not heard of {waiting}: {feed.error}."
            yield OpenWarning(feed.community, "delivery", message, feed.tried_at)


def _of_calls(connection: sa.Connection, community: str | None) -> Iterator[OpenWarning]:
    for each in site_warnings.open_ones(connection, community):
        kind: Kind = "language" if each.kind.startswith("language") else "platform"
        if each.kind == "adviser":
            kind = "adviser"
        yield OpenWarning(each.community, kind, each.message, each.seen_at, each.kind)


def _of_labels(connection: sa.Connection, community: str | None) -> Iterator[OpenWarning]:
    for flood in floods.open_ones(connection, community):
        message = f"{flood.describe(f'The key {flood.key}')}. If that is wrong, retract them."
        yield OpenWarning(flood.community, "label_flood", message, flood.since, flood.key, flood)
    for alert in guard.open_ones(connection, community):
        yield OpenWarning(alert.community, alert.kind, alert.message, alert.since, alert=alert)
