"""Work out how to read a table: as a platform's, by its columns, or as texts alone."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tactful.errors import TactfulError
from tactful.labelled import columns, entries, platforms, words
from tactful.labelled.cells import text as cell_text
from tactful.labelled.columns import ColumnLayout
from tactful.labelled.entries import FileEntry, Row, Scheme
from tactful.labelled.tables import Table
from tactful.labelled.words import Judge

_AUTHOR_NAMES = ("author", "username", "authorid", "userid", "user", "commentauthor")
_DATE_NAMES = ("createdat", "date", "created", "timestamp", "time", "commentcreatetimestamp")
# In a table of flags or reports, these may be said of the complaint or of the comment.
_OF_A_COMPLAINT = re.compile(r"approved?|reject(ed)?|accept(ed)?|denied", re.IGNORECASE)
_COMPLAINT = re.compile(r"(flag|report|complaint|reviewable)(status|state|type|id|result|outcome)")
_GONE = ("[removed]", "[deleted]", "[ Removed by Reddit ]")

Sample = dict[int, Row]


@dataclass(frozen=True)
class Asked:
    """What the user has said about a file."""

    text_column: str | None
    label_column: str | None
    threshold: float | None
    toxic: Sequence[str]
    ok: Sequence[str]

    @property
    def names_labels(self) -> bool:
        return bool(self.toxic or self.ok) or self.threshold is not None


def labelled(table: Table, rows: Sample, asked: Asked) -> Scheme:
    given = asked.text_column, asked.label_column
    if asked.threshold is None and (
        known := platforms.scheme(rows, given, asked.toxic, asked.ok, table.tabs)
    ):
        return known
    # The usual words help to find the header and the columns, even where they are not to be used.
    any_label = words.or_usual(words.judge(asked.threshold, asked.toxic, asked.ok))
    layout = columns.find(rows, table.named, *given, any_label)
    body = [row for n, row in rows.items() if n > layout.top]
    judges = {
        column: _judge(layout, column, [r[column] for r in body if len(r) > column], asked)
        for column in (layout.label, *layout.more_labels)
    }

    def label(row: Row) -> tuple[str, bool | None]:
        cell = row[layout.label].strip()
        toxic = judges[layout.label](cell)
        if asked.threshold is not None and toxic is not None and words.number(cell) is not None:
            cell = f"{'over' if toxic else 'up to'} {asked.threshold:g}"
        return cell, toxic

    def any_of(row: Row) -> tuple[str, bool | None]:
        read = {i: judge(row[i]) for i, judge in judges.items() if row[i].strip()}
        if hit := next((layout.header[i] for i, toxic in read.items() if toxic), None):
            return hit, True
        if unknown := [row[i].strip() for i, toxic in read.items() if toxic is None]:
            return unknown[0], None
        return ("none of them", False) if read else ("", None)

    names = ", ".join(layout.header[column] for column in judges)
    return _scheme(layout, names, any_of if layout.more_labels else label)


def _judge(layout: ColumnLayout, column: int, cells: Row, asked: Asked) -> Judge:
    name = layout.header[column]
    named = [*asked.toxic, *asked.ok]
    if words.are_marks(cells) and len(named) == 1 and words.is_mark(named[0]):
        return words.by_mark(toxic=bool(asked.toxic))
    if asked.names_labels:
        only_yes_or_no = all(words.truth(cell) is not None for cell in cells if cell.strip())
        return words.judge(asked.threshold, asked.toxic, asked.ok, only_yes_or_no)
    columns.check_direction(name, cells)
    if words.are_marks(cells):
        return words.by_mark(toxic=True)
    is_of_complaints = any(_COMPLAINT.search(columns.key(each)) for each in layout.header)
    if is_of_complaints and (cell := next(filter(_OF_A_COMPLAINT.fullmatch, cells), None)):
        raise TactfulError(
            f"under {name[:40]!r}, is {cell!r} said of the flag or of the comment? Give "
            "--toxic-value and --ok-value: the values of comments to withhold and to publish"
        )
    return words.as_a_finding if columns.names_harm(name) else words.is_toxic


def texts_alone(rows: Sample, named: bool, text_column: str | None, toxic: bool) -> Scheme:
    layout = columns.find_text(rows, named, text_column)
    value = "toxic" if toxic else "ok"
    own = columns.own_label(layout)
    cells = (
        row[own] for n, row in rows.items() if own is not None and n > layout.top and len(row) > own
    )
    if other := next((cell for cell in cells if words.is_toxic(cell) == (not toxic)), None):
        raise TactfulError(f"it has labels of its own, such as {other!r}: leave --label out")
    return _scheme(layout, "--label", lambda _: (value, toxic), certain=True)


def _scheme(
    layout: ColumnLayout,
    label_name: str,
    label: Callable[[Row], tuple[str, bool | None]],
    certain: bool = False,
) -> Scheme:
    others = [i for i in range(len(layout.header)) if i not in (layout.text, layout.label)]
    author, date = (columns.by_name(layout.header, n, others) for n in (_AUTHOR_NAMES, _DATE_NAMES))

    kind, bot = (columns.by_name(layout.header, [n], others) for n in ("type", "authorisbot"))
    is_takeout = {"commentid", "channelid"} <= set(map(columns.key, layout.header))

    def read(row: Row) -> FileEntry:
        text = row[layout.text].strip()
        if text in _GONE:
            return FileEntry("", "text removed", None, expected=True)
        # A Discord export also has bots' messages, and notices such as "Pinned a message."
        if bot is not None and kind is not None:
            is_notice = words.plain(row[kind]) not in ("default", "reply")
            if is_notice or words.truth(row[bot]):
                return FileEntry(text, "not by a member", None, expected=True)
        return FileEntry(
            _from_segments(text) if is_takeout else text,
            *label(row),
            author=None if author is None else entries.name(row[author]),
            created_at=None if date is None else entries.moment(row[date]),
        )

    text_name = layout.header[layout.text]
    return Scheme(layout.top, len(layout.header), text_name, label_name, read, certain=certain)


def _from_segments(cell: str) -> str:
    """Return a comment of YouTube's Takeout, which writes it as a row of JSON objects."""
    try:
        segments = json.loads(f"[{cell}]")
        segments = segments[0].get("takeoutSegments", segments)
        texts = [segment.get("text", "") for segment in segments]
        return cell_text(" ".join(filter(None, map(str.strip, texts))))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return cell
