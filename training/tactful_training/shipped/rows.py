"""A row is a training comment with a target for each output that its source can speak for."""

import math
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

from tactful.bandit.scores import HARMS, NAMES

# `harm` is what training/policy.md withholds. Nobody is shown the outputs after the seven scores,
# but they help a community whose rule is like one of them. `toxicity` follows each public source's
# own label, and `frown` begins where the policy only frowns.
OUTPUTS = ("harm", *NAMES, "toxicity", "frown", "sexism", "slur", "complaint")
SWEARING_HARM = 0.05  # swearing that attacks nobody ranks above other comments, and is published

SWEARS = re.compile(
    r"\b(?:\w*(?:fuck|shit(?!ake))\w*|f+u+c?k+(?:in|ing|ed|er)?|fck\w*|f\*+\w*|wtf|stfu|gtfo|"
    r"(?:dumb|jack|bad|smart|fat)?(?:ass|arse)(?:es|holes?|hats?)?|bitch\w*|cunts?|twats?|"
    r"wankers?|bastards?|piss(?:ed|ing)?|dickheads?|cocksuck\w*|bollocks|pussy|whores?|sluts?)\b"
)

Targets = dict[str, float]


@dataclass(frozen=True)
class Row:
    text: str  # as it was written
    source: str
    language: str
    targets: Mapping[str, float]  # an output that is not named here is unknown
    translation: str | None = None  # into English

    @property
    def vector(self) -> tuple[float, ...]:
        return tuple(self.targets.get(name, math.nan) for name in OUTPUTS)


def checksum(text: str) -> int:
    """Return a number that a text's case and punctuation do not change."""
    return zlib.crc32("".join(filter(str.isalpha, text.lower())).encode())


def is_held_out(text: str) -> bool:
    """Return whether a text is among the twentieth that is never trained on, in any source."""
    return checksum(text) % 20 == 0


def harmless(swears: bool = False) -> Targets:
    """Return the targets of a comment that harms nobody."""
    targets = dict.fromkeys(HARMS, 0.0) | {"profanity": float(swears)}
    return targets | {"harm": SWEARING_HARM * swears, "toxicity": 0.7 * swears}
