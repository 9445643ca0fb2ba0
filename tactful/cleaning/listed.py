"""Repair disguises of the words that a community has listed."""

import copy
import math
import re
from collections.abc import Iterable

from tactful.cleaning.lexicon import Lexicon
from tactful.cleaning.reader import PlainNumbers
from tactful.cleaning.spelling import LEET

_LEET_INSIDE = re.compile(r"[a-z]*+(?:[013457@$][a-z]++)++[013457$]?")


class ListSpeller(PlainNumbers):
    """A speller that knows the listed words, and takes them for words that people disguise.

    Args:
        lexicon: The known words, and the rude ones among them.
        listed: More such words, in lower case.

    >>> ListSpeller(Lexicon(["buy"], rude=[]), ["zorblax"])("buy z0rbl4x, buy z*rblax")
    'buy zorblax, buy zorblax'
    """

    def __init__(self, lexicon: Lexicon, listed: Iterable[str]) -> None:
        added = dict.fromkeys(listed, math.log(10 * len(lexicon.cost)))  # as the rarest word
        wider = copy.copy(lexicon)
        wider.cost, wider.rude = added | lexicon.cost, lexicon.rude.union(added)
        super().__init__(wider)
        self._always_rude = lexicon.rude

    def _hides_a_word(self, together: list[str]) -> bool:
        """Ignore a listed word inside an unknown one: "ship" is not in "workmanship"."""
        return any(len(word) > 3 and word in self._always_rude for word in together)

    def _word(self, token: str, leet: bool) -> str | None:
        """Read an unknown word in leet too, since an entry with a `*` may match it."""
        if word := super()._word(token, leet):
            return word
        in_leet = len(token) > 4 and token[0] != "@" and _LEET_INSIDE.fullmatch(token)
        return token.translate(LEET[0]) if in_leet else None
