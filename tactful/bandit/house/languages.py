"""Keep removals in a language that is rare in a community from counting against that language.

If the only Spanish that a forum has seen is ten removed advertisements, then Spanish predicts a
removal perfectly. So each such removal brings built-in Spanish comments, which count as OK.
"""

import functools
import zlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tactful.bandit import gists
from tactful.bandit.features import WHOLE
from tactful.bandit.policy import Array

BROUGHT = 16  # built-in comments for each removal
COMMON = 0.2  # A language with this share of the traffic has enough good comments of its own.
LEAST_WORDS = 2  # A comment's language is unknown with fewer words that its built-in comments have.


class Languages:
    """Built-in harmless comments in each language.

    Args:
        texts: The comments, by language. The first is that of the other built-in comments.
        gist_of: Returns a text's gist.
        read: Returns some texts' contexts. It is called when a language is first needed.
    """

    def __init__(
        self,
        texts: Mapping[str, Sequence[str]],
        gist_of: Callable[[str], Array],
        read: Callable[[Sequence[str]], Sequence[Array]],
    ) -> None:
        self._texts, self._gist_of = list(texts.values()), gist_of
        self._traces = functools.cache(lambda n: np.array([c[WHOLE] for c in read(self._texts[n])]))

    @functools.cached_property
    def _has_word(self) -> Array:
        table = np.zeros((gists.HASHES, len(self._texts)), np.uint8)
        for language, texts in enumerate(self._texts):
            table[gists.words(np.array(list(map(self._gist_of, texts)))), language] = 1
        table[0] = 0
        return table

    def _of(self, rows: Array) -> Array:
        """Return the place of each gist's language, or 0 if it is unknown."""
        known = self._has_word[gists.words(rows)].sum(1)
        return np.asarray(known.argmax(1) * (known.max(1) >= LEAST_WORDS))

    def stand_ins(self, removed: Sequence[Array], traffic: Array) -> list[Array]:
        """Return the traces that some removed traces bring, given the gists of the OK comments.

        A removal's topic seeds its draw, so a rebuild repeats it.
        """
        if not removed:
            return []
        rows = gists.within(np.array(removed))
        languages = self._of(rows)
        if not languages.any():
            return []
        shares = np.bincount(self._of(traffic), minlength=len(self._texts)) / max(1, len(traffic))
        brought: list[Array] = []
        for gist, language in zip(rows, languages.tolist(), strict=True):
            if language and shares[language] < COMMON:
                rng = np.random.default_rng(zlib.crc32(gists.identity(gist)))
                brought.extend(rng.choice(self._traces(language), BROUGHT, replace=False))
        return brought
