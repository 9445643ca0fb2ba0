"""Workbooks and Parquet, read by a process of their own.

A few kilobytes of either can unpack to terabytes, inside a library that cannot be interrupted. So
the process is watched, and ended when it takes too much.
"""

import json
import os
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from tactful.errors import TactfulError, last_words

BASE_BYTES, TIMES_ITS_SIZE = 256 * 2**20, 50  # what a file may unpack to
MAX_MEMORY = 2**30
ADVICE = "save it as CSV"


def room(path: Path) -> int:
    return BASE_BYTES + TIMES_ITS_SIZE * path.stat().st_size


class Unpacked:
    """The rows in a temporary file with no name: a line of JSON each, after one of warnings."""

    def __init__(self, path: Path, kind: str) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        command = [sys.executable, "-P", "-m", "tactful.labelled.packed", kind, str(path)]
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(command, stdout=self._file, stderr=errors) as child,
        ):
            try:
                self._watch(child, room(path))
            finally:
                child.kill()
            errors.seek(0)
            said = errors.read().decode(errors="replace")
        if "memory allocation" in said or "MemoryError" in said:
            raise TactfulError(f"unpacked, it does not fit in memory; {ADVICE}")
        if child.returncode:
            raise TactfulError(last_words(said, child.returncode))
        self._file.seek(0)
        self.warnings: list[str] = json.loads(self._file.readline())

    def _watch(self, child: subprocess.Popen[bytes], room: int) -> None:
        memory = min(room, MAX_MEMORY)
        while child.poll() is None:
            with suppress(psutil.Error):
                if psutil.Process(child.pid).memory_info().rss > memory:
                    raise TactfulError(
                        f"unpacking it takes over {memory >> 20} MiB of memory; {ADVICE}"
                    )
            if os.fstat(self._file.fileno()).st_size > room:
                raise TactfulError(f"unpacked, it is over the limit of {room >> 20} MiB; {ADVICE}")
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.005)

    def rows(self) -> Iterator[list[str]]:
        """One pass at a time."""
        self._file.seek(0)
        self._file.readline()
        return map(json.loads, self._file)
