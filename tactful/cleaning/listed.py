"""Repair disguises of the words that a community has listed."""

import copy
import functools
import math
import re
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from tactful.cleaning.lexicon import Lexicon
from tactful.cleaning.reader import PlainNumbers
from tactful.cleaning.spelling import LEET

_LEET_INSIDE = re.compile(r"[a-z]*+(?:[013457@$][a-z]++)++[013457$]?")
_shared_speller = functools.lru_cache(maxsize=4)(PlainNumbers)


class _WithListed(Mapping[str, float]):
    """A lexicon's words and some more. Thousands of communities share it, so it is not copied."""

    def __init__(self, known: Mapping[str, float], listed: Mapping[str, float]) -> None:
        self._known, self._listed = known, listed

    def __contains__(self, word: object) -> bool:
        return word in self._known or word in self._listed

    def __getitem__(self, word: str) -> float:
        return self._known[word] if word in self._known else self._listed[word]

    def __iter__(self) -> Iterator[str]:
        return iter({**self._known, **self._listed})

    def __len__(self) -> int:
        return len(self._known.keys() | self._listed.keys())


class ListSpeller(PlainNumbers):
    """A speller that knows the listed words, and takes them for words that people disguise.

    Args:
        lexicon: The known words, and the rude ones among them.
        listed: More such words, in lower case.

    >>> ListSpeller(Lexicon(["buy"], rude=[]), ["zorblax"])("buy z0rbl4x, buy z*rblax")
    'buy zorblax, buy zorblax'
    """

    cached_repairs = 256

    def __init__(self, lexicon: Lexicon, listed: Iterable[str]) -> None:
        shared = _shared_speller(lexicon)
        added = dict.fromkeys(listed, math.log(10 * len(lexicon.cost)))  # as the rarest word
        self.lexicon = copy.copy(lexicon)
        self._cost = self.lexicon.cost = _WithListed(lexicon.cost, added)
        self._rude = _WithListed(shared._rude, added)
        self._always_rude = lexicon.rude
        by_shape = defaultdict(list)
        for word in added:
            by_shape[word[0], len(word)].append(word)
        for shape, words in by_shape.items():
            words += shared.rude_by_shape.get(shape, ())
            words.sort(key=self._cost.__getitem__)
        self.rude_by_shape = ChainMap(dict(by_shape), shared.rude_by_shape)
        self._repairs = {}

    def _hides_a_word(self, together: list[str]) -> bool:
        """Ignore a listed word inside an unknown one: "ship" is not in "workmanship"."""
        return any(len(word) > 3 and word in self._always_rude for word in together)

    def _word(self, token: str, leet: bool) -> str | None:
        """Read an unknown word in leet too, since an entry with a `*` may match it."""
        if word := super()._word(token, leet):
            return word
        in_leet = len(token) > 4 and token[0] != "@" and _LEET_INSIDE.fullmatch(token)
        return token.translate(LEET[0]) if in_leet else None
