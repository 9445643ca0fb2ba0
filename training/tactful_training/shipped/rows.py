"""A row is a training comment with a target for each output that its source can speak for."""

import math
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from tactful.bandit.scores import HARMS, NAMES

# `harm` is what an everyday site withholds. The outputs after the seven scores follow the sources'
# own definitions. Nobody is shown them, but they help a community whose rule is like one of them.
OUTPUTS = ("harm", *NAMES, "toxicity", "hostility", "sexism", "implicit_hate", "slur", "complaint")
SWEARING_HARM = 0.15  # swearing that attacks nobody ranks above other comments, and is published
COARSE_HARM = 0.1

SWEARS = re.compile(
    r"\b(?:\w*(?:fuck|shit(?!ake))\w*|f+u+c?k+(?:in|ing|ed|er)?|fck\w*|f\*+\w*|wtf|stfu|gtfo|"
    r"(?:dumb|jack|bad|smart|fat)?(?:ass|arse)(?:es|holes?|hats?)?|bitch\w*|cunts?|twats?|"
    r"wankers?|bastards?|piss(?:ed|ing)?|dickheads?|cocksuck\w*|bollocks|pussy|whores?|sluts?)\b"
)
_COARSE = re.compile(
    r"\b(?:(?:god)?dam[nm]\w*|crap\w*|suck(?:s|y|ed)?|hell|stupid\w*|dumb|idiot\w*|moron\w*|"
    r"ugly|jerk|shut up|screw (?:it|this|that)|freaking|frigging|darn|butt)\b"
)


@dataclass(frozen=True)
class Row:
    text: str  # as it was written
    source: str
    targets: Mapping[str, float]  # an output that is not named here is unknown

    @property
    def vector(self) -> tuple[float, ...]:
        return tuple(self.targets.get(name, math.nan) for name in OUTPUTS)


def is_held_out(text: str) -> bool:
    """Return whether a text is among the twentieth that is never trained on, in any source."""
    return zlib.crc32("".join(filter(str.isalpha, text.lower())).encode()) % 20 == 0


def harmless(swears: bool = False) -> dict[str, float]:
    """Return the targets of a comment that harms nobody."""
    targets = dict.fromkeys(HARMS, 0.0) | {"profanity": float(swears)}
    return targets | {"harm": SWEARING_HARM * swears, "toxicity": 0.8 * swears}


def with_coarseness(row: Row) -> Row:
    """Rank a harmless comment in coarse words above a polite one, as stricter communities do."""
    if row.targets.get("harm", 1) >= COARSE_HARM or not _COARSE.search(row.text.lower()):
        return row
    return replace(row, targets={**row.targets, "harm": COARSE_HARM, "toxicity": 0.6})
