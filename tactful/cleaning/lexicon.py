"""The words that a prior's data uses, and those among them that people have reason to disguise."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
LONGEST = 18

_UNCOUNTED = re.compile(r"[@#]\w+|http \S+")
_MAX_WORDS, _MIN_TEXTS = 30_000, 3
_RUDE_ODDS = 7
_ENDINGS = ("s", "ed", "ing", "er", "ers", "ic", "ish", "ity")
_ANY = ""  # counted once for every text

_Counts = tuple[Counter[str], Counter[str]]  # texts that have each word: harmless, toxic


class Lexicon:
    def __init__(self, words: Sequence[str], rude: Iterable[str]) -> None:
        """`words` go from the most common to the least."""
        # Zipf's law: minus the log of a word's probability, from its rank.
        self.cost = {word: math.log(10 * rank) for rank, word in enumerate(words, 1)}
        self.rude = frozenset(rude)

    @classmethod
    def learn(
        cls, files: Iterable[tuple[Sequence[str], Sequence[bool]]], rude: Iterable[str] = ()
    ) -> "Lexicon":
        """From cleaned texts and their labels. A word is rude by its odds within one file."""
        total: Counter[str] = Counter()
        stems = set(rude)
        for texts, labels in files:
            counts: _Counts = (Counter(), Counter())
            for text, toxic in zip(texts, labels, strict=True):
                counts[toxic].update({*words(text), _ANY})
            stems |= _telling(counts)
            total += counts[0] + counts[1]
        del total[_ANY]
        common = [w for w, n in total.items() if n >= _MIN_TEXTS and len(w) <= LONGEST]
        kept = sorted(common, key=lambda word: (-total[word], word))[:_MAX_WORDS]
        forms = {stem + ending for stem in stems if len(stem) > 3 for ending in _ENDINGS}
        return cls(kept, (stems | forms).intersection(kept))

    def dumps(self) -> str:
        return "\n".join(word + "!" * (word in self.rude) for word in self.cost)

    @classmethod
    def loads(cls, text: str) -> "Lexicon":
        lines = text.split()
        return cls([w.rstrip("!") for w in lines], [w[:-1] for w in lines if w.endswith("!")])

    def split(self, letters: str) -> list[str] | None:
        """The likeliest known words that spell `letters`, if there are any."""
        best = [(0.0, 0)]
        for end in range(1, len(letters) + 1):
            best.append(
                min(
                    (best[start][0] + self.cost.get(letters[start:end], math.inf), start)
                    for start in range(max(0, end - LONGEST), end)
                )
            )
            if end >= LONGEST and all(math.isinf(cost) for cost, _ in best[-LONGEST:]):
                return None
        if math.isinf(best[-1][0]):
            return None
        found, end = [], len(letters)
        while end:
            found.append(letters[best[end][1] : end])
            end = best[end][1]
        return found[::-1]

    def is_foreign(self, text: str) -> bool | None:
        """Whether most of a cleaned text's letters are in unknown words. None: too short to say."""
        found = words(text)
        letters = sum(map(len, found))
        unknown = sum(len(word) for word in found if word not in self.cost)
        return unknown * 2 > letters if letters >= 15 else None


def words(text: str) -> list[str]:
    return WORD.findall(_UNCOUNTED.sub(" ", text))


def _telling(counts: _Counts) -> set[str]:
    """The words that are far more common in toxic texts."""
    ok, toxic = counts
    ratio = ok[_ANY] / max(1, toxic[_ANY])
    unseen = max(1, ratio / 8)
    return {w for w, n in toxic.items() if n >= 3 and n * ratio >= _RUDE_ODDS * (ok[w] + unseen)}
