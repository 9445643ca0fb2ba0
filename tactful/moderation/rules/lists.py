"""Read a list of words or domains as people paste it: numbered, bulleted, quoted, or in a row."""

import re
from dataclasses import dataclass, field
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from tactful.errors import Invalid
from tactful.moderation.rules.definitions import MAX_ITEMS, Domain, Word

ListKind = Literal["words", "domains"]

LONG = 100  # A list of more lines has one entry on each, unless a fifth of them have separators.

_SEPARATORS = ",;|\t\u3001\uff0c"
_SEPARATOR = re.compile(f"[{_SEPARATORS}]")
_QUOTES = {'"': '"', "'": "'", "`": "`", "\u201c": "\u201d", "\u2018": "\u2019", "\u201e": "\u201c"}
_IN_QUOTES = "|".join(f"{first}[^{first}{last}]++{last}" for first, last in _QUOTES.items())
_BARE = rf"(?:[^{_SEPARATORS}]|(?<=\d),(?=\d{{3}}\b))++"  # The comma of 1,000 separates nothing.
_ITEM = re.compile(rf" *+(?:(?P<quoted>{_IN_QUOTES}) *+(?![^{_SEPARATORS}])|{_BARE})")
_MARKER = re.compile(r"(?:\(?\d{1,6}[.):]|[-*+\u2013\u2014])\s++|[\u2022\u00b7\u25e6\u25aa]\s*+")
_NUMBER = re.compile(r"\d{1,6}[.)](?=[^\W\d])")
_WRAPPED = re.compile(r"\[(?P<a>\s*+[\"'].*)\]|\((?:\?:)?(?P<b>[^()]*\|[^()]*)\)", re.DOTALL)
_NO_ENTRY = re.compile(r"# .*|```\w*|sep=.|\"\"")
_TABLE_HEAD = re.compile(r"^\|[^\n]*+\n\|[-| :]++$", re.MULTILINE)
_NEXT_NUMBER = re.compile(r" \d{1,3}[.)] ")
_CHECKS: dict[ListKind, TypeAdapter[str]] = {
    "words": TypeAdapter(Word),
    "domains": TypeAdapter(Domain),
}


@dataclass
class ReadList:
    entries: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # each with its cause


def read(text: str, kind: ListKind) -> ReadList:
    r"""Return the entries of a list, each once.

    >>> read('1. "foo, bar"\n2. baz | qux\n- --and', "words").entries
    ['foo, bar', 'baz', 'qux', '--and']
    """
    items = list(dict.fromkeys(_items(text, kind)))
    if len(items) > MAX_ITEMS:
        raise Invalid(f"the list has {len(items):,} entries, and the limit is {MAX_ITEMS:,}")
    found = ReadList()
    for item in items:
        try:
            found.entries.append(_CHECKS[kind].validate_python(item))
        except ValidationError as error:
            cause = error.errors()[0]["msg"]
            found.left_out.append(cause if item[:60] in cause else f"{item[:60]!r}: {cause}")
    return found


def _items(text: str, kind: ListKind) -> list[str]:
    wrapped = _WRAPPED.fullmatch(text.strip())
    inside = (wrapped["a"] or wrapped["b"]) if wrapped else text
    inside = _TABLE_HEAD.sub("", "\n".join(map(str.strip, inside.strip().splitlines())))
    is_numbered_row = "\n" not in inside and inside.startswith(("1. ", "1) "))
    lines = _NEXT_NUMBER.split(inside) if is_numbered_row else inside.splitlines()
    lines = [line for line in lines if line and not _NO_ENTRY.fullmatch(line)]
    is_long = len(lines) > LONG
    if not is_long or _most(_MARKER, lines):
        lines = [_without(_MARKER, line) for line in lines]
    if len(lines) > 1 and _most(_NUMBER, lines):
        lines = [_without(_NUMBER, line) for line in lines]
    if kind == "domains":
        lines = [",".join(line.split()) for line in lines]
    elif is_long and _is_one_on_each(lines):
        return list(filter(None, lines))
    matches = (match for line in lines for match in _ITEM.finditer(line))
    items = (match["quoted"][1:-1] if match["quoted"] else match[0] for match in matches)
    return list(filter(None, map(str.strip, items)))


def _is_one_on_each(lines: list[str]) -> bool:
    is_quoted = sum(line[:1] in _QUOTES for line in lines) > len(lines) / 2
    return not is_quoted and sum(bool(_SEPARATOR.search(line)) for line in lines) < len(lines) / 5


def _most(start: re.Pattern[str], lines: list[str]) -> bool:
    return sum(bool(start.match(line)) for line in lines) > len(lines) / 2


def _without(start: re.Pattern[str], line: str) -> str:
    match = start.match(line)
    return line[match.end() :] if match else line
