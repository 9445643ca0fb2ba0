r"""Match many regular expressions in time that is linear in the text.

RE2 matches them all in one pass, but its `\b` and `\w` know only ASCII. So where a text has other
letters, the patterns with those go to Rust's regex library, which pydantic brings.
"""

import re
from collections.abc import Sequence
from typing import Any

import re2
import regex
from pydantic_core import SchemaError, SchemaValidator, core_schema

from tactful.errors import Invalid

MAX_SIZE = 20_000  # RE2's instructions, of all patterns together. A letter is about one.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"

_ESCAPE = re.compile(r"\\Q(.*?)(?:\\E|$)|\\[pPx]\{[^}]*+\}|\\.|\{(?!\d+(?:,\d*)?\})", re.DOTALL)
_OF_WORDS = {r"\b", r"\B", r"\w", r"\W"}
# These ranges stand for Unicode's letters, whose exact list takes fifty times the memory.
_LETTERS = (
    r"0-9A-Za-z_\x{C0}-\x{D6}\x{D8}-\x{F6}\x{F8}-\x{60B}\x{620}-\x{963}\x{966}-\x{1FFF}"
    r"\x{3040}-\x{D7FF}\x{FF10}-\x{FF19}\x{FF21}-\x{FF3A}\x{FF41}-\x{FF5A}\x{FF66}-\x{FFDC}"
)
_IN_RUST = {r"\w": f"[{_LETTERS}]", r"\W": f"[^{_LETTERS}]", r"\<": "<", r"\>": ">", "{": r"\{"}
_OTHER_LETTER = regex.compile(r"(?V1)[[\p{L}\p{M}]--[\x00-\x7f\ufe0f]]")
_CHANGE_OF_SCRIPT = regex.compile(rf"(?<=[{UNSPACED}])(?=[a-zA-Z])|(?<=[a-zA-Z])(?=[{UNSPACED}])")


def _options() -> Any:
    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, 32 * 2**20
    return options


def compiled(pattern: str) -> Any:
    try:
        return re2.compile(pattern, _options())
    except re2.error as error:
        cause, _, part = error.args[0].decode(errors="replace").partition(": ")
        place = f" at character {pattern.rfind(part) + 1}, {part[:40]!r}" if part else ""
        raise Invalid(f"is not an RE2 pattern: {cause}{place}") from None


def _is_about_words(pattern: str) -> bool:
    return any(escape[0] in _OF_WORDS for escape in _ESCAPE.finditer(pattern))


def _in_any_script(pattern: str) -> SchemaValidator | None:
    """Return what matches a pattern by Unicode's words, or None if Rust does not take it."""

    def translated(escape: re.Match[str]) -> str:
        if escape[1] is not None:
            return "".join(rf"\x{{{ord(character):X}}}" for character in escape[1])
        return _IN_RUST.get(escape[0], escape[0])

    try:
        in_rust = _ESCAPE.sub(translated, pattern)
        return SchemaValidator(core_schema.str_schema(pattern=in_rust, regex_engine="rust-regex"))
    except SchemaError:
        return None


def check(pattern: str) -> None:
    compiled(pattern)
    if not pattern.isascii() and _is_about_words(pattern) and not _in_any_script(pattern):
        raise Invalid(
            r"cannot use \b or \w outside ASCII in this form; write (?:^|\PL) before a word, "
            r"(?:\PL|$) after it, and \pL for a letter"
        )


def check_sizes(patterns: Sequence[str]) -> None:
    """Refuse the first pattern that passes the limit. Stop at one that `check` will refuse."""
    total = 0
    for pattern in patterns:
        try:
            total += compiled(pattern).programsize
        except Invalid:
            return
        if total > MAX_SIZE:
            raise Invalid(
                f"with {pattern[:40]!r} the patterns pass the limit of {MAX_SIZE:,} instructions; "
                "use fewer or shorter repeats, and put plain words under `words`"
            )


class PatternSet:
    """Patterns that RE2 matches in one pass."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._set = re2.Set.SearchSet(_options()) if patterns else None
        if self._set is None:
            return
        try:
            for pattern in patterns:
                self._set.Add(pattern)
            self._set.Compile()
        except re2.error:
            raise Invalid("the patterns, or the words with a `*`, are too long together") from None

    def matching(self, text: str) -> set[int]:
        """Return the positions of the patterns that match."""
        return set(self._set.Match(text) or ()) if self._set else set()


class Patterns:
    """The rules' patterns. Each belongs to an owner, which is the place of its rule."""

    def __init__(self, owned: Sequence[tuple[int, str]]) -> None:
        self._owned = owned
        self._set = PatternSet([pattern for _, pattern in owned])
        about_words = (n for n, (_, pattern) in enumerate(owned) if _is_about_words(pattern))
        matchers = {n: _in_any_script(owned[n][1]) for n in about_words}
        self._any_script = {n: matcher for n, matcher in matchers.items() if matcher}

    def matching(self, text: str) -> set[tuple[int, str]]:
        """Return the patterns that match a text, each with its owner."""
        found = self._set.matching(text)
        if self._any_script and _OTHER_LETTER.search(text):
            found -= self._any_script.keys()
            for each in {text, _CHANGE_OF_SCRIPT.sub(" ", text)}:
                found |= {n for n, rust in self._any_script.items() if rust.isinstance_python(each)}
        return {self._owned[n] for n in found}
