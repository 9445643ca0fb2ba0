"""Read workbooks, Parquet and XML through a child process, and unpack gzip.

A few kilobytes of any can unpack to terabytes, inside a library that cannot be interrupted. So
the child is killed when its memory or its output passes a limit.
"""

import gzip
import json
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

from tactful.errors import TactfulError
from tactful.labelled import packed
from tactful.labelled.workbooks import ADVICE
from tactful.process import child_process

MAX_MEMORY = 2**30


class Unpacked:
    """The output of `packed.lines`, kept in a temporary file with no name."""

    def __init__(self, path: Path, kind: str, encoding: str = "") -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        try:
            # With a separate writer, a full disk fails here, and not again when the file is closed.
            with open(self._file.fileno(), "wb", closefd=False) as out:
                _unpack(path, kind, encoding, out)
        except OSError as error:
            raise TactfulError(f"cannot unpack to a temporary file: {error.strerror}") from None
        self._file.seek(0)
        self.warnings: list[str] = json.loads(self._file.readline())

    def rows(self) -> Iterator[list[str]]:
        """Return the rows from the start. Only one pass can be under way at a time."""
        self._file.seek(0)
        self._file.readline()
        return map(json.loads, self._file)


def gunzip(path: Path, to: Path) -> None:
    limit = packed.size_limit(path)
    try:
        with gzip.open(path) as source, to.open("wb") as out:
            while piece := source.read(2**20):
                if out.tell() + len(piece) > limit:
                    raise TactfulError(f"unpacked, it is over the limit of {limit >> 20} MiB")
                out.write(piece)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise TactfulError("it is gzipped, and damaged or cut short") from None


def _unpack(path: Path, kind: str, encoding: str, out: IO[bytes]) -> None:
    limit = packed.size_limit(path)
    memory = min(limit, MAX_MEMORY)

    def keep(line: bytes) -> None:
        if out.tell() + len(line) > limit:
            raise TactfulError(f"unpacked, it is over the limit of {limit >> 20} MiB; {ADVICE}")
        out.write(line)

    try:
        child_process.run(
            partial(packed.print_lines, kind, path, encoding), keep, max_memory=memory
        )
    except child_process.OutOfMemory:
        cause = f"unpacked, it does not fit in memory (at most {memory >> 20} MiB)"
        raise TactfulError(f"{cause}; {ADVICE}") from None
