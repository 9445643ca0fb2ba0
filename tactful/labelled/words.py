"""Map the words and numbers that people use as labels to toxic or ok."""

import re
import unicodedata
from collections.abc import Callable, Sequence

Judge = Callable[[str], bool | None]  # True for toxic, False for ok, None for any other cell

_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_TRUTH = {"true": True, "t": True, "yes": True, "y": True}
_TRUTH |= {"false": False, "f": False, "no": False, "n": False}
_POLAR = {"positive": True, "pos": True, "negative": False, "neg": False}
_MARKS = frozenset("x\u00d7\u2713\u2714\u2717\u2718\u2705\u274c")
_TOXIC = frozenset(
    "toxic spam reject rejected remove removed delete deleted withhold withheld "  # noqa: SIM905
    "block blocked hidden flagged offensive offense off abuse abusive hate hateful bad "
    "negative neg trash denied inappropriate".split()
)
_OK = frozenset(
    "ok okay ham approve approved accept accepted publish published allow allowed "  # noqa: SIM905
    "keep kept clean normal neutral none not other good safe positive pos".split()
)


def number(cell: str) -> float | None:
    match = _NUMBER.fullmatch(cell.strip()[:100].replace(",", "."))
    return float(match[0]) if match else None


def plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell[:100]).strip().rstrip(".").casefold()


def truth(cell: str) -> bool | None:
    """Read a cell as a yes or a no, whose meaning depends on its column's name."""
    if (value := number(cell)) is not None:
        return {0.0: False, 1.0: True}.get(value)
    return _TRUTH.get(plain(cell))


def is_toxic(cell: str) -> bool | None:
    """Read a cell by the usual words. A yes is toxic, and an unknown word gives None."""
    if (value := truth(cell)) is not None:
        return value
    word = plain(cell)
    if word in _TOXIC or word in _OK:
        return word in _TOXIC
    negated = re.fullmatch(r"(?:not|non|no|un)[\s_-]*([a-z]{2,})", word)
    if negated and (negated[1] in _TOXIC or negated[1] in _OK):
        return negated[1] in _OK
    return None


def is_mark(cell: str) -> bool:
    return plain(cell).rstrip("\ufe0f") in _MARKS


def are_marks(cells: Sequence[str]) -> bool:
    """Return whether a column has only blanks and one kind of mark, such as "x"."""
    filled = {plain(cell) for cell in cells if cell.strip()}
    return len(filled) == 1 and all(map(is_mark, filled))


def by_mark(toxic: bool) -> Judge:
    """Return what reads a column of marks. A blank means the opposite of a mark."""
    return lambda cell: toxic if is_mark(cell) else None if cell.strip() else not toxic


def polar(cell: str) -> bool | None:
    """Read a yes or a no, which may also be written as positive or negative."""
    return _POLAR.get(plain(cell), truth(cell))


def as_a_finding(cell: str) -> bool | None:
    """Read a cell under a name such as `toxic`, where "positive" says that it is so."""
    return _POLAR.get(plain(cell), is_toxic(cell))


def judge(
    threshold: float | None, toxic: Sequence[str], ok: Sequence[str], yes_or_no: bool = True
) -> Judge:
    """Return the function that reads a label cell.

    Once values are given, no other word is guessed. But in a column of `yes_or_no`, giving one of
    the two makes the other its opposite. The given values take precedence over the threshold.
    """
    if threshold is None and not toxic and not ok:
        return is_toxic

    def key(cell: str) -> float | str:
        return next(v for v in (truth(cell), number(cell), plain(cell)) if v is not None)

    given = {key(cell): False for cell in ok} | {key(cell): True for cell in toxic}
    for value in given.keys() & {0, 1} if yes_or_no else ():
        given.setdefault(not value, not given[value])

    def read_label(cell: str) -> bool | None:
        if (known := given.get(key(cell))) is not None or threshold is None:
            return known
        return None if (score := number(cell)) is None else score > threshold

    return read_label


def or_usual(read_label: Judge) -> Judge:
    return lambda cell: is_toxic(cell) if (known := read_label(cell)) is None else known
