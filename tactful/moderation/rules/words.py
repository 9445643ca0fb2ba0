"""Find whole words and phrases, through the disguises that the cleaning sees through.

Texts and entries are both written as a line of tokens, with a separator around each. A whole word
is then a plain substring, and one pass finds any number of them. An entry that the cleaning would
change, such as `--and`, is looked for sign by sign in a second kind of line.
"""

import bisect
import functools
import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import resources

import emoji
import regex
from ahocorasick_rs import AhoCorasick

from tactful.cleaning import Lexicon, clean, markup, parse
from tactful.cleaning.listed import ListSpeller
from tactful.errors import Invalid
from tactful.moderation.rules import patterns
from tactful.moderation.rules.patterns import UNSPACED, PatternSet

MAX_STARRED_INSIDE = 1000  # entries with a `*` that is not at one of their ends

# In a script without spaces, each letter is a token.
_WORD = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]++(?:'(?:t|ll|re|ve|d|m)\b)?"
_ONLY_WORDS = regex.compile(r"(?:[\p{L}\p{N}\p{M} ]|\b'\b)*+")
_BRACKETED = re.compile(r"\([^()]*+\)")
_OTHER_WIDTH = re.compile("[\uff01-\uffdc]+")
_INVISIBLE = regex.compile(r"[\p{Cf}\x01]")
_WILDCARD = re.compile(r"(?<!\*)\*(?!\*)")
_STAR = "qzstarzq"  # stands for a wildcard while an entry is cleaned


@dataclass(frozen=True)
class _Form:
    """A way to write a text as a line."""

    token: regex.Pattern[str]
    separator: str

    def line(self, text: str) -> str:
        return _folded(self.separator.join(["", *self.token.findall(text), ""]))


# Between words, a hyphen or an underscore is a space. Sign by sign, a space is a token too.
_BY_WORDS = _Form(regex.compile(rf"(?V1){_WORD}|[^\s_-]"), " ")
_BY_SIGNS = _Form(regex.compile(rf"(?V1s){_WORD}|."), "\x01")


def _folded(line: str) -> str:
    # The lower case of "İ" has this dot. A star in a line would be taken for a wildcard.
    return line.casefold().replace("\u0307", "").replace("*", "\u2217")


def _usual_width(text: str) -> str:
    return _OTHER_WIDTH.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)


def _cleaned(text: str) -> str:
    """Clean a text. An emoji's name becomes one word, so that "face" is not found in a smile."""
    text = clean(_usual_width(text))
    return _BRACKETED.sub(lambda m: _emoji_names().get(m[0], m[0]), text) if "(" in text else text


def _as_typed(text: str) -> str:
    text = _INVISIBLE.sub("", _usual_width(text)).replace("\u2019", "'")
    return " ".join(unicodedata.normalize("NFC", text).split())


@functools.cache
def _emoji_names() -> dict[str, str]:
    names = (about["en"].strip(":").lower() for about in emoji.EMOJI_DATA.values())
    return {f"({n.replace('_', ' ')})": f"({''.join(filter(str.isalnum, n))})" for n in names}


def entry(word: str) -> str:
    """Return the line for a rule's word or phrase, with its wildcards."""
    if word.isascii() and word.isalnum():
        return f" {word.lower()} "
    starred = _WILDCARD.sub(_STAR, word)
    typed = _as_typed(starred)
    line = _BY_WORDS.line(_cleaned(starred)) if _is_plain(typed) else _BY_SIGNS.line(typed)
    line = line.replace(_STAR, "*")
    if not line.strip("* \x01"):
        raise Invalid(f"{word!r} has nothing to look for")
    return line


def _is_plain(typed: str) -> bool:
    """Return whether an entry has only words and emoji, which the cleaning leaves as they are."""
    words = typed if typed.isascii() else emoji.replace_emoji(typed, " ")
    if not _ONLY_WORDS.fullmatch(words):
        return False
    return words.isascii() or clean(words).split() == words.lower().split()


def _substring(line: str) -> str:
    """Return what to look for. It still has a star if that is not at one of the ends."""
    gap = line[0]
    if line.startswith(f"{gap}*{gap}") or line.endswith(f"{gap}*{gap}"):
        return line
    return line.removeprefix(f"{gap}*").removesuffix(f"*{gap}")


def check_together(words: Iterable[str]) -> None:
    substrings = (_substring(entry(word)) for word in words if "*" in word)
    starred = [each for each in substrings if "*" in each]
    count = len(starred)
    if count > MAX_STARRED_INSIDE:
        raise Invalid(
            f"{count:,} words have a `*` in the middle, and the limit is {MAX_STARRED_INSIDE:,}"
        )
    PatternSet(list(map(_pattern, starred)))


def _pattern(substring: str) -> str:
    return "[^ \x01]*".join(map(re.escape, substring.split("*")))


class Words:
    """Lists of words. Each belongs to an owner, which is the place of its rule."""

    def __init__(self, lists: Sequence[tuple[int, Sequence[str]]], lexicon: Lexicon) -> None:
        listed: dict[str, list[tuple[int, str]]] = defaultdict(list)
        known = []
        for owner, words in lists:
            for word in words:
                line = entry(word)
                wanted = _substring(line)
                listed[wanted].append((owner, word))
                if line[0] == _BY_WORDS.separator and "*" not in wanted:
                    known += wanted.split()
        plain = [wanted for wanted in listed if "*" not in wanted]
        starred = [wanted for wanted in listed if "*" in wanted]
        self._plain, self._plain_entries = AhoCorasick(plain), [listed[each] for each in plain]
        self._patterns = list(map(_pattern, starred))
        self._starred = PatternSet(self._patterns)
        self._starred_entries = [listed[each] for each in starred]
        self._has_signs = any(_BY_SIGNS.separator in wanted for wanted in listed)
        self._has_dotless_i = any("\u0131" in wanted for wanted in listed)
        self._speller = ListSpeller(lexicon, filter(str.isalpha, known))

    def matching(self, text: str) -> set[tuple[int, str]]:
        """Return the entries that a text has, as they were written, each with its owner."""
        found: set[tuple[int, str]] = set()
        for line in set(self._lines(text)):
            matches = self._plain.find_matches_as_indexes(line, overlapping=True)
            found.update(*(self._plain_entries[index] for index in {each[0] for each in matches}))
            found.update(*(self._starred_entries[index] for index in self._starred.matching(line)))
        return found

    def _lines(self, text: str) -> Iterator[str]:
        """Yield the text both as it is spelt and as it is repaired, since a repair can err."""
        texts = {text, parse(text).text}
        if self._has_dotless_i:  # In Turkish, that is the lower case of "I".
            texts |= {each.replace("I", "\u0131") for each in texts}
        for each in texts:
            cleaned = _cleaned(each)
            yield from map(_BY_WORDS.line, {cleaned, self._speller(cleaned)})
            if self._has_signs:
                typed = map(_as_typed, {each, markup.unescape(each), cleaned})
                yield from map(_BY_SIGNS.line, set(typed))

    def without(self, text: str, owner: int) -> str:
        """Return the cleaned text without one owner's words."""
        text = parse(text).text
        if self._has_signs:
            text = self._cut(text.replace(_BY_SIGNS.separator, ""), owner, _BY_SIGNS)
        plain = self._cut(_cleaned(text), owner, _BY_WORDS)
        repaired = self._speller(plain)
        shorter = self._cut(repaired, owner, _BY_WORDS)
        return plain if shorter == repaired else shorter

    def _cut(self, text: str, owner: int, form: _Form) -> str:
        tokens = list(form.token.finditer(text))
        # These are the tokens' places in the line.
        starts = list(itertools.accumulate((len(_folded(t[0])) + 1 for t in tokens), initial=1))
        cut = set[int]()
        for begin, end in self._spans(form.line(text), owner):
            first = bisect.bisect_right(starts, begin + 1) - 1
            cut.update(range(first, bisect.bisect_left(starts, end, hi=len(tokens))))
        kept, start = [], 0
        for place in sorted(cut):
            kept.append(text[start : tokens[place].start()])
            start = tokens[place].end()
        return re.sub("  +", " ", "".join([*kept, text[start:]])).strip()

    def _spans(self, line: str, owner: int) -> Iterator[tuple[int, int]]:
        for index, begin, end in self._plain.find_matches_as_indexes(line, overlapping=True):
            if owner in dict(self._plain_entries[index]):
                yield begin, end
        found = sorted(self._starred.matching(line))
        own = [self._patterns[n] for n in found if owner in dict(self._starred_entries[n])]
        if own:
            # Two matches in a row share a space, so the search finds only every other one.
            pattern = patterns.compiled("|".join(own))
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
