"""Find a table's header, text and label. Where they are ambiguous, it asks."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tactful.errors import TactfulError
from tactful.labelled import kinds, words
from tactful.labelled.cells import MAX_COLUMNS
from tactful.labelled.tables import Row
from tactful.labelled.words import Judge
from tactful.settings import listed

TEXT_NAMES = (
    *("text", "commenttext", "comment", "content", "commentcontent"),
    *("body", "message", "tweet", "review", "raw"),
)
_LABEL_NAMES = ("toxic", "label", "istoxic", "toxicity", "class", "verdict", "status", "decision")
_NEUTRAL_NAMES = {"verdict", "status", "decision", "state", "visible", "public", "valid", "active"}
_NO_LABELS = {"price", "authorisbot", "ispinned"}  # of exports that have only texts
_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|sum:?|summe:?|gesamt:?", re.IGNORECASE)
_FIGURE = re.compile(r"[-+\d.,% ]+")
_MIN_LABELLED = 0.9  # the share of a label column's filled cells that must be labels


@dataclass(frozen=True)
class ColumnLayout:
    """A layout says where a table's header is, and which columns hold the text and the label."""

    top: int  # the number of the header's row; 0 where there is none
    header: Row
    text: int
    label: int
    more_labels: tuple[int, ...] = ()


def find(
    rows: dict[int, Row],
    named: bool,
    text_column: str | None,
    label_column: str | None,
    judge: Judge,
) -> ColumnLayout:
    """Find the layout from the first non-empty rows, which are keyed by their row numbers.

    `named` says that the first row is known to be the header.
    """
    rows, width = _even(rows)
    if width < 2:
        raise TactfulError(_without_labels([row[0] for row in rows.values()]))
    names = [text_column, label_column, *listed(label_column or "")]
    given = [key(name) for name in names if name and not name.isdigit()]
    top = min(rows) if named else _header(rows, {*TEXT_NAMES, *given}, judge)
    header, columns = _below(rows, top, width)
    labels = _all_given(header, label_column) if label_column else [_label(header, columns, judge)]
    text = _given(header, text_column) if text_column else _text(header, columns, labels)
    if text in labels:
        raise TactfulError(f"{header[text]!r} cannot be both the text and the label")
    return ColumnLayout(top, header, text, labels[0], tuple(labels[1:]))


def _without_labels(lines: Sequence[str]) -> str:
    short = sum(len(line.split()) <= 2 and line.strip()[-1:] not in ".!?" for line in lines)
    if len(lines) > 2 and short >= 0.8 * len(lines):
        return f"it looks like a list of words or domains, and has no labels; {kinds.LOAD_AS_RULES}"
    return "it has texts and no labels; give --label toxic or --label ok"


def find_text(rows: dict[int, Row], named: bool, text_column: str | None) -> ColumnLayout:
    """Find the layout of a table that needs no labels."""
    rows, width = _even(rows)
    top = min(rows) if named else text_header(rows, text_column)
    header, columns = _below(rows, top, width)
    text = _given(header, text_column) if text_column else _text(header, columns, [])
    return ColumnLayout(top, header, text, text)


def text_header(rows: dict[int, Row], text_column: str | None) -> int:
    """Return the number of the first row that names a column of texts, or 0 if none does."""
    names = {key(text_column)} if text_column and not text_column.isdigit() else set(TEXT_NAMES)
    return next((n for n, row in list(rows.items())[:3] if names & set(map(key, row))), 0)


def own_label(layout: ColumnLayout) -> int | None:
    return by_name(layout.header, _LABEL_NAMES, range(len(layout.header)))


def _even(rows: dict[int, Row]) -> tuple[dict[int, Row], int]:
    """Return the rows, padded to their commonest width, and that width."""
    if not rows:
        raise TactfulError("it is empty")
    width = Counter(map(len, rows.values())).most_common(1)[0][0]
    if width > MAX_COLUMNS:
        raise TactfulError(f"it is over the limit of {MAX_COLUMNS} columns")
    return {n: row + [""] * (width - len(row)) for n, row in rows.items()}, width


def _below(rows: dict[int, Row], top: int, width: int) -> tuple[Row, list[Row]]:
    """Return the header, and the cells of each column."""
    header = rows[top][:width] if top else [f"column {i + 1}" for i in range(width)]
    if not (body := [row for n, row in rows.items() if n > top and not is_total(row)]):
        raise TactfulError("it has a header and no rows")
    return header, [[row[i].strip() for row in body] for i in range(width)]


def is_total(row: Row) -> bool:
    """Return whether a row has only numbers after a word such as "Total"."""
    first, *rest = [cell.strip() for cell in row if cell.strip()] or [""]
    return bool(_TOTAL.fullmatch(first)) and all(_FIGURE.fullmatch(cell) for cell in rest)


def _parts(name: str) -> list[str]:
    return re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)


def _is_unclear(name: str) -> bool:
    parts = _parts(name)
    unclear = any(words.is_toxic(part) is False or part.lower() in _NEUTRAL_NAMES for part in parts)
    return (unclear or words.is_toxic(name) is False) and not words.is_toxic(name)


def names_harm(name: str) -> bool:
    """Return whether a column's name says what is wrong, as `is_toxic` or `hate_speech` does."""
    harms = (words.is_toxic(part) or part.lower() == "toxicity" for part in _parts(name))
    return any(harms) and not _is_unclear(name) and words.polar(name) is None


def check_direction(name: str, cells: Row) -> None:
    """Refuse a yes, a no or a mark under a name such as `approved`, where it may well mean ok."""
    is_marked = words.are_marks(cells)
    signs = (
        cell for cell in cells if words.polar(cell) is not None or (is_marked and cell.strip())
    )
    cell = next(signs, None)
    if cell and (_is_unclear(name) or (is_marked and not names_harm(name))):
        if is_marked:
            raise TactfulError(
                f"under {name[:40]!r}, does {cell!r} mark the good comments or the bad? Give it as "
                "--toxic-value or as --ok-value, and a blank will mean the other"
            )
        raise TactfulError(
            f"under {name[:40]!r}, does {cell!r} mark the good comments or the bad? Give "
            "--toxic-value and --ok-value: the values of those to withhold and to publish"
        )


def key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _header(rows: dict[int, Row], text_names: set[str], judge: Judge) -> int:
    """Return the number of the header's row, which may be below a title, or 0 if there is none."""
    first_rows = list(rows.items())[:20]
    wide = [(n, row) for n, row in first_rows if sum(cell.strip() != "" for cell in row) > 1]
    for n, row in wide:
        keys = set(map(key, row))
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
    """Return whether a label word, such as `spam`, heads numbers, yes and no, or marks."""
    return any(
        words.number(top) is None
        and words.polar(top) is None
        and words.is_toxic(top) is not None
        and cells
        and (all(map(_is_number_or_polar, cells)) or words.are_marks(cells))
        for top, *cells in zip(row, *below, strict=False)
    )


def _is_number_or_polar(cell: str) -> bool:
    return words.number(cell) is not None or words.polar(cell) is not None


def _given(header: Row, name: str) -> int:
    """Return the index of the column that the user gave, by name or by number from 1."""
    for i, cell in enumerate(header):
        if key(cell) == key(name):
            return i
    if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(header):
        return int(name) - 1
    raise TactfulError(f"it has no column {name!r}, only {_listed(header, range(len(header)))}")


def _all_given(header: Row, names: str) -> list[int]:
    """Return the columns in a list with commas, unless one column has that whole name."""
    is_one = "," not in names or names.strip().casefold() in (cell.casefold() for cell in header)
    return [_given(header, name) for name in ([names] if is_one else listed(names) or [names])]


def by_name(header: Row, names: Sequence[str], among: Sequence[int]) -> int | None:
    return next((i for name in names for i in among if key(header[i]) == name), None)


def _label(header: Row, columns: list[Row], judge: Judge) -> int:
    """Return the index of the label column: one with a usual name, or the only one of labels."""
    labels = [[judge(cell) for cell in column if cell] for column in columns]
    fit = [i for i, v in enumerate(labels) if v and v.count(None) <= (1 - _MIN_LABELLED) * len(v)]
    fit = [i for i in fit if key(header[i]) not in _NO_LABELS]
    fit = fit or [i for i, column in enumerate(columns) if words.are_marks(column)]
    named = by_name(header, _LABEL_NAMES[:2], range(len(header)))
    if named is None:
        named = by_name(header, _LABEL_NAMES, fit)
    if named is not None:
        return named
    if len(fit) != 1:
        choices = _listed(header, fit or range(len(header)))
        raise TactfulError(
            "which column is the label? "
            f"Give --label-column (and --threshold for a score): {choices}"
            + ("" if fit else ". If it has only texts, give --label")
        )
    return fit[0]


def _text(header: Row, columns: list[Row], labels: Sequence[int]) -> int:
    """Return the index of the text column: one with a usual name, or by far the most words."""
    others = [i for i in range(len(header)) if i not in labels]
    if (named := by_name(header, TEXT_NAMES, others)) is not None:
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
