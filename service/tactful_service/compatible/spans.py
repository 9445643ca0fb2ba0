"""Find parts of a text by offsets in UTF-16 code units, as Perspective counts them."""

import itertools
import math
import re

from tactful.errors import Invalid

MAX_SPANS = 64

_END = re.compile(r"""[.!?…]["')\]]?\s+|[。\uff01\uff1f\n]\s*""")


def units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def sentences(text: str) -> list[tuple[int, int, str]]:
    """Split a text into sentences, and return the begin, end and text of each.

    The sentences cover the text, and none is blank. If there are more than `MAX_SPANS`, neighbours
    are joined.
    """
    first = len(text) - len(text.lstrip())
    starts = [0, *(end.end() for end in _END.finditer(text, first) if end.end() < len(text))]
    starts = starts[:: math.ceil(len(starts) / MAX_SPANS)]
    parts = [text[begin:end] for begin, end in itertools.pairwise([*starts, len(text)])]
    offsets = itertools.pairwise(itertools.accumulate(map(units, parts), initial=0))
    return [(begin, end, part) for (begin, end), part in zip(offsets, parts, strict=True)]


def cut(text: str, begin: int, end: int) -> str:
    part = text.encode("utf-16-le")[2 * begin : 2 * end].decode("utf-16-le", errors="ignore")
    if end > units(text) or not part.strip():
        raise Invalid(f"the span from {begin} to {end} is empty, or not within the comment")
    return part
