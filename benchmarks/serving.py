"""An embedded service for the length of a benchmark."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

TACTFUL = [sys.executable, "-m", "tactful"]


@contextmanager
def serving(folder: str, *flags: str) -> Iterator[tuple[str, int]]:
    """Its address and process id, once it is ready. `folder` holds its data and its log."""
    serve, path = (
        [*TACTFUL, "serve", "--port", "0", "--data-dir", folder, *flags],
        Path(folder, "log"),
    )
    with path.open("w") as log, subprocess.Popen(serve, stderr=log) as service:
        try:
            while not (found := re.search(r'"url": "(.*?)"', path.read_text())):
                if service.poll() is not None:
                    sys.exit(path.read_text())
                time.sleep(0.02)
            httpx.get(f"{found[1]}/readyz", timeout=60).raise_for_status()
            yield found[1], service.pid
        finally:
            service.terminate()
