"""Work out the service's address as a caller sees it, which a proxy may change.

A proxy that serves Tactful under a sub-path removes that path from each request, so no route knows
of it. What is returned here may come from the caller's own headers: it is only for that caller.
"""

import re
from urllib.parse import quote

from pydantic import HttpUrl
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import Message

_OWN_PAGE = re.compile(r"https?://[^/?#]+([^?#]*)/(?:docs|console/[a-z-]*)(?:\?.*)?")


def root_url(request: Request, public_url: HttpUrl | str | None) -> str:
    """Return the address to use in links to the service. It ends in a slash."""
    if public_url:
        return str(public_url).rstrip("/") + "/"
    scheme = _forwarded(request, "proto") or "http"
    host = _forwarded(request, "host") or request.headers.get("host") or request.url.netloc
    return f"{scheme}://{host}{_as_path(_forwarded(request, 'prefix'))}/"


def sub_path(request: Request, public_url: HttpUrl | None) -> str:
    """Return the path, such as `/tactful`, under which this request came. At the root it is empty.

    The address of the page that made the request counts before the public one, because an admin
    may also reach the service directly, as through an SSH tunnel.
    """
    if prefix := _forwarded(request, "prefix"):
        return _as_path(prefix)
    if page := _OWN_PAGE.fullmatch(request.headers.get("referer", "")):
        return _as_path(page[1])
    return _as_path(public_url.path or "") if public_url else ""


def is_https(request: Request) -> bool:
    origin = request.headers.get("origin", "")
    return origin.startswith("https:") or _forwarded(request, "proto") == "https"


def make_redirect_relative(request: Request, start: Message) -> None:
    """Rewrite a redirect to the service's own address, so that it holds behind any proxy.

    The router makes one for a stray slash at a path's end, and knows of no sub-path and no TLS.
    """
    headers, own = MutableHeaders(scope=start), str(request.base_url)
    if (location := headers.get("location", "")).startswith(own):
        up_to_root = "../" * (request.scope["raw_path"].count(b"/") - 1) or "./"
        headers["location"] = up_to_root + location.removeprefix(own)


def _forwarded(request: Request, name: str) -> str:
    return request.headers.get(f"x-forwarded-{name}", "").partition(",")[0].strip()


def _as_path(prefix: str) -> str:
    """Give a prefix one leading slash, and escape what would end a cookie's path."""
    return quote(f"/{prefix.strip('/')}", safe="/%:@+=").rstrip("/")
