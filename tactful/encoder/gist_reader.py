"""Read a comment's gist, by look-ups alone. `tactful.bandit.gists` has its layout.

Training for abuse has left little of a text's subject in the encoder's vector. So the topic is the
sum of the tokens' rows in a table of its own, which was trained to imitate a sentence encoder.
"""

import functools
import math
import re
import zlib
from collections.abc import Callable, Iterable

import numpy as np

from tactful.bandit import gists
from tactful.bandit.policy import Array, Tensors
from tactful.cleaning import Lexicon
from tactful.encoder import packed
from tactful.encoder.windowing import Splitter, Window

STEM = 6  # letters
TABLE_BITS = 3
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u9fff"  # In these scripts, each pair of characters is a word.
_LETTER = rf"(?:[^\W\d_{_UNSPACED}]|[\u0900-\u0963])"  # Hindi's vowel signs are no letters to `re`.
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|({_LETTER}++)")


def packed_table(table: Array) -> Tensors:
    """Return a topic table as a prior stores it."""
    planes, scale = packed.as_planes(table, TABLE_BITS)
    return {"planes": planes, "scale": scale.astype(np.float16)}


class GistReader:
    def __init__(
        self,
        table: Tensors,
        split: Splitter,
        lexicon: Lexicon,
        ordinary: Callable[[], Iterable[str]],
    ) -> None:
        self._ordinary = ordinary
        self._packed, self._split, self._cost = table, split, lexicon.cost

    @functools.cached_property
    def _table(self) -> Array:
        return packed.levels(self._packed["planes"])

    @functools.cached_property
    def ordinary(self) -> Array:
        """The gists of the built-in harmless comments."""
        return np.array(list(map(self.read, self._ordinary())))

    def read(self, text: str) -> Array:
        words = self._split.words(text)
        return self.of(words, self._split.of_words(words))

    def of(self, words: str, windows: Iterable[Window]) -> Array:
        """Return the gist of a text that is already cleaned, and split into these windows."""
        tokens = sorted({id for window in windows for id in window[self._split.inside]})
        topic = self._packed["scale"][tokens, 0].astype(np.float32) @ self._table[tokens]
        return gists.of(topic, self._checksums(words))

    def _checksums(self, text: str) -> list[int]:
        """Return a number for each word's stem. Of a long text, only the rarest words count."""
        words = list(dict.fromkeys(pair or word for pair, word in _WORD.findall(text)))
        if len(words) > gists.WORD_SLOTS:
            words.sort(key=lambda word: -self._cost.get(word, math.inf))
        return [zlib.crc32(_stem(word).encode()) for word in words[: gists.WORD_SLOTS]]


def _stem(word: str) -> str:
    return (word.removesuffix("s") if len(word) > 3 else word)[:STEM]
