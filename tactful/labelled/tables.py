"""A file as rows of strings: delimited text, JSON Lines, a workbook or Parquet."""

import codecs
import csv
import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import charset_normalizer

from tactful.errors import TactfulError

MAX_BYTES = 256 * 2**20
SAMPLE_ROWS = 500

_BOMS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
]
_ODD = re.compile("[\x00\ud800-\udfff]")


@dataclass(frozen=True)
class Table:
    rows: list[list[str]]
    named: bool = False  # the first row is known to be a header
    warnings: list[str] = field(default_factory=list)


def load(path: Path) -> Table:
    if path.stat().st_size > MAX_BYTES:
        raise TactfulError(f"it is over the limit of {MAX_BYTES >> 20} MiB")
    data = path.read_bytes()
    if data.startswith((b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        try:
            return _parquet(data) if data.startswith(b"PAR1") else _workbook(data)
        except Exception as error:  # each library has its own
            raise TactfulError(f"it is not a readable workbook or Parquet file: {error}") from None
    text, warnings = _decode(data)
    if re.match(r'\s*(\[\s*)?\{\s*"', text):
        return Table(_records(text), named=True, warnings=warnings)
    return Table(_delimited(text), warnings=warnings)


def _cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else _ODD.sub("\ufffd", str(value))


def _parquet(data: bytes) -> Table:
    import pyarrow.parquet

    table = pyarrow.parquet.read_table(pyarrow.BufferReader(data))
    columns = [map(_cell, column.to_pylist()) for column in table.columns]
    return Table([table.column_names, *map(list, zip(*columns, strict=True))], named=True)


def _workbook(data: bytes) -> Table:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    name = max(sheets, key=lambda name: sheets[name].height)
    warnings = [f"of its {len(sheets)} sheets, the longest was read: {name!r}"] * (len(sheets) > 1)
    return Table([list(map(_cell, row)) for row in sheets[name].to_python()], warnings=warnings)


def _decode(data: bytes) -> tuple[str, list[str]]:
    encoding = next((name for bom, name in _BOMS if data.startswith(bom)), None)
    head = data[:4096]
    if encoding is None and head.count(0) > len(head) / 8:
        encoding = "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    try:
        return data.decode(encoding or "utf-8"), []
    except UnicodeDecodeError as error:
        first = error.start
    text = data.decode(encoding or "utf-8", errors="replace")
    lost = text.count("\ufffd")
    # Text in another encoding is almost never valid UTF-8 by chance.
    valid = len(text) - len(text.encode("ascii", errors="ignore")) - lost
    if encoding is None and valid < lost / 2 and (legacy := _legacy_encoding(data[: 2**20])):
        return data.decode(legacy, errors="replace"), [f"it is not UTF-8; read as {legacy}"]
    return text, [f"{lost} undecodable bytes were replaced, the first at byte {first}"]


def _legacy_encoding(data: bytes) -> str | None:
    """A detector needs whole words. Lone accents among ASCII are most often Windows-1252."""
    runs = re.findall(rb"[\x80-\xff]+", data)
    foreign = sum(map(len, runs))
    if foreign <= 1.5 * len(runs):
        return "cp1252"
    best = charset_normalizer.from_bytes(data).best() if foreign > len(data) / 10 else None
    return best.encoding if best else None


def _records(text: str) -> list[list[str]]:
    """JSON objects, one after another or in an array."""
    decoder, between = json.JSONDecoder(), re.compile(r"[\s,\[\]]*")
    records: list[dict[str, object]] = []
    at = 0
    while (gap := between.match(text, at)) and gap.end() < len(text):
        try:
            record, at = decoder.raw_decode(text, gap.end())
        except (ValueError, RecursionError) as error:
            raise TactfulError(f"it is not valid JSON: {error}") from None
        if not isinstance(record, dict):
            raise TactfulError(f"record {len(records) + 1} is not a JSON object")
        records.append(record)
    names = list(dict.fromkeys(name for record in records for name in record))
    return [names, *([_cell(record.get(name)) for name in names] for record in records)]


def _delimited(text: str) -> list[list[str]]:
    csv.field_size_limit(MAX_BYTES)
    text = text.replace("\x00", "\ufffd").rstrip("\x1a")

    def rows(separator: str, quoted: bool) -> Iterator[list[str]]:
        return csv.reader(
            io.StringIO(text, newline=""),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
        )

    def evenness(separator: str, quoted: bool, limit: int | None = SAMPLE_ROWS) -> float:
        """The share of rows that have the commonest width."""
        sample = itertools.islice(rows(separator, quoted), limit)
        widths = Counter(len(row) for row in sample if any(map(str.strip, row)))
        even = max((count for width, count in widths.items() if width > 1), default=0)
        return even / max(1, widths.total())

    separator = max("\t,;|", key=lambda each: max(evenness(each, True), evenness(each, False)))
    # In a file with no quoting, a text that starts with a quote would swallow the rows after it.
    quoted = _quotes_are_sound(text, separator) or (
        evenness(separator, True, None) > evenness(separator, False, None) + 0.02
    )
    return list(rows(separator, quoted))


def _quotes_are_sound(text: str, separator: str) -> bool:
    lines = io.StringIO(text, newline="")
    try:
        for _ in csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True):
            pass
    except csv.Error:
        return False
    return True
