"""Let a user's commands administer that user's own service, while it has no key.

The service leaves its token in a file that nobody else can read, as Jupyter does.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import platformdirs

log = logging.getLogger(__name__)


def _file(port: int) -> Path:
    return platformdirs.user_state_path("tactful") / f"token-{port}"


@contextmanager
def published(port: int, token: str) -> Iterator[None]:
    """Keep the token of the service on a port in its file, for the length of the block."""
    file = _file(port)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(mode=0o600)
        file.write_text(token)
    except OSError as error:
        log.warning(
            "commands on this machine need a key: cannot write %s: %s", file, error.strerror
        )
    try:
        yield
    finally:
        with suppress(OSError):
            file.unlink()


def find(url: httpx.URL) -> str | None:
    """Return the token of the service at an address, if this user runs it on this machine."""
    if url.host in ("127.0.0.1", "::1", "localhost"):
        with suppress(OSError):
            return _file(url.port or 80).read_text()
    return None
