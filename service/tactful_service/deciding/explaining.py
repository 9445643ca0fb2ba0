"""Explain a comment's risk by how far it falls when each part is left out."""

import math
import re
from dataclasses import dataclass

import regex

from tactful.moderation.records import Comment, Decision
from tactful.moderation.rules.patterns import UNSPACED
from tactful_service.deciding.batcher import Batcher

MAX_PARTS = 40
BUDGET = 24_000  # One explanation costs about as much as this many characters of prose, at most.
# A sign or a digit may be a token, as four letters of prose are. An emoji is read as its name.
_COSTLY = {re.compile(r"[^a-zA-Z\s]"): 3, re.compile("[\u2190-\u2bff\U0001f000-\U0001faff]"): 24}
# In a script without spaces, each letter counts as a word.
_WORD = regex.compile(rf"\s*(?:[{UNSPACED}]\p{{M}}*|[^\s{UNSPACED}]+)\s*")


@dataclass(frozen=True)
class WeighedPart:
    text: str
    effect: float  # This is the risk with the part, minus the risk without it.


def split(text: str) -> list[str]:
    """Split a text into words, or runs of words if it is long. Joined, they are the text."""
    words = _WORD.findall(text)
    cost = len(text) + sum(extra * len(kind.findall(text)) for kind, extra in _COSTLY.items())
    size = math.ceil(len(words) / max(1, min(MAX_PARTS, BUDGET // cost)))
    return ["".join(words[start : start + size]) for start in range(0, len(words), size)]


def parts_of(text: str) -> list[str]:
    """Return the parts that an explanation leaves out in turn, or none if there is only one."""
    return parts if len(parts := split(text)) > 1 else []


async def explain(
    batcher: Batcher, text: str, community: str
) -> tuple[Decision, list[WeighedPart]]:
    """Return the current model's decision and each part's effect on it. Store nothing."""
    parts = parts_of(text)
    without = ["".join(parts[:i] + parts[i + 1 :]) for i in range(len(parts))]
    trials = [Comment(each, community, origin="trial") for each in [text, *without]]
    whole, *rest = await batcher.submit(trials)
    return whole, [
        WeighedPart(p, whole.risk - other.risk) for p, other in zip(parts, rest, strict=True)
    ]
