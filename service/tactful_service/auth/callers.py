"""Say what a caller may do.

Until the first key exists, a caller that connects directly from this machine may do what a site
may. It gets no more, since a proxy on this machine can make any visitor look like one.
"""

from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.requests import Request

from tactful.errors import Forbidden
from tactful.process.loopback import is_loopback
from tactful.settings import DEFAULT_COMMUNITY
from tactful.store.queries.keys import Key, Scope, digest
from tactful.store.transactions.intake import LOCAL, Sender

_FORWARDING = (
    *("forwarded", "x-forwarded", "x-original-", "x-real-ip", "via", "cdn-loop"),
    *("cf-connecting-ip", "true-client-ip", "x-client-ip", "x-envoy-", "x-varnish"),
)
NO_KEY_YET = (
    "There is no key yet. To make the first, open the link that `tactful serve` printed when it "
    "started, or run `tactful keys create NAME --scopes admin`."
)
WAY_BACK = (
    "No admin's key is left. To get back in, run `tactful keys create NAME --scopes admin` with "
    "the service's settings, or start it with TACTFUL_ADMIN_KEY."
)


@dataclass(frozen=True)
class Caller:
    key: Key
    session: str | None = None  # This is the session token, if they signed in to the console.

    @property
    def person(self) -> str:
        """Return what tells this caller from others, also from those who share the key."""
        return digest(f"person {self.session}")[:32] if self.session else self.key.id

    def may(self, *scopes: Scope) -> bool:
        """Return whether the key has any of these scopes. `admin` includes all the others."""
        return not {"admin", *scopes}.isdisjoint(self.key.scopes)

    def need(self, *scopes: Scope) -> None:
        if not self.may(*scopes):
            cause = f"this takes a key with the scope {' or '.join(scopes)}"
            raise Forbidden(f"{cause}. {NO_KEY_YET}" if self is KEYLESS else cause)

    def need_all_communities(self) -> None:
        if self.key.communities is not None:
            raise Forbidden("this takes a key that is not limited to some communities")

    def community(self, named: str | None) -> str:
        """Return the community that a request is for, and check that the key covers it.

        If none is named, that is the key's only community, or else the default one.
        """
        reach = self.key.communities
        name = named or (reach[0] if reach and len(reach) == 1 else DEFAULT_COMMUNITY)
        if reach is not None and name not in reach:
            raise Forbidden(f"this key is not for the community {name!r}")
        return name

    def sender(self, moderator: bool = False) -> Sender:
        return Sender(self.key.id, self.key.communities, moderator)


KEYLESS = Caller(Key(LOCAL, "a local caller", ["decide", "feedback"]))
LOCAL_ADMIN = Caller(Key(LOCAL, "a local caller", ["admin"]))


def not_local(request: Request) -> str | None:
    """Return why the request is not from a direct local caller, or None if it is.

    The address is not enough: a proxy or a web page on this machine also connects from loopback.
    """
    headers = request.headers
    if not is_loopback(request.client.host if request.client else None):
        return "this one is on another machine"
    if not _names_loopback("//" + headers.get("host", "")):
        return "the Host header is not local"
    if any(name.startswith(_FORWARDING) for name in headers):
        return "the request has a forwarding header"
    if "origin" in headers and not _names_loopback(headers["origin"]):
        return "the Origin header is foreign"
    # A link followed from another site is marked cross-site. A request from a proxy's page is not.
    by_link = headers.get("sec-fetch-site") == "cross-site"
    if "referer" in headers and not (by_link or _names_loopback(headers["referer"])):
        return "the Referer header is foreign"
    if request.scope.get("http_version") == "1.0":
        return "the request is in HTTP/1.0, as from a proxy such as nginx"
    return None


def _names_loopback(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname)
    except ValueError:
        return False
