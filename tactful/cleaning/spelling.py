"""Repair spaced, leet, starred, stretched and run-together words."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, MutableMapping

from tactful.cleaning.lexicon import LONGEST, Lexicon

LEET = [str.maketrans("013456789@$!|+€", f"o{i}easgtbgas{i}{i}te") for i in "il"]
_LETTER = r"(?:[^\W_](?<![\u0530-\uffff])|[@$!'])"  # of the Latin, Greek or Cyrillic alphabet
_SPACED = re.compile(
    rf"(?<![^\W_])(?<![@$'*]){_LETTER}"
    rf"(?:(?:[ .,_/~|·•-]{{1,3}}+|\*){_LETTER}(?![^\W_]|[@$*]{{2}}|[@$'][^\W_])){{2,}}"
)
_TOKEN = re.compile(r"(?<![#@$])[#@$]*+[^\W_]++(?:[@$!|+€*#%._'-]++[^\W_]++)*+[$*@]*+")
_GAPS = re.compile(r"[._-]+")
_NUMBER = re.compile(r"[$#]?[\d.,-]+(?:s|st|nd|rd|th|[kmbdgxp]|[ap]m|[kmgt]b|[cmk]m)?")
_STRETCH = re.compile(r"([a-z])\1+")
_MENTIONS = re.compile(r"@user(?: @user)+")


class Speller:
    """A speller is called with a text that `clean` returned, and repairs its disguised words.

    It repairs a word where a known word results, and replaces mentioned names with "@user". No
    string raises an error, and threads can share one speller.

    Args:
        lexicon: The known words, and the rude ones among them.

    >>> speller = Speller(Lexicon(["you", "are", "a", "stupid", "idiot"], rude=["stupid", "idiot"]))
    >>> speller("@maria99 you are a stuuupid id*ot")
    '@user you are a stupid idiot'
    """

    cached_repairs = 16384

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon, self._cost = lexicon, lexicon.cost
        self._rude: Mapping[str, float] = {word: self._cost[word] for word in lexicon.rude}
        # The rude words by first letter and length, the commonest first.
        self.rude_by_shape: MutableMapping[tuple[str, int], list[str]] = {}
        for word in sorted(self._rude, key=self._rude.__getitem__):
            self.rude_by_shape.setdefault((word[0], len(word)), []).append(word)
        self._repairs: dict[int, str] = {}  # by a token's hash; empty where it stays as it is

    def __call__(self, text: str) -> str:
        text = _SPACED.sub(self._join, text)
        unknown = [token for token in _TOKEN.findall(text) if token not in self._cost]
        leet = self._is_in_leet({token for token in set(unknown) if self._is_leet(token)})

        def repair(match: re.Match[str]) -> str:
            token = match[0]
            return token if token in self._cost else self._repair(token, leet)

        return _MENTIONS.sub("@user", _TOKEN.sub(repair, text)) if unknown else text

    def _join(self, run: re.Match[str]) -> str:
        letters = re.sub(r"[ .,*_/~|·•-]", "", run[0])
        if sum(c.isalpha() for c in letters) * 3 < len(letters):
            return run[0]
        word = letters.rstrip("!")
        splits = [self.lexicon.split(word.translate(table)) for table in LEET]
        if intended := [split for split in splits if split and self._is_intended(split)]:
            fewest = min(intended, key=len)
            return " ".join(fewest) + letters[len(word) :]
        return letters if len(word) > 4 and word.isalpha() else run[0]

    def _is_intended(self, words: list[str]) -> bool:
        """Return whether a word is long or rude. Short ones occur by chance, as in "p.s. i"."""
        return any(len(word) > 3 or word in self._rude for word in words)

    def _is_in_leet(self, leet_words: set[str]) -> bool:
        """Alone, "4n" or "15" is what it seems. Among leet words it is "an" or "is"."""
        return len(leet_words) >= 2

    def _is_leet(self, token: str) -> bool:
        if token.isalpha() or _NUMBER.fullmatch(token) or token[0] == "@" or len(token) < 3:
            return False
        return any(token.translate(table) in self._cost for table in LEET)

    def _repair(self, token: str, leet: bool) -> str:
        """Repair a token through the cache.

        The cache holds no word but the lexicon's, because a name may have to be erased.
        """
        key = hash((token, leet))
        if (cached := self._repairs.get(key)) is not None:
            return cached or token
        repaired = self._repair_uncached(token, leet)
        if len(self._repairs) >= self.cached_repairs:
            self._repairs.clear()
        if repaired == token:
            self._repairs[key] = ""
        elif all(word in self._cost for word in repaired.lstrip("#@").split()):
            self._repairs[key] = repaired
        return repaired

    def _repair_uncached(self, token: str, leet: bool) -> str:
        if token[0] == "#":
            return "#" + " ".join(self._run_together(token[1:]) or [token[1:]])
        if word := self._word(token, leet):
            return word
        if token[0] == "@":
            return self._mention(token.lstrip("@"), leet)
        if len(parts := _GAPS.split(token)) > 1:
            return self._with_gaps(token, parts, leet)
        together = self._run_together(token) if len(token) >= 10 else []
        return " ".join(together) if len(together) > 2 and self._hides_a_word(together) else token

    def _hides_a_word(self, together: list[str]) -> bool:
        return any(len(word) > 3 and word in self._rude for word in together)

    def _mention(self, name: str, leet: bool) -> str:
        """Return "@user" for a name, which says nothing, unless it is made of known words."""
        parts = [self._word(part, leet) or part for part in _GAPS.split(name)]
        if all(part in self._cost for part in parts):
            return "@" + " ".join(parts)
        return "@user"

    def _with_gaps(self, token: str, parts: list[str], leet: bool) -> str:
        if (joined := self._word("".join(parts), leet)) in self._rude:
            return str(joined)
        return re.sub(r"[^._-]+", lambda part: self._word(part[0], leet) or part[0], token)

    def _run_together(self, letters: str) -> list[str]:
        split = self.lexicon.split(letters) if letters.isascii() else None
        if not split or len(split) * 2.6 > len(letters):
            return []
        # Rare short words can spell anything, so the shorter a word, the commoner it must be.
        common = all(self._cost[w] < 6.5 + 1.2 * len(w) - (2 if len(w) < 3 else 0) for w in split)
        return split if common else []

    def _word(self, token: str, leet: bool) -> str | None:
        """Return the word that the token stands for, or None."""
        if token in self._cost:
            return token
        if len(token) > 4 * LONGEST or (_NUMBER.fullmatch(token) and not leet):
            return None
        if not token.isascii():
            bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", token))
            return bare if bare in self._rude and len(bare) > 3 else None
        spellings = [token.translate(table) for table in LEET]
        word = self._likeliest(each for spelt in spellings for each in _shortened(spelt))
        if word and (leet or word in self._rude or len(word) > 3 or token.isalpha()):
            return word
        if token.isalpha():
            return self._likeliest(word for word in _swapped(token) if word in self._rude)
        return self._starred(token) or (spellings[0] if leet and _is_mixed(token) else None)

    def _starred(self, token: str) -> str | None:
        """Return the commonest rude word that fits a token such as f*ck, sh#t or f@ck."""
        if not re.fullmatch(r"[a-z][a-z\d]*[*#%@$!][a-z\d*#%@$!]*", token):
            return None
        shape = re.compile(re.sub(r"[*#%@$!]", ".", token).translate(LEET[0]))
        alike = self.rude_by_shape.get((token[0], len(token)), ())
        return next(filter(shape.fullmatch, alike), None)

    def _likeliest(self, candidates: Iterable[str]) -> str | None:
        known = [word for word in candidates if word in self._cost]
        return min(known, key=self._cost.__getitem__, default=None)


def _is_mixed(token: str) -> bool:
    return token.isalnum() and not _NUMBER.fullmatch(token)


def _shortened(word: str) -> Iterator[str]:
    """Yield the word and, if it has a triple letter, each spelling with runs of one or two."""
    yield word
    parts = _STRETCH.split(word)
    if re.search(r"([a-z])\1\1", word) and len(set(word)) > 1:
        choices = [(part, part * 2) if i % 2 else (part,) for i, part in enumerate(parts)]
        yield from map("".join, itertools.islice(itertools.product(*choices), 64))


def _swapped(word: str) -> Iterator[str]:
    """Yield the word with each pair of neighbouring letters swapped, except the first pair."""
    return (word[:i] + word[i + 1] + word[i] + word[i + 2 :] for i in range(1, len(word) - 1))
