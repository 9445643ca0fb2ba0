"""Word notifications, and send them through Apprise."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from tactful.phrases import counted, duration
from tactful.store.queries.surges import Surge
from tactful.store.transactions.notifications import Channel
from tactful.store.views.queue import MAX_COUNT, View

QUOTED, QUOTED_LENGTH = 3, 200
# Chat services read these as mentions, links and markup. Their full-width forms are only text.
_INERT = {ord(sign): ord(sign) + 0xFEE0 for sign in "@<>[]`*_~|\\&:"}
_IN_A_HOST = re.compile(r"(?<=\w)\.(?=\w)")

# Apprise's own lines can quote an address, and so its password.
logging.getLogger("apprise").propagate = False


@dataclass(frozen=True)
class Message:
    title: str
    body: str


def _inert(text: str) -> str:
    """Return somebody's words on one line, in a form that no chat service acts on."""
    return _IN_A_HOST.sub("\u2024", " ".join(text.split()).translate(_INERT))


def _message(
    channel: Channel, title: str, lines: Sequence[str], page: str = "queue", **query: str
) -> Message:
    where = urlencode({"community": channel.community, **query})
    link = [f"{channel.console_url}{page}?{where}"] if channel.console_url else []
    return Message(f"Tactful: {title} in {_inert(channel.community)}", "\n".join([*lines, *link]))


def urgent(channel: Channel, count: int, texts: Sequence[str], surges: Sequence[Surge]) -> Message:
    cut = (text[:QUOTED_LENGTH] + "\u2026" * (len(text) > QUOTED_LENGTH) for text in texts)
    lines = ["A person should look now: it may be a threat, or somebody at risk of self-harm."]
    lines += [f"\u201c{_inert(text)}\u201d" for text in cut]
    lines += [each.message for each in surges]
    return _message(channel, counted(count, "urgent comment"), lines, view="urgent")


def surge(channel: Channel, found: Sequence[Surge]) -> Message:
    title = " and ".join(f"a possible {each.kind}" for each in found)
    return _message(channel, title, [each.message for each in found], "surge", kind=found[0].kind)


def waiting(channel: Channel, counts: Mapping[View, int], seconds: float) -> Message:
    views: list[View] = ["urgent", "held", "reported", "appealed"]
    parts = [f"{n:,}{'+' * (n == MAX_COUNT)} {view}" for view in views if (n := counts[view])]
    line = f"The oldest comment that needs a person has waited {duration(seconds)}."
    return _message(
        channel, "the queue is waiting", [line, f"Waiting: {', '.join(parts)}."], view="all"
    )


def weekly(channel: Channel, summary: Sequence[str]) -> Message:
    return _message(channel, "the week", summary, "progress")


def trial(channel: Channel) -> Message:
    return _message(
        channel, "a test", ["Messages about urgent comments will come here."], view="all"
    )


def is_address(address: str) -> bool:
    import apprise  # It takes a second to load its services.

    return apprise.Apprise.instantiate(address) is not None


def send(addresses: Sequence[str], message: Message) -> list[int]:
    """Send a message to each address, and return the places of those that failed, from 1."""
    import apprise

    def reaches(address: str) -> bool:
        sender = apprise.Apprise(address)
        return bool(
            sender.notify(message.body, message.title, body_format=apprise.NotifyFormat.TEXT)
        )

    return [place for place, address in enumerate(addresses, 1) if not reaches(address)]


def failure(places: Sequence[int]) -> str:
    return f"address {' and '.join(map(str, places))} did not take the message"
