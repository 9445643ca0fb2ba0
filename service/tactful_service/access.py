"""Who may call: the holder of the key or, where there is no key, a direct local caller."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

OPEN_PATHS = frozenset({"/healthz", "/readyz", "/docs", "/openapi.json"})

_FORWARDING = ("forwarded", "x-forwarded", "x-real-ip", "via", "cf-connecting-ip", "true-client-ip")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def check(request: Request, key: str | None) -> None:
    if key is None:
        if cause := _not_local(request):
            detail = f"without TACTFUL_ADMIN_KEY only direct local callers are answered: {cause}"
            raise HTTPException(403, detail)
    elif request.scope["path"] not in OPEN_PATHS:
        scheme, _, sent = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(
            sent.strip().encode(), key.encode()
        ):
            detail = "the key is missing or wrong; send it as `Authorization: Bearer KEY`"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def _not_local(request: Request) -> str | None:
    """A proxy or a web page on this machine would also connect from loopback."""
    headers = request.headers
    if not is_loopback(request.client.host if request.client else None):
        return "this one is on another machine"
    if not _names_loopback("//" + headers.get("host", "")):
        return "the Host header is not local"
    if any(name.startswith(_FORWARDING) for name in headers):
        return "the request has a forwarding header"
    if "origin" in headers and not _names_loopback(headers["origin"]):
        return "the Origin header is foreign"
    return None


def _names_loopback(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname)
    except ValueError:
        return False
