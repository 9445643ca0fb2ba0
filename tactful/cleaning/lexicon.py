"""Keep the words of a prior's data, and mark those that people may disguise."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
LONGEST = 18

_UNCOUNTED = re.compile(r"[@#]\w+|http \S+")
_MAX_WORDS, _MIN_TEXTS = 30_000, 3
_RUDE_ODDS = 7
_ENDINGS = ("s", "ed", "ing", "er", "ers", "ic", "ish", "ity")
_ANY = ""  # counted once for every text


class Lexicon:
    """The known words by frequency, and the rude ones among them.

    Args:
        words: Lower-case words, from the most common to the least.
        rude: Those of the words that people have reason to disguise.

    Attributes:
        cost: The negative log probability of each word.
        rude: The set of rude words.

    >>> lexicon = Lexicon(["you", "are", "an", "idiot"], rude=["idiot"])
    >>> lexicon.cost["you"] < lexicon.cost["idiot"]
    True
    """

    def __init__(self, words: Sequence[str], rude: Iterable[str]) -> None:
        # Zipf's law gives a word's probability from its rank.
        self.cost: Mapping[str, float] = {
            word: math.log(10 * rank) for rank, word in enumerate(words, 1)
        }
        self.rude = frozenset(rude)

    @classmethod
    def learn(
        cls, files: Iterable[tuple[Sequence[str], Sequence[bool]]], rude: Iterable[str] = ()
    ) -> "Lexicon":
        """Build a lexicon of the words that occur in three texts or more.

        Args:
            files: For each file, its cleaned texts and whether each is toxic. A word is rude if it
                is far more common in the toxic texts of one file than in that file's others.
            rude: Words that are rude whatever the labels say.

        Raises:
            ValueError: A file has more or fewer labels than texts.

        >>> texts = ["thank you"] * 7 + ["you idiot"] * 7
        >>> lexicon = Lexicon.learn([(texts, [False] * 7 + [True] * 7)])
        >>> list(lexicon.cost), set(lexicon.rude)
        (['you', 'idiot', 'thank'], {'idiot'})
        """
        total: Counter[str] = Counter()
        stems = set(rude)
        for texts, labels in files:
            by_label = {False: Counter[str](), True: Counter[str]()}  # texts that have each word
            for text, toxic in zip(texts, labels, strict=True):
                by_label[toxic].update({*words(text), _ANY})
            stems |= _rude_words(ok=by_label[False], toxic=by_label[True])
            total += by_label[False] + by_label[True]
        del total[_ANY]
        common = [w for w, n in total.items() if n >= _MIN_TEXTS and len(w) <= LONGEST]
        kept = sorted(common, key=lambda word: (-total[word], word))[:_MAX_WORDS]
        forms = {stem + ending for stem in stems if len(stem) > 3 for ending in _ENDINGS}
        return cls(kept, (stems | forms).intersection(kept))

    def dumps(self) -> str:
        """Return the words in order, one to a line, with a "!" after each rude one.

        >>> Lexicon(["you", "idiot"], rude=["idiot"]).dumps().splitlines()
        ['you', 'idiot!']
        """
        return "\n".join(f"{word}!" if word in self.rude else word for word in self.cost)

    @classmethod
    def loads(cls, text: str) -> "Lexicon":
        """Return the lexicon that `dumps` wrote as `text`.

        >>> Lexicon.loads("you idiot!").rude
        frozenset({'idiot'})
        """
        lines = text.split()
        return cls([w.rstrip("!") for w in lines], [w[:-1] for w in lines if w.endswith("!")])

    def split(self, letters: str) -> list[str] | None:
        """Return the likeliest known words that spell `letters`, or None if no words do.

        >>> Lexicon(["you", "are", "right"], rude=[]).split("youareright")
        ['you', 'are', 'right']
        """
        return self.pieces(letters, unknown_cost=math.inf)

    def pieces(self, letters: str, unknown_cost: float) -> list[str] | None:
        """Split `letters` as `split` does, but let a letter stand alone at `unknown_cost`.

        >>> Lexicon(["you", "are"], rude=[]).pieces("youxare", unknown_cost=20)
        ['you', 'x', 'are']
        """
        best = [(0.0, 0)]  # for each prefix: its lowest cost, and where its last piece starts
        known, spelt = self.cost, 0  # `spelt` is the length of the last prefix that was split.
        for end in range(1, len(letters) + 1):
            choice = best[end - 1][0] + unknown_cost, end - 1
            for start in range(max(0, end - LONGEST), end):
                if (word := letters[start:end]) in known:
                    choice = min(choice, (best[start][0] + known[word], start))
            best.append(choice)
            if choice[0] < math.inf:
                spelt = end
            elif end - spelt >= LONGEST:
                return None
        if math.isinf(best[-1][0]):
            return None
        backwards = []
        end = len(letters)
        while end:
            _, start = best[end]
            backwards.append(letters[start:end])
            end = start
        return backwards[::-1]

    def is_foreign(self, text: str) -> bool | None:
        """Return whether most of a text's letters are in unknown words.

        The answer is None for a text with fewer than 15 letters, which is too short to tell.

        Args:
            text: A text that `clean` returned.

        >>> lexicon = Lexicon(["the", "referee", "was", "wrong"], rude=[])
        >>> [lexicon.is_foreign(t) for t in ("the referee was wrong", "o juiz errou ontem", "ok")]
        [False, True, None]
        """
        tokens = words(text)
        letters = sum(map(len, tokens))
        unknown = sum(len(word) for word in tokens if word not in self.cost)
        return unknown * 2 > letters if letters >= 15 else None


def words(text: str) -> list[str]:
    """Return the words of a cleaned text, without its mentions, hashtags and hosts."""
    return WORD.findall(without_names(text))


def without_names(text: str) -> str:
    """Return a cleaned text without its mentions, hashtags and hosts."""
    return _UNCOUNTED.sub(" ", text)


def _rude_words(ok: Counter[str], toxic: Counter[str]) -> set[str]:
    """Return the words that are far more common in toxic texts."""
    ratio = ok[_ANY] / max(1, toxic[_ANY])
    smoothing = max(1, ratio / 8)
    return {w for w, n in toxic.items() if n >= 3 and n * ratio >= _RUDE_ODDS * (ok[w] + smoothing)}
