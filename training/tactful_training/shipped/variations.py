"""Vary training comments in ways that leave their labels as they are."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace

from tactful_training.shipped.rows import Row

# These are the shares of rows that get each variation.
MISSPELT, UNPUNCTUATED, LINKED, JOINED, MENTIONED, NUMBERED = 0.1, 0.1, 0.025, 0.12, 0.05, 0.1
SHORT = 120  # characters
_HOSTS = (
    *("en.wikipedia.org/wiki", "github.com", "youtube.com/watch", "youtu.be", "imgur.com", "t.co"),
    *("reddit.com/comments", "bbc.co.uk/news", "nytimes.com", "twitter.com", "stackoverflow.com"),
)
_LONG_WORD = re.compile(r"[a-zA-Z]{4,}")
_IN_DIGITS = {"ass": "a55", "shit": "5h17"}


def vary(rows: Sequence[Row], rng: random.Random) -> list[Row]:
    """Return the rows, some of them changed, so that style and length do not give a label away."""
    neutral = [row.text for row in rows if row.targets.get("harm") == 0 and len(row.text) < SHORT]
    return [_varied(row, neutral, rng) for row in rows]


def _varied(row: Row, neutral: Sequence[str], rng: random.Random) -> Row:
    text, targets = row.text, dict(row.targets)
    if rng.random() < MISSPELT:
        text = _misspelt(text, rng)
    if rng.random() < NUMBERED:  # the cleaning leaves these to the model, which sees the context
        text = re.sub(r"\b(?:ass|shit)\b", lambda word: _IN_DIGITS[word[0]], text)
    if rng.random() < UNPUNCTUATED:
        text = re.sub(r"[.,!?']+(?=\s|$)|'", "", text) or text
    if rng.random() < MENTIONED:
        text = f"@user {text}"
    if rng.random() < LINKED and len(text) > 30:
        text += f" https://{rng.choice(_HOSTS)}/x1"
    if rng.random() < JOINED and len(text) < SHORT and neutral:
        parts = [rng.choice(neutral) for _ in range(rng.randint(1, 2))]
        parts.insert(rng.randint(0, len(parts)), text)
        text = " ".join(part if part[-1:] in ".!?" else f"{part}." for part in parts)
        targets.pop("complaint", None)
    return replace(row, text=text, targets=targets)


def _misspelt(text: str, rng: random.Random) -> str:
    """Drop, double or swap a letter of one word, or lose the space after it."""
    if not (found := list(_LONG_WORD.finditer(text))):
        return text
    word = rng.choice(found)
    i, end = rng.randrange(word.start() + 1, word.end() - 1), word.end()
    return rng.choice(
        [
            text[:i] + text[i + 1 :],
            text[:i] + text[i] + text[i:],
            text[:i] + text[i + 1] + text[i] + text[i + 2 :],
            text[:end] + text[end:].removeprefix(" "),
        ]
    )
