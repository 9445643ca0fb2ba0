"""Turn labelled files into the examples on which a prior is fine-tuned."""

import math
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tactful.cleaning import Lexicon, Speller, clean
from tactful.cleaning.lexicon import words
from tactful.labelled import Labelled
from tactful_training import sentences

# Communities' rules differ most along these axes. A head learns their weights from few labels.
SCORES = ("abuse", "attack", "attack on a group", "violence", "slur", "crudeness")
MAX_CHARACTERS = 330  # about one window
# So many sentences of each kind are generated for each row that a file may give of one label.
GENERATED = {"hateful": 1.0, "mentions": 1.0, "abusive": 0.4, "crude": 0.25, "harmless": 0.3}
PADDED, MISSPELT, REGROUPED = 0.12, 0.1, 0.5  # shares of the eligible rows
INFERRED_RISK, CRUDE_RISK = 0.1, 0.6
CRUDE_ATTACK = 0.25  # a row that swears is often labelled toxic for that alone

_SENTENCE = re.compile(r"(?<=[a-z]{3}[.!?])\s+|\n")
_ANYONE = re.compile(
    r"\b(?:people|users|editors|folks|liberals|conservatives|democrats|leftists)\b"
)
_RETWEET = re.compile(r"^[\"!' ]*rt (?=@)")


@dataclass(frozen=True)
class CorpusRow:
    text: str  # cleaned
    toxic: bool
    origin: Literal["file", "inferred", "generated", "generated crude"] = "file"

    @property
    def targets(self) -> tuple[float, ...]:
        """Return a target for each of SCORES: the label, then what word lists derive from it."""
        crude, violent, slur = (sentences.shows(k, self.text) for k in ("crude", "violent", "slur"))
        if not self.toxic:
            risk = INFERRED_RISK if self.origin == "inferred" else 0.0
            return risk, 0, 0, 0, 0, crude
        if self.origin == "generated crude":
            return CRUDE_RISK, 0, 0, 0, 0, 1
        attack = CRUDE_ATTACK if crude and not slur and self.origin == "file" else 1
        return 1, attack, attack * sentences.names_a_group(self.text), violent, slur, crude


def build(files: Sequence[Labelled], limit: int, seed: int) -> tuple[list[CorpusRow], Lexicon]:
    """Return training rows in random order, and the lexicon of the files.

    The rows are up to `limit` of each label from each file, and generated ones.
    """
    rng = random.Random(seed)
    cleaned = [([clean(text) for text in file.texts], file.toxic) for file in files]
    synthetic = generated(limit * sum(GENERATED.values()), rng)
    vocabulary = [row.text for row in synthetic], [False] * len(synthetic)
    lexicon = Lexicon.learn([*cleaned, vocabulary], sentences.rude_words())
    speller = Speller(lexicon)

    rows = []
    for texts, labels in cleaned:
        unique = list(
            dict.fromkeys(map(CorpusRow, (_RETWEET.sub("", text) for text in texts), labels))
        )
        if all(labels):
            unique += mild_sentences(texts, lexicon)
        for toxic in (False, True):
            rows += _choose([row for row in unique if row.toxic == toxic], limit, rng)
    rows = [_misspell(row, rng) for row in [*(_regroup(row, rng) for row in rows), *synthetic]]
    harmless = [row.text for row in rows if not row.toxic and len(row.text) < 80]
    rows = [replace(row, text=speller(_pad(row.text, harmless, rng))) for row in rows]
    rng.shuffle(rows)
    return rows, lexicon


def generated(count: float, rng: random.Random) -> list[CorpusRow]:
    """Return about `count` model-labelled rows."""
    unit = count / sum(GENERATED.values())
    rows = []
    for kind, share in GENERATED.items():
        toxic = kind not in ("mentions", "harmless")
        for text in sentences.generate(kind, math.ceil(share * unit), rng):
            rows.append(
                CorpusRow(text, toxic, "generated crude" if kind == "crude" else "generated")
            )
    return rows


def mild_sentences(texts: Sequence[str], lexicon: Lexicon) -> Iterator[CorpusRow]:
    """Yield harmless rows for a file that has none, so that its topics are not taken for abuse.

    Where one sentence of a comment has a rude word, that explains the label. The sentences without
    one are mostly harmless, unless they are about a group.
    """
    for text in texts:
        parts = [(part, lexicon.rude.isdisjoint(words(part))) for part in _SENTENCE.split(text)]
        if not all(mild for _, mild in parts):
            rest = " ".join([part for part, mild in parts if mild][:2])
            if len(rest) > 30 and not sentences.names_a_group(rest):
                yield CorpusRow(rest, False, "inferred")


def _choose(rows: Sequence[CorpusRow], limit: int, rng: random.Random) -> list[CorpusRow]:
    """Return up to `limit` short rows. Those that name a group teach most, and get up to half."""
    short = [row for row in rows if 0 < len(row.text) <= MAX_CHARACTERS]
    rng.shuffle(short)
    first = [row for row in short if sentences.names_a_group(row.text)][: limit // 2]
    return list(dict.fromkeys(first + short))[:limit]


def _regroup(row: CorpusRow, rng: random.Random) -> CorpusRow:
    """Sometimes put a group in place of a word such as "people". The label holds either way."""
    if sentences.names_a_group(row.text) or rng.random() > REGROUPED:
        return row
    return replace(row, text=_ANYONE.sub(sentences.fill("{group}", rng), row.text, count=1))


def _misspell(row: CorpusRow, rng: random.Random) -> CorpusRow:
    """Sometimes drop a character or swap two, which are slips that the speller leaves."""
    if not row.origin.startswith("generated") or len(row.text) < 8 or rng.random() > MISSPELT:
        return row
    text, i = row.text, rng.randrange(1, len(row.text) - 2)
    slip = rng.choice([text[i + 1], text[i + 1] + text[i]])
    return replace(row, text=text[:i] + slip + text[i + 2 :])


def _pad(text: str, harmless: Sequence[str], rng: random.Random) -> str:
    """Sometimes surround the text with kind sentences, which do not change its label."""
    if len(text) > MAX_CHARACTERS / 2 or rng.random() > PADDED:
        return text
    parts = [
        rng.choice(harmless) if rng.random() < 0.25 else sentences.fill("{kind}[.|.|!]", rng)
        for _ in range(rng.randint(1, 5))
    ]
    parts.insert(rng.choice([0, len(parts), rng.randint(0, len(parts))]), text)
    return " ".join(parts)
