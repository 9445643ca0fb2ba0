"""This module says when an HTTP client may follow the environment's proxy settings."""

import httpx


def may_proxy(url: httpx.URL | str) -> bool:
    """Return False for a loopback address, since a proxy would take the call off this machine."""
    return httpx.URL(url).host not in ("localhost", "127.0.0.1", "::1")
