"""Draw the rows of each stage of training."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from tactful.bandit.policy import Array
from tactful.bandit.posterior import sigmoid
from tactful_training.shipped import variations, written
from tactful_training.shipped.rows import Row, is_held_out
from tactful_training.shipped.sources import SOURCES

MAX_CHARACTERS = 360
EASY, SUSPECT = 0.2, 0.4  # A row's chance is EASY, plus its doubt, plus SUSPECT times its risk.


@dataclass(frozen=True)
class Mixture:
    """How many times a stage takes each kind of row."""

    public: float  # of each source's quota
    labelled: float = 0  # the real comments that have our own label
    written: float = 0  # in English
    other_languages: float = 0  # written too
    rude_words: float = 0
    generated: float = 0  # sentences

    def times(self, scale: float) -> "Mixture":
        return Mixture(*(scale * each for each in astuple(self)))


def draw_public(rows: Sequence[Row], logits: Array, share: float, seed: int) -> list[int]:
    """Return the places of a share of each source's quota.

    `logits` are a cheap model's. A row teaches most for its cost if it is short and in doubt.
    """
    risks = sigmoid(logits)
    lengths = np.array([len(row.text) for row in rows])
    chances = (EASY + 4 * risks * (1 - risks) + SUSPECT * risks) / np.sqrt(lengths + 30)
    by_source = defaultdict(list)
    for place in np.argsort(np.random.default_rng(seed).exponential(1 / chances)).tolist():
        row = rows[place]
        if len(row.text) <= MAX_CHARACTERS and not is_held_out(row.text):
            by_source[row.source].append(place)
    return [place for s in SOURCES for place in by_source[s.name][: round(share * s.quota)]]


def mix(public: Sequence[Row], labelled: Sequence[Row], mixture: Mixture, seed: int) -> list[Row]:
    """Return the public rows that were drawn, with the other kinds. Some of them are varied."""
    rng = random.Random(seed)
    ours = written.comments()
    rows = [
        *public,
        *_repeated(labelled, mixture.labelled, rng),
        *_repeated([row for row in ours if row.language == "en"], mixture.written, rng),
        *_repeated([row for row in ours if row.language != "en"], mixture.other_languages, rng),
        *written.generated(round(mixture.generated), rng),
    ]
    rude = _repeated(written.rude_words(), mixture.rude_words, rng)
    return variations.vary(rows, rng) + variations.among_words(rude, rows, rng)


def _repeated(rows: Sequence[Row], times: float, rng: random.Random) -> list[Row]:
    trained = [row for row in rows if not is_held_out(row.text)]
    whole, part = divmod(round(times * len(trained)), max(1, len(trained)))
    return trained * whole + rng.sample(trained, part)
