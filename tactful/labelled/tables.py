"""Stream delimited text, JSON, XML, a workbook or Parquet as rows of strings."""

import csv
import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from tactful.errors import TactfulError
from tactful.labelled import cells, encodings, kinds, nested, unpacking, workbooks
from tactful.labelled.cells import MAX_COLUMNS
from tactful.labelled.unpacking import Unpacked

MAX_ROW = 4 * 2**20  # characters
SAMPLE_ROWS = 500

Row = list[str]

# The first wins a tie. Comments have commas far more often than semicolons.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]]*")


class _LongRow(TactfulError, csv.Error):
    """A row is over the limit, perhaps because a quote is never closed."""


@dataclass(frozen=True)
class Table:
    """A file whose format is known, and whose rows can be read again and again."""

    rows: Callable[[], Iterator[Row]]  # each call starts at the first row
    form: str  # the format, in words for the user
    named: bool = False  # the first row is known to be a header
    warnings: list[str] = field(default_factory=list)
    tabs: bool = False
    as_lines: Callable[[], "Table"] | None = None  # for delimited text that may have one column
    folder: TemporaryDirectory[str] | None = None  # It has the unpacked file, and goes with this.


def load(path: Path, encoding: str | None = None) -> Table:
    """Find the file's format from its content. `encoding` applies only to text."""
    if path.exists() and not path.is_file():
        raise TactfulError("it is not a plain file")
    if not _start(path).startswith(b"\x1f\x8b"):
        return _load(path, encoding)
    folder = TemporaryDirectory()
    try:
        unpacking.gunzip(path, unpacked := Path(folder.name, "unpacked"))
        table = _load(unpacked, encoding)
    except BaseException:
        folder.cleanup()
        raise
    return replace(table, form=f"gzipped {table.form}", folder=folder)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8192)


def _load(path: Path, given: str | None) -> Table:
    start = _start(path)
    if start.startswith(b"PAR1"):
        return Table(Unpacked(path, "Parquet file").rows, "Parquet", named=True)
    kinds.check_bytes(start)
    if start.startswith(workbooks.MAGIC):
        book = Unpacked(path, "workbook")
        return Table(book.rows, "a workbook", warnings=book.warnings)
    encoding = given or encodings.guess(path)
    warnings = []
    if not given and not encoding.startswith(("utf", "ascii")):
        warnings.append("it has bytes that are not UTF-8: if accents look wrong, give --encoding")
    text = next(encodings.pieces(path, encoding), "")
    kinds.check_text(text)
    if kinds.is_xml(text):
        return Table(
            Unpacked(path, "XML file", encoding).rows, f"XML in {encoding}", True, warnings
        )
    place = nested.place_of_rows(text)
    if place:
        form = f"JSON in {encoding}, with its rows under {place[:40]!r}"
        return Table(Unpacked(path, "JSON file", encoding).rows, form, True, warnings)
    if re.match(r'\s*(\[\s*)?\{\s*"', text):
        return Table(_records(path, encoding), f"JSON in {encoding}", True, warnings)
    separator, quoted = _dialect(path, encoding)
    return Table(
        lambda: _delimited(path, encoding, separator, quoted),
        f"{encoding}, separated by {_SEPARATORS[separator]}",
        warnings=warnings,
        tabs=separator == "\t",
        as_lines=lambda: _lines(path, encoding),
    )


def _lines(path: Path, encoding: str) -> Table:
    """Return a file as one column: as CSV if it is that, or else with a text on each line."""
    try:
        quoted = all(len(row) <= 1 for row in _delimited(path, encoding, ",", True, strict=True))
    except csv.Error:
        quoted = False
    # No line has a NUL left in it, so that separator never splits one.
    return Table(
        lambda: _delimited(path, encoding, "\0", quoted), f"{encoding}, a text in each row"
    )


def _objects(path: Path, encoding: str) -> Iterator[dict[str, object]]:
    """Yield the file's JSON objects, which follow one another or are in an array.

    ijson cannot take this job: it refuses the NaN that Python writes for a missing value, and it
    has no limit on the size of a record.
    """
    decoder = json.JSONDecoder()
    text, count = "", 0
    for piece in itertools.chain(encodings.pieces(path, encoding), [""]):
        text, at = text + piece, 0
        while (gap := _BETWEEN_RECORDS.match(text, at)) and (at := gap.end()) < len(text):
            try:
                record, at = decoder.raw_decode(text, at)
            except (ValueError, RecursionError) as error:
                if piece and len(text) - at < MAX_ROW:
                    break  # the rest of it may be in the next piece
                cause = getattr(error, "msg", "it is nested too deeply, or has too long a number")
                raise TactfulError(f"record {count + 1} is not valid JSON: {cause}") from None
            count += 1
            if not isinstance(record, dict):
                raise TactfulError(f"record {count} is not a JSON object")
            yield record
        text = text[at:]


def _records(path: Path, encoding: str) -> Callable[[], Iterator[Row]]:
    """Return a reader of JSON objects as rows, under a header of every key in the file."""
    names: dict[str, None] = {}
    for record in _objects(path, encoding):
        names |= dict.fromkeys(record)
        if len(names) > MAX_COLUMNS:
            raise TactfulError(f"it is over the limit of {MAX_COLUMNS} columns")

    def rows() -> Iterator[Row]:
        yield [cells.text(name) for name in names]
        for record in _objects(path, encoding):
            yield [cells.text(record.get(name)) for name in names]

    return rows


def _delimited(
    path: Path, encoding: str, separator: str, quoted: bool, strict: bool = False
) -> Iterator[Row]:
    size = 0  # of the current row, which quotes can spread over many lines

    def lines() -> Iterator[str]:
        nonlocal size
        with encodings.open_text(path, encoding) as file:
            for line in iter(lambda: file.readline(MAX_ROW), ""):
                if (size := size + len(line)) >= MAX_ROW:
                    raise _LongRow(f"a row is over the limit of {MAX_ROW >> 20} MiB")
                yield cells.text(line).rstrip("\x1a")  # the end-of-file mark of DOS

    csv.field_size_limit(MAX_ROW)
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    for row in csv.reader(
        lines(), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict
    ):
        size = 0
        yield row


def _dialect(path: Path, encoding: str) -> tuple[str, bool]:
    """Return the separator that gives the most even rows, and whether cells are quoted.

    Quoting is judged on the whole file. CleverCSV judges a sample, so it would misread a file
    whose first quoted cell comes late.
    """

    def evenness(separator: str, quoted: bool, limit: int | None = SAMPLE_ROWS) -> float:
        """Return the share of rows that have the commonest width of two cells or more."""
        sample = itertools.islice(_delimited(path, encoding, separator, quoted), limit)
        try:
            widths = Counter(len(row) for row in sample if any(map(str.strip, row)))
        except csv.Error:  # a quote that is never closed
            return 0
        even = max((count for width, count in widths.items() if width > 1), default=0)
        return even / max(1, widths.total())

    separator = max(_SEPARATORS, key=lambda each: max(evenness(each, True), evenness(each, False)))
    try:
        for _ in _delimited(path, encoding, separator, quoted=True, strict=True):
            pass
    except csv.Error:
        # In a file with no quoting, a text that starts with a quote would swallow later rows.
        return separator, evenness(separator, True, None) > evenness(separator, False, None) + 0.02
    return separator, True
