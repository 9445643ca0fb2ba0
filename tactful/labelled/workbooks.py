"""The longest sheet of an xlsx or xls file. A sheet is held whole, so its size is checked first."""

import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from tactful.errors import TactfulError
from tactful.labelled.unpacking import ADVICE

MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MAX_BYTES = 256 * 2**20  # unpacked
MAX_CELLS = 10_000_000  # in the rectangle around a sheet's cells

_PLACE = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d+)["']""")


def longest_sheet(path: Path) -> tuple[Iterable[Iterable[object]], list[str]]:
    """Its rows, and any warning."""
    from python_calamine import CalamineWorkbook

    _check_size(path)
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    sheet = max(map(book.get_sheet_by_name, book.sheet_names), key=lambda each: each.height)
    note = f"of its {len(book.sheet_names)} sheets, the longest was read: {sheet.name!r}"
    return sheet.iter_rows() if sheet.height else [], [note] * (len(book.sheet_names) > 1)


def _check_size(path: Path) -> None:
    if path.stat().st_size > MAX_BYTES:
        raise TactfulError(f"it is over a workbook's limit of {MAX_BYTES >> 20} MiB; {ADVICE}")
    with path.open("rb") as file:
        if file.read(4) != MAGIC[0]:
            return
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise TactfulError(f"it is a zip file, and not xlsx; unpack it, or {ADVICE}")
        if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
            raise TactfulError(f"unpacked, it is over the limit of {MAX_BYTES >> 20} MiB; {ADVICE}")
        for part in archive.infolist():
            with archive.open(part) as content:  # reading it also checks its stated size
                if _cells(content) > MAX_CELLS:
                    raise TactfulError(
                        f"a sheet is over the limit of {MAX_CELLS:,} cells; {ADVICE}"
                    )


def _cells(content: IO[bytes]) -> int:
    rows, columns, tail = 0, 1, b""
    while chunk := content.read(2**20):
        places = _PLACE.findall(tail + chunk)
        rows = max([rows, *(int(digits[:12]) for _, digits in places)])
        columns = max([columns, *map(_column, {letters for letters, _ in places})])
        tail = chunk[-64:]
    return rows * columns


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**i for i, letter in enumerate(letters.upper()[:8][::-1]))
