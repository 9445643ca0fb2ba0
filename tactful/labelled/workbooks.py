"""Read an xlsx or xls file. A sheet is held whole, so its size is checked first."""

import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from tactful.errors import TactfulError

ADVICE = "save it as CSV"
MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # the first bytes of xlsx and of xls
MAX_BYTES = 256 * 2**20  # unpacked
MAX_CELLS = 10_000_000  # in the rectangle around a sheet's cells

_CELL_REFERENCE = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d+)["']""")


def longest_sheet(path: Path) -> tuple[Iterable[Iterable[object]], list[str]]:
    """Return the rows of the longest sheet, and a warning if there are other sheets."""
    from python_calamine import CalamineWorkbook

    _check_size(path)
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    sheet = max(map(book.get_sheet_by_name, book.sheet_names), key=lambda each: each.height)
    note = f"of its {len(book.sheet_names)} sheets, the longest was read: {sheet.name!r}"
    return sheet.iter_rows() if sheet.height else [], [note] if len(book.sheet_names) > 1 else []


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
    """Return the number of cells from A1 to the furthest row and column that the XML names."""
    rows, columns = 0, 1
    tail = b""  # a reference may span two chunks
    while chunk := content.read(2**20):
        references = _CELL_REFERENCE.findall(tail + chunk)
        rows = max([rows, *(int(digits[:12]) for _, digits in references)])
        columns = max([columns, *map(_column, {letters for letters, _ in references})])
        tail = chunk[-64:]
    return rows * columns


def _column(letters: bytes) -> int:
    """Return the number of a column from its letters: A is 1, and AA is 27."""
    return sum((letter - 64) * 26**i for i, letter in enumerate(letters.upper()[:8][::-1]))
