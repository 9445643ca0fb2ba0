"""The process that `unpacking` starts: the rows of a workbook or of Parquet, to standard output."""

import itertools
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from tactful.errors import TactfulError, first_line
from tactful.labelled import cells, unpacking, workbooks


def _parquet(path: Path) -> Iterator[Iterable[object]]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
        yield file.schema_arrow.names
        count = sum(file.metadata.row_group(i).num_rows for i in range(file.num_row_groups))
        if 8 * count * len(file.schema_arrow) > (room := unpacking.room(path)):
            raise TactfulError(f"unpacked, its {count:,} rows are over {room >> 20} MiB")
        for batch in file.iter_batches(64, use_threads=False):
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def lines(kind: str, path: Path) -> Iterator[str]:
    try:
        rows, warnings = (
            workbooks.longest_sheet(path) if kind == "workbook" else (_parquet(path), [])
        )
        for row in itertools.chain([warnings], rows):
            yield json.dumps([*map(cells.text, row)], ensure_ascii=False) + "\n"
    except (TactfulError, MemoryError, KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # the libraries have their own, and a Rust panic is no Exception
        raise TactfulError(f"it is not a readable {kind}: {first_line(error)}") from None


if __name__ == "__main__":
    try:
        with open(sys.stdout.fileno(), "w", encoding="utf-8", closefd=False) as out:
            out.writelines(lines(sys.argv[1], Path(sys.argv[2])))
    except TactfulError as refusal:
        sys.exit(str(refusal))
    except OSError as failure:
        sys.exit(f"cannot write to the temporary folder: {failure.strerror}")
