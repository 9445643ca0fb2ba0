"""When an HTTP client may follow the environment's proxy settings."""

import httpx


def may_proxy(url: httpx.URL | str) -> bool:
    """A proxy would take loopback calls off this machine."""
    return httpx.URL(url).host not in ("localhost", "127.0.0.1", "::1")
