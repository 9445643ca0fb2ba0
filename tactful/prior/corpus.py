"""Labelled files to the examples that a prior is tuned on."""

import math
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tactful.cleaning import Lexicon, Speller, clean
from tactful.cleaning.lexicon import words
from tactful.labelled import Labelled
from tactful.prior import sentences

# The axes along which communities' rules differ most. A head weighs them from few labels.
SCORES = ("abuse", "attack", "attack on a group", "violence", "slur", "crudeness")
MAX_CHARACTERS = 330  # about one window
# How many of each kind to make, per row that a file may give of one label.
GENERATED = {"hateful": 1.0, "mentions": 1.0, "abusive": 0.4, "crude": 0.25, "harmless": 0.3}
PADDED, MISSPELT, REGROUPED = 0.12, 0.1, 0.5  # shares of the rows that can be
INFERRED_RISK, CRUDE_RISK = 0.1, 0.6
CRUDE_ATTACK = 0.25  # a row that swears is often labelled toxic for that alone

_SENTENCE = re.compile(r"(?<=[a-z]{3}[.!?])\s+|\n")
_ANYONE = re.compile(
    r"\b(?:people|users|editors|folks|liberals|conservatives|democrats|leftists)\b"
)
_RETWEET = re.compile(r"^[\"!' ]*rt (?=@)")


@dataclass(frozen=True)
class Row:
    text: str  # cleaned
    toxic: bool
    origin: Literal["file", "inferred", "generated", "generated crude"] = "file"

    @property
    def targets(self) -> tuple[float, ...]:
        """One for each of SCORES. The first is the label; the others follow from it by rule."""
        crude, violent, slur = (sentences.shows(k, self.text) for k in ("crude", "violent", "slur"))
        if not self.toxic:
            return INFERRED_RISK * (self.origin == "inferred"), 0, 0, 0, 0, crude
        if self.origin == "generated crude":
            return CRUDE_RISK, 0, 0, 0, 0, 1
        attack = CRUDE_ATTACK if crude and not slur and self.origin == "file" else 1
        return 1, attack, attack * sentences.names_a_group(self.text), violent, slur, crude


def build(files: Sequence[Labelled], limit: int, seed: int) -> tuple[list[Row], Lexicon]:
    """Up to `limit` rows of each label from each file, and generated ones, in random order."""
    rng = random.Random(seed)
    cleaned = [([clean(text) for text in file.texts], file.toxic) for file in files]
    made = generated(limit * sum(GENERATED.values()), rng)
    vocabulary = [row.text for row in made], [False] * len(made)
    lexicon = Lexicon.learn([*cleaned, vocabulary], sentences.rude_words())
    speller = Speller(lexicon)

    rows = []
    for texts, labels in cleaned:
        own = list(dict.fromkeys(map(Row, (_RETWEET.sub("", text) for text in texts), labels)))
        if all(labels):
            own += _mild_sentences(texts, lexicon)
        for toxic in (False, True):
            rows += _choose([row for row in own if row.toxic == toxic], limit, rng)
    rows = [_misspell(row, rng) for row in [*(_regroup(row, rng) for row in rows), *made]]
    harmless = [row.text for row in rows if not row.toxic and len(row.text) < 80]
    rows = [replace(row, text=speller(_pad(row.text, harmless, rng))) for row in rows]
    rng.shuffle(rows)
    return rows, lexicon


def generated(count: float, rng: random.Random) -> list[Row]:
    """About that many model-labelled rows."""
    unit = count / sum(GENERATED.values())
    return [
        Row(
            text,
            kind not in ("mentions", "harmless"),
            "generated crude" if kind == "crude" else "generated",
        )
        for kind, share in GENERATED.items()
        for text in sentences.generate(kind, math.ceil(share * unit), rng)
    ]


def _mild_sentences(texts: Sequence[str], lexicon: Lexicon) -> Iterator[Row]:
    """Harmless rows for a file that has none, lest its topics be taken for abuse.

    Where one sentence of a comment has a rude word, that explains the label. The sentences without
    one are mostly harmless, unless they are about a group.
    """
    for text in texts:
        parts = [(part, lexicon.rude.isdisjoint(words(part))) for part in _SENTENCE.split(text)]
        if not all(mild for _, mild in parts):
            rest = " ".join([part for part, mild in parts if mild][:2])
            if len(rest) > 30 and not sentences.names_a_group(rest):
                yield Row(rest, False, "inferred")


def _choose(rows: Sequence[Row], limit: int, rng: random.Random) -> list[Row]:
    """Rows that name a group are rare and teach most, so they go first, up to half of all."""
    short = [row for row in rows if 0 < len(row.text) <= MAX_CHARACTERS]
    rng.shuffle(short)
    first = [row for row in short if sentences.names_a_group(row.text)][: limit // 2]
    return list(dict.fromkeys(first + short))[:limit]


def _regroup(row: Row, rng: random.Random) -> Row:
    """A real sentence about people, made to be about a group. Its label holds either way."""
    if sentences.names_a_group(row.text) or rng.random() > REGROUPED:
        return row
    return replace(row, text=_ANYONE.sub(sentences.fill("{group}", rng), row.text, count=1))


def _misspell(row: Row, rng: random.Random) -> Row:
    """A slip that the speller does not repair: a letter or space lost, or two letters swapped."""
    if not row.origin.startswith("generated") or len(row.text) < 8 or rng.random() > MISSPELT:
        return row
    text, i = row.text, rng.randrange(1, len(row.text) - 2)
    slip = rng.choice([text[i + 1], text[i + 1] + text[i]])
    return replace(row, text=text[:i] + slip + text[i + 2 :])


def _pad(text: str, harmless: Sequence[str], rng: random.Random) -> str:
    """Kind sentences around a row change nothing about its label."""
    if len(text) > MAX_CHARACTERS / 2 or rng.random() > PADDED:
        return text
    parts = [
        rng.choice(harmless) if rng.random() < 0.25 else sentences.fill("{kind}[.|.|!]", rng)
        for _ in range(rng.randint(1, 5))
    ]
    parts.insert(rng.choice([0, len(parts), rng.randint(0, len(parts))]), text)
    return " ".join(parts)
