"""What the conditions of rules ask about one comment. Each is worked out once, if it is asked."""

import functools
import math
from collections.abc import Callable

from tactful.cleaning import ParsedComment, parse
from tactful.moderation.records import Comment, Part
from tactful.moderation.rules import contacts, languages, names

HAS: dict[str, Callable[[ParsedComment], bool]] = {
    "link": lambda comment: any(address.is_link for address in comment.addresses),
    "masked_link": lambda comment: comment.has_masked_link,
    "image": lambda comment: comment.has_image,
    "phone": lambda comment: contacts.has_phone(comment.typed),
    "email": lambda comment: contacts.has_email(comment.typed),
}
_EVERYBODY = ("@everyone", "@here", "@all", "@channel", "@room", "@online")
_GROUPS = ("<@&", "@trust_level_")  # a role in Discord, and Discourse's groups of all members


class Features:
    def __init__(self, comment: Comment) -> None:
        self._comment = comment
        self._written = [parse(text) for text in (comment.text, comment.title) if text]
        self._has: dict[str, bool] = {"image": True} if comment.images else {}

    def has(self, kind: str) -> bool:
        if kind not in self._has:
            self._has[kind] = any(map(HAS[kind], self._written))
        return self._has[kind]

    @functools.cached_property
    def mentions(self) -> float:
        """Return how many different people it mentions."""
        found = {name for each in self._written for name in mentioned(each)}
        is_for_all = any(name in _EVERYBODY or name.startswith(_GROUPS) for name in found)
        return math.inf if is_for_all else len(found)

    @functools.cached_property
    def language(self) -> str | None:
        guessed = languages.guess(f"{self._comment.title or ''}\n{self._comment.text}".strip())
        return None if guessed == "und" else guessed


def mentioned(comment: ParsedComment) -> list[str]:
    return [name.casefold().rstrip(".") for name in comment.of_kind("mention")]


def as_searched(part: Part, value: str) -> set[str]:
    """Return the forms in which lists search a part. A name's words are also spelt apart."""
    if part == "author_name":
        return {value, names.spaced(value)}
    if part == "author_url":
        return {value, names.spaced(names.of_website(value))}
    return {value}
