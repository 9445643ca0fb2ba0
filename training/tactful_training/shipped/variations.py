"""Vary training comments in ways that leave their labels as they are."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from tactful_training.shipped.rows import SWEARING_HARM, Row

# These are the shares of rows that get each variation.
MISSPELT, UNPUNCTUATED, LINKED, JOINED, MENTIONED, NUMBERED = 0.08, 0.1, 0.025, 0.08, 0.05, 0.1
SHORT = 90  # characters
_HOSTS = (
    *("en.wikipedia.org/wiki", "github.com", "youtube.com/watch", "youtu.be", "imgur.com", "t.co"),
    *("reddit.com/comments", "bbc.co.uk/news", "nytimes.com", "twitter.com", "stackoverflow.com"),
)
_LONG_WORD = re.compile(r"[a-zA-Z\u00c0-\u04ff]{4,}")
_IN_DIGITS = {"ass": "a55", "shit": "5h17"}


def vary(rows: Sequence[Row], rng: random.Random) -> list[Row]:
    """Return the rows, some of them changed, so that style and length do not give a label away."""
    neutral = _neutral(rows)
    return [_varied(row, neutral[row.language], rng) for row in rows]


def among_words(rude: Sequence[Row], rows: Sequence[Row], rng: random.Random) -> list[Row]:
    """Put each rude word before, inside or after one of the rows that is short and harmless."""
    neutral, made = _neutral(rows), []
    for row in rude:
        words = rng.choice(neutral[row.language] or [""]).split()
        words.insert(rng.choice([0, len(words), rng.randint(0, len(words))]), row.text)
        made.append(replace(row, text=" ".join(words)))
    return made


def _neutral(rows: Sequence[Row]) -> defaultdict[str, list[str]]:
    by_language = defaultdict(list)
    for row in rows:
        if row.targets.get("harm", 1) < SWEARING_HARM and len(row.text) < SHORT:
            by_language[row.language].append(row.text)
    return by_language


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
