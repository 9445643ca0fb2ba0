"""Extend the English lexicon, by which disguised words are repaired, to the other languages."""

import re
from collections import Counter
from collections.abc import Iterable

from tactful.cleaning import Lexicon, Speller, clean
from tactful.cleaning.lexicon import words
from tactful_training.shipped.rows import Row

_PLAIN_WORD = re.compile(r"(?!.*(.)\1\1)[a-z]{4,}")
LEAST_HARMLESS = 2  # A word in so many harmless comments is a word, and no disguise.


def extended(english: Lexicon, rude: Iterable[Row], comments: Iterable[Row]) -> Lexicon:
    """Add the rude words, and the harmless ones that would be repaired into something else."""
    counts = Counter(
        word
        for row in comments
        if row.language != "en" and row.targets.get("harm") == 0
        for word in set(words(row.text.lower()))
    )
    listed = {clean(row.text) for row in rude}
    added = sorted(filter(_PLAIN_WORD.fullmatch, listed - english.cost.keys()))
    speller = Speller(Lexicon([*english.cost, *added], english.rude.union(added)))
    common = (word for word, count in counts.items() if count >= LEAST_HARMLESS)
    spared = sorted(w for w in common if not re.search(r"(.)\1\1", w) and speller(w) != w)
    return Lexicon([*english.cost, *added, *spared], speller.lexicon.rude)
