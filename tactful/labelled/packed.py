"""Parse a workbook, Parquet, XML or nested JSON. `unpacking` runs it in a child process."""

import itertools
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from tactful import extras
from tactful.errors import TactfulError, first_line
from tactful.labelled import cells, encodings, nested, workbooks, xml_exports

BASE_BYTES, TIMES_ITS_SIZE = 256 * 2**20, 50


def size_limit(path: Path) -> int:
    """Return the number of bytes that the file may unpack to."""
    return BASE_BYTES + TIMES_ITS_SIZE * path.stat().st_size


def _parquet(path: Path) -> Iterator[Iterable[object]]:
    extras.require("pyarrow", "a Parquet file")
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
        yield file.schema_arrow.names
        count = sum(file.metadata.row_group(i).num_rows for i in range(file.num_row_groups))
        if 8 * count * len(file.schema_arrow) > (limit := size_limit(path)):
            raise TactfulError(f"unpacked, its {count:,} rows are over {limit >> 20} MiB")
        for batch in file.iter_batches(64, use_threads=False):
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _rows(kind: str, path: Path, encoding: str) -> tuple[Iterable[Iterable[object]], list[str]]:
    if kind == "workbook":
        return workbooks.longest_sheet(path)
    if kind == "XML file":
        return xml_exports.rows(encodings.pieces(path, encoding)), []
    if kind == "JSON file":
        return nested.rows(path, encoding), []
    return _parquet(path), []


def lines(kind: str, path: Path, encoding: str = "") -> Iterator[str]:
    """Yield JSON arrays, one to a line: first the warnings, then each row."""
    try:
        rows, warnings = _rows(kind, path, encoding)
        for row in itertools.chain([warnings], rows):
            yield json.dumps([*map(cells.text, row)], ensure_ascii=False) + "\n"
    except (TactfulError, MemoryError, KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # a panic in a Rust library is not an Exception
        raise TactfulError(f"it is not a readable {kind}: {first_line(error)}") from None


def print_lines(kind: str, path: Path, encoding: str = "") -> None:
    sys.stdout.buffer.writelines(line.encode() for line in lines(kind, path, encoding))
