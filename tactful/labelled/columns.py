"""This module finds a table's header, text and label. Where they are ambiguous, it asks."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tactful.errors import TactfulError
from tactful.labelled import words
from tactful.labelled.tables import MAX_COLUMNS, Row
from tactful.labelled.words import Judge

_TEXT_NAMES = (
    *("text", "commenttext", "comment", "content", "commentcontent"),
    *("body", "message", "tweet", "review"),
)
_LABEL_NAMES = ("toxic", "label", "istoxic", "toxicity", "class", "verdict", "status", "decision")
_NEUTRAL_NAMES = {"verdict", "status", "decision", "state", "visible", "public", "valid", "active"}
_MIN_LABELLED = 0.9  # the share of a label column's filled cells that must be labels


@dataclass(frozen=True)
class Layout:
    """A layout says where a table's header is, and which columns hold the text and the label."""

    top: int  # the number of the header's row; 0 where there is none
    header: Row
    text: int
    label: int


def find(
    rows: dict[int, Row],
    named: bool,
    text_column: str | None,
    label_column: str | None,
    judge: Judge,
) -> Layout:
    """Find the layout from the first non-empty rows, which are keyed by their row numbers.

    `named` says that the first row is known to be the header.
    """
    if not rows:
        raise TactfulError("it is empty")
    width = Counter(map(len, rows.values())).most_common(1)[0][0]
    if width < 2:
        raise TactfulError("it has one column, and needs a text and a label")
    if width > MAX_COLUMNS:
        raise TactfulError(f"it is over the limit of {MAX_COLUMNS} columns")
    rows = {n: row + [""] * (width - len(row)) for n, row in rows.items()}
    given = [_key(name) for name in (text_column, label_column) if name and not name.isdigit()]
    top = min(rows) if named else _header(rows, {*_TEXT_NAMES, *given}, judge)
    header = rows[top][:width] if top else [f"column {i + 1}" for i in range(width)]
    if not (body := [row for n, row in rows.items() if n > top]):
        raise TactfulError("it has a header and no rows")

    columns = [[row[i].strip() for row in body] for i in range(width)]
    label = _given(header, label_column) if label_column else _label(header, columns, judge)
    text = _given(header, text_column) if text_column else _text(header, columns, label)
    if text == label:
        raise TactfulError(f"{header[text]!r} cannot be both the text and the label")
    if judge is words.is_toxic:
        _check_direction(header[label], columns[label])
    return Layout(top, header, text, label)


def _check_direction(name: str, cells: Row) -> None:
    """Refuse a yes or a no under a name such as `approved`, where 1 may well mean ok."""
    parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    unclear = any(words.is_toxic(part) is False or part.lower() in _NEUTRAL_NAMES for part in parts)
    if (unclear or words.is_toxic(name) is False) and not words.is_toxic(name):
        for cell in cells:
            if words.truth(cell) is not None:
                raise TactfulError(
                    f"under {name[:40]!r}, does {cell!r} mark the good comments or the bad? "
                    "Give --toxic-value: the value of those to withhold"
                )


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _header(rows: dict[int, Row], text_names: set[str], judge: Judge) -> int:
    """Return the number of the header's row, which may be below a title, or 0 if there is none."""
    first_rows = list(rows.items())[:20]
    wide = [(n, row) for n, row in first_rows if sum(cell.strip() != "" for cell in row) > 1]
    for n, row in wide:
        keys = set(map(_key, row))
        # `toxic` is a column's name as well as a label.
        labelled = any(judge(cell) is not None for cell in row)
        if keys & text_names and (keys & set(_LABEL_NAMES) or not labelled):
            return n
    last_unlabelled = 0
    for n, row in wide:
        if any(judge(cell) is not None for cell in row):
            below = [later for number, later in wide if number > n]
            return n if _names_numbers(row, below) else last_unlabelled
        last_unlabelled = n
    return wide[0][0] if wide else 0


def _names_numbers(row: Row, below: list[Row]) -> bool:
    """Return whether the row has a label word, such as `spam`, that names a column of numbers."""
    return any(
        words.number(top) is None
        and words.is_toxic(top) is not None
        and cells
        and all(words.number(cell) is not None for cell in cells)
        for top, *cells in zip(row, *below, strict=False)
    )


def _given(header: Row, name: str) -> int:
    """Return the index of the column that the user gave, by name or by number from 1."""
    for i, cell in enumerate(header):
        if _key(cell) == _key(name):
            return i
    if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(header):
        return int(name) - 1
    raise TactfulError(f"it has no column {name!r}, only {_listed(header, range(len(header)))}")


def _named(header: Row, names: Sequence[str], among: Sequence[int]) -> int | None:
    return next((i for name in names for i in among if _key(header[i]) == name), None)


def _label(header: Row, columns: list[Row], judge: Judge) -> int:
    """Return the index of the label column: one with a usual name, or the only one of labels."""
    labels = [[judge(cell) for cell in column if cell] for column in columns]
    fit = [i for i, v in enumerate(labels) if v and v.count(None) <= (1 - _MIN_LABELLED) * len(v)]
    named = _named(header, _LABEL_NAMES[:2], range(len(header)))
    if named is None:
        named = _named(header, _LABEL_NAMES, fit)
    if named is not None:
        return named
    if len(fit) != 1:
        choices = _listed(header, fit or range(len(header)))
        raise TactfulError(
            "which column is the label? "
            f"Give --label-column (and --threshold for a score): {choices}"
        )
    return fit[0]


def _text(header: Row, columns: list[Row], label: int) -> int:
    """Return the index of the text column: one with a usual name, or by far the most words."""
    others = [i for i in range(len(header)) if i != label]
    if (named := _named(header, _TEXT_NAMES, others)) is not None:
        return named
    spaces = {i: sum(cell.count(" ") for cell in set(columns[i])) for i in others}
    first, *rest = sorted(others, key=spaces.__getitem__, reverse=True)
    if rest and spaces[first] <= 2 * spaces[rest[0]]:
        raise TactfulError(
            f"which column is the text? Give --text-column: {_listed(header, others)}"
        )
    return first


def _listed(header: Row, indices: Sequence[int]) -> str:
    names = [repr(header[i][:40]) for i in indices]
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "")
