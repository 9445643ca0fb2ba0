"""Run a function in a new Python process, which can be killed and frees its memory.

The call goes to the child as a pickle, in a temporary file that has no name and so cannot outlast a
crash: the arguments may hold comments. Only lines of bytes come back. Never unpickle them, since
the child may have parsed a user's file.
"""

import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from tempfile import TemporaryFile

import psutil

from tactful.errors import TactfulError, last_words


class OutOfMemory(TactfulError):
    """The child passed its memory limit, or the system refused it memory."""


def run(
    call: Callable[[], object],
    on_line: Callable[[bytes], object] = lambda line: None,
    *,
    error_prefix: str = "",
    max_memory: int | None = None,
) -> None:
    """Make the call in a child process, and pass each line that it prints to `on_line`.

    The call is a module's function, or a `functools.partial` of one. The child is killed if its
    resident memory passes `max_memory` bytes, or if an exception interrupts this function, as one
    from `on_line` does. If this process dies, the child fails at its next output.

    Raises:
        TactfulError: The child failed. The message is `error_prefix` and its last line of errors.
        OutOfMemory: It failed for lack of memory.
    """
    # With -P, a file in the working folder cannot take the place of a module.
    command = [sys.executable, "-P", "-m", __name__]
    with TemporaryFile() as stdin, TemporaryFile() as stderr, ThreadPoolExecutor(1) as watcher:
        pickle.dump(call, stdin)
        stdin.seek(0)
        with subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr) as child:
            try:
                killed = watcher.submit(_kill_over, max_memory, child) if max_memory else None
                for line in child.stdout or ():
                    on_line(line)
                child.wait()
            finally:
                child.kill()
        stderr.seek(0)
        errors = stderr.read().decode(errors="replace")
    if child.returncode:
        # A failed allocation is a MemoryError in Python, and an abort with these words in Rust.
        refused = "MemoryError" in errors or "memory allocation" in errors
        kind = OutOfMemory if refused or (killed and killed.result()) else TactfulError
        raise kind(error_prefix + last_words(errors, child.returncode))


def _kill_over(max_memory: int, child: subprocess.Popen[bytes]) -> bool:
    """Watch the child until it ends, and return whether it had to be killed."""
    while child.poll() is None:
        with suppress(psutil.Error):
            if psutil.Process(child.pid).memory_info().rss > max_memory:
                child.kill()
                return True
        time.sleep(0.005)
    return False


if __name__ == "__main__":
    try:
        pickle.load(sys.stdin.buffer)()
    except TactfulError as error:
        sys.exit(str(error))
