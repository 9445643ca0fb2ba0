"""Tell a true quotation from one that its author may have forged."""

import re
from collections.abc import Callable, Iterable, Sequence

from tactful.cleaning import clean, parse, quotations
from tactful.cleaning.quotations import Quotation
from tactful.moderation.records import Comment

RULE = "Quotation of unknown source"  # A comment that is held for one is recorded under this name.
RECENT = 2000  # A source is sought among this many of the community's newest comments,
CANDIDATES = 10  # and of those that have the quotation's longest word, this many are read.
MAX_SEARCHES = 5  # for one comment
MAX_PIECES, SHORTEST_PIECE = 20, 8  # Scraps of a text could be put together to say anything.

_CUT = re.compile(r"\[?(?:\.{3}|\u2026|\bsnip\b)\]?|\n")
_ATTRIBUTION = re.compile(r"[^\n]{0,100}?\b(?:said|wrote|writes|schrieb|a écrit) ?:")
_EXPAND = re.compile(r"click to expand\W*$")
_WORD = re.compile(r"[^\W_]{1,16}")

# This returns the newest published comments that have a word.
Published = Callable[[str], Iterable[str]]


def without_true_quotations(comment: Comment, parents: Sequence[str], published: Published) -> str:
    r"""Return a comment without the quotations whose source is found. Their captions stay.

    >>> reply = Comment("> You fool\n\nNo.\n\n> Go away", "forum")
    >>> without_true_quotations(reply, ["Read it again, you **fool**!"], lambda word: [])
    'No.\n\n> Go away'
    """
    sources = list(map(_Source, parents))
    true: list[tuple[Quotation, str]] = []
    searches = 0
    for quotation in parse(comment.text).quotations:
        match = _match(quotation, sources)
        if match is None and searches < MAX_SEARCHES:
            searches += 1
            match = _match(quotation, map(_Source, _candidates(quotation, published)))
            sources += [match[0]] if match else []
        if match:
            true.append((quotation, f"{quotation.caption} {match[1]}"))
    return quotations.replaced(comment.text, true) if true else comment.text


class _Source:
    def __init__(self, text: str) -> None:
        self.letters = _letters(_shown(text))
        self.own_letters = _letters(_shown(parse(text).own_text))


def _shown(text: str) -> str:
    return clean(parse(text).text)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def _match(quotation: Quotation, sources: Iterable[_Source]) -> tuple[_Source, str] | None:
    """Return a quotation's source, and any attribution that the forum has put inside it."""
    text = _EXPAND.sub("", _shown(quotation.text))
    readings = {"": _pieces(text)}
    attribution = _ATTRIBUTION.match(text)
    if attribution:
        readings[attribution[0]] = _pieces(text[attribution.end() :])
    # What a source only quotes may be passed on as a quotation in a quotation, and not as its own.
    inner = parse(quotation.text)
    is_nested = bool(inner.quotations and _letters(_shown(inner.own_text)))
    for source in sources:
        for caption, pieces in readings.items():
            if _has_in_order(source.letters if is_nested else source.own_letters, pieces):
                return source, caption
    return None


def _pieces(text: str) -> list[str]:
    """Return a quotation's letters, in the pieces between which something may be left out."""
    pieces = list(filter(None, map(_letters, _CUT.split(text))))
    if len(pieces) > MAX_PIECES or any(len(piece) < SHORTEST_PIECE for piece in pieces):
        return ["".join(pieces)]
    return pieces


def _has_in_order(source: str, pieces: Sequence[str]) -> bool:
    start = 0
    for piece in pieces:
        found = source.find(piece, start)
        if found < 0:
            return False
        start = found + len(piece)
    return True


def _candidates(quotation: Quotation, published: Published) -> Iterable[str]:
    text = _EXPAND.sub("", _shown(quotation.text))
    attribution = _ATTRIBUTION.match(text)
    shown = set(_WORD.findall(text[attribution.end() :] if attribution else text))
    words = [word for word in _WORD.findall(quotation.text) if word.lower() in shown]
    return published(max(words, key=len)) if words else ()
