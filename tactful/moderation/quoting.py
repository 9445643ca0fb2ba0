"""Tell a true quotation from one that its author may have forged."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from tactful.cleaning import clean, parse, quotations
from tactful.cleaning.quotations import Quotation
from tactful.moderation.records import Comment

RULE = "Quotation of unknown source"  # A comment that is held for one is recorded under this name.
RECENT = 2000  # A source is sought among this many of the community's newest comments,
CANDIDATES = 10  # and of those that have the quotation's longest word, this many are read.
MAX_SEARCHES = 5  # for one comment
MAX_PIECES, SHORTEST_PIECE = 20, 8  # Scraps of a text could be put together to say anything.

_CUT = re.compile(r"\[?(?:\.{3}|\u2026|\bsnip\b)\]?|\n")
_WORD = re.compile(r"[^\W_]{1,16}")

# This returns the newest published comments that have a word.
Published = Callable[[str], Iterable[str]]


def without_true_quotations(comment: Comment, parents: Sequence[str], published: Published) -> str:
    r"""Return a comment without the quotations whose source is found. Their captions stay.

    >>> reply = Comment("> You fool\n\nNo.\n\n> Go away", "forum")
    >>> without_true_quotations(reply, ["Read it again, you **fool**!"], lambda word: [])
    'No.\n\n> Go away'
    """
    sources = [_letters(parent) for parent in parents]
    true: list[tuple[Quotation, str]] = []
    searches = 0
    for quotation in parse(comment.text).quotations:
        pieces = _pieces(quotation)
        is_true = any(_has_in_order(source, pieces) for source in sources)
        if not is_true and searches < MAX_SEARCHES:
            searches += 1
            found = _candidates(quotation, published)
            source = next((each for each in found if _has_in_order(each, pieces)), None)
            if source is not None:
                sources.append(source)
                is_true = True
        if is_true:
            true.append((quotation, quotation.caption))
    return quotations.replaced(comment.text, true) if true else comment.text


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, clean(parse(text).text)))


def _pieces(quotation: Quotation) -> list[str]:
    """Return a quotation's letters, in the pieces between which something may be left out."""
    text = clean(parse(quotation.text).text)
    pieces = ["".join(filter(str.isalnum, piece)) for piece in _CUT.split(text)]
    pieces = list(filter(None, pieces))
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


def _candidates(quotation: Quotation, published: Published) -> Iterator[str]:
    shown = set(_WORD.findall(clean(quotation.text)))
    words = [word for word in _WORD.findall(quotation.text) if word.lower() in shown]
    return map(_letters, published(max(words, key=len))) if words else iter(())
