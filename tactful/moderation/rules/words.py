"""Find whole words and phrases, through the disguises that the cleaning sees through.

Texts and entries are both written as a line of tokens with one space around each. A whole word is
then a plain substring, and one pass finds any number of them.
"""

import bisect
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources

import emoji
import regex
from ahocorasick_rs import AhoCorasick

from tactful.cleaning import Lexicon, clean
from tactful.cleaning.listed import ListSpeller
from tactful.errors import Invalid
from tactful.moderation.rules import patterns
from tactful.moderation.rules.patterns import Patterns

MAX_STARRED_INSIDE = 1000  # entries with a `*` that is not at one of their ends

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# In a script without spaces, each letter is a token. A hyphen or an underscore is a space.
_TOKEN = regex.compile(
    rf"(?V1)[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]++(?:'(?:t|ll|re|ve|d|m)\b)?|[^\s_-]"
)
_BRACKETED = re.compile(r"\([^()]*+\)")
_STAR = "qzstarzq"  # stands for `*` while an entry is cleaned


def _cleaned(text: str) -> str:
    """Clean a text. An emoji's name becomes one word, so that "face" is not found in a smile."""
    text = clean(text)
    return _BRACKETED.sub(lambda m: _emoji_names().get(m[0], m[0]), text) if "(" in text else text


@functools.cache
def _emoji_names() -> dict[str, str]:
    names = (about["en"].strip(":").lower() for about in emoji.EMOJI_DATA.values())
    return {f"({n.replace('_', ' ')})": f"({''.join(filter(str.isalnum, n))})" for n in names}


def _folded(token: str) -> str:
    return token.casefold().replace("\u0307", "")  # The lower case of "İ" has this dot.


def _line(text: str) -> str:
    return _folded(f" {' '.join(_TOKEN.findall(text))} ")


def entry(word: str) -> str:
    """Return the line for a rule's word or phrase, with its stars."""
    if word.isascii() and word.isalpha():
        return f" {word.lower()} "
    line = _line(_cleaned(re.sub(r"\*+", _STAR, word))).replace(_STAR, "*")
    if not line.strip("* "):
        raise Invalid(f"{word!r} has nothing to look for")
    return line


def _substring(line: str) -> str:
    """Return what to look for. It still has a star if that is not at one of the ends."""
    if line.startswith(" * ") or line.endswith(" * "):
        return line
    return line.removeprefix(" *").removesuffix("* ")


def check_together(words: Iterable[str]) -> None:
    starred = [each for word in words if "*" in word and "*" in (each := _substring(entry(word)))]
    count = len(starred)
    if count > MAX_STARRED_INSIDE:
        raise Invalid(
            f"{count:,} words have a `*` in the middle, and the limit is {MAX_STARRED_INSIDE:,}"
        )
    Patterns([(0, _pattern(each)) for each in starred])


def _pattern(substring: str) -> str:
    return "[^ ]*".join(map(re.escape, substring.split("*")))


class Words:
    """Each list of words belongs to an owner, which is the place of its rule."""

    def __init__(self, lists: Sequence[tuple[int, Sequence[str]]], lexicon: Lexicon) -> None:
        owners: dict[str, set[int]] = defaultdict(set)
        starred: dict[int, list[str]] = defaultdict(list)
        known = []
        for owner, words in lists:
            for line in map(entry, words):
                if "*" in (wanted := _substring(line)):
                    starred[owner].append(_pattern(wanted))
                else:
                    owners[wanted].add(owner)
                    known += wanted.split()
        self._owners = list(owners.values())
        self._plain = AhoCorasick(list(owners))
        self._starred = {owner: "|".join(each) for owner, each in starred.items()}
        self._any_starred = Patterns(list(self._starred.items()))
        self._speller = ListSpeller(lexicon, filter(str.isalpha, known))

    def owners_matching(self, text: str) -> set[int]:
        """Look in the text both as it is spelt and as it is repaired, since a repair can err."""
        cleaned, found = _cleaned(text), set[int]()
        for line in map(_line, {cleaned, self._speller(cleaned)}):
            matches = self._plain.find_matches_as_indexes(line, overlapping=True)
            found.update(*(self._owners[index] for index in {match[0] for match in matches}))
            found |= self._any_starred.owners_matching(line)
        return found

    def without(self, text: str, owner: int) -> str:
        """Return the cleaned text without one owner's words."""
        plain = self._cut(_cleaned(text), owner)
        repaired = self._speller(plain)
        shorter = self._cut(repaired, owner)
        return plain if shorter == repaired else shorter

    def _cut(self, text: str, owner: int) -> str:
        tokens = list(_TOKEN.finditer(text))
        # These are the tokens' places in the line.
        starts = list(itertools.accumulate((len(_folded(t[0])) + 1 for t in tokens), initial=1))
        cut = set[int]()
        for begin, end in self._spans(_line(text), owner):
            first = bisect.bisect_right(starts, begin + 1) - 1
            cut.update(range(first, bisect.bisect_left(starts, end, hi=len(tokens))))
        kept, start = [], 0
        for place in sorted(cut):
            kept.append(text[start : tokens[place].start()])
            start = tokens[place].end()
        return re.sub("  +", " ", "".join([*kept, text[start:]])).strip()

    def _spans(self, line: str, owner: int) -> Iterator[tuple[int, int]]:
        for index, begin, end in self._plain.find_matches_as_indexes(line, overlapping=True):
            if owner in self._owners[index]:
                yield begin, end
        if owner in self._starred:
            # Two matches in a row share a space, so the search finds only every other one.
            pattern = patterns.compiled(self._starred[owner])
            spans = [match.span() for match in pattern.finditer(line)]
            yield from spans
            ends = [end - 1 for _, end in spans]
            for start, stop in zip(ends, [*(b + 1 for b, _ in spans[1:]), len(line)], strict=False):
                for match in pattern.finditer(line[start:stop]):
                    yield start + match.start(), start + match.end()


@functools.cache
def lexicon_of(profile: str) -> Lexicon:
    """Return the words by which rules see through disguises. They do not change with the model."""
    file = resources.files(__package__) / "lexicons" / f"{profile}.txt"
    return Lexicon.loads(file.read_text("utf-8"))
