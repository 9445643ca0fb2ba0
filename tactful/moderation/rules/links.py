"""Find the hosts that a comment links to, in plain text, HTML, Markdown and BBCode.

It reads the markup too, since a link's target need not be what its label shows.
"""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

import idna
from tldextract import TLDExtract

from tactful.cleaning import markup
from tactful.errors import Invalid

# The list of public suffixes is the one that comes with the library: nothing is fetched.
_split = TLDExtract(
    cache_dir=None,
    suffix_list_urls=(),
    include_psl_private_domains=True,
    extra_suffixes=["example"],
)
_HOST = r"[\w%-]++(?:\.[\w%-]++)*+"
_ADDRESS = re.compile(
    r"(?:(?P<scheme>(?:https?|ftp):[/\\]++|(?<=[\"'(=])//)(?:[^\s/\\?#<>\"'\[\]()@]*+@)*+"
    r"|(?<![\w%@-])(?<![\w%-]\.))"
    rf"(?P<host>(?(scheme)(?:\[[\da-f:.]++\]|{_HOST})|{_HOST}(?![@+])))"
    r"(?(scheme)[^\s<>\"'\[\]()|,]*+|(?P<path>/[^\s<>\"'\[\]()|,]*+)?)",
)
_TARGET_BEFORE = re.compile(r"(?:\]\(<?|href\s?=\s?[\"']?|\[url[=\]][\"']?)$")
_WRITTEN_DOT = re.compile(r" ?[\[({](?:\.|dot)[\])}] ?|\u3002(?=[a-z])")
# Without a scheme or a path, only these endings make a link. Others are also words or file types.
_PLAIN_ENDINGS = {"com", "net", "org", "info", "biz", "io", "ly", "tv", "gg", "xyz", "ru", "uk"}
_PLAIN_ENDINGS |= {"edu", "gov", "de", "fr", "nl", "eu", "cn", "br", "au", "ca", "tk", "example"}
_LABELS = re.compile(r"[a-z\d_-]{1,63}(?:\.[a-z\d_-]{1,63})*")
MAX_HOST = 253


def as_typed(text: str) -> str:
    """Return a text in lower case, with its markup, but without entities or hidden characters."""
    text = markup.unescape(text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        text = "".join(c for c in text if unicodedata.category(c) != "Cf")
    return _WRITTEN_DOT.sub(".", text.lower())


def _ascii(host: str) -> str:
    host = unquote(host).lower().strip("._")[-MAX_HOST:]
    with suppress(idna.IDNAError):
        return host if host.isascii() else idna.encode(host, uts46=True).decode()
    return host


def domain(written: str) -> str:
    """Return the domain that an entry names. It may be written as an address, or with `*.`."""
    host = re.sub(r"^(?:[a-z]+://)?(?:\*?\.|www\.)?|[/:?#].*", "", written.strip().lower())
    if len(host) > MAX_HOST or not _LABELS.fullmatch(host := _ascii(host)):
        raise Invalid(f"{written[:60]!r} is not a domain, such as example.com")
    return host


def hosts(typed: str) -> dict[str, bool]:
    """Return all that could be a host, and whether it is surely meant as a link."""
    found: dict[str, bool] = {}
    if "." not in typed and "/" not in typed:
        return found
    for match in _ADDRESS.finditer(typed):
        if match["scheme"] or "." in match["host"]:
            host = _ascii(match["host"])
            found[host] = found.get(host) or bool(match["scheme"]) or _is_link(host, match)
    return found


def _is_link(host: str, match: re.Match[str]) -> bool:
    before = match.string[max(0, match.start() - 10) : match.start()]
    marked = match["path"] or host.startswith("www.") or _TARGET_BEFORE.search(before)
    plain = host.rpartition(".")[2] in _PLAIN_ENDINGS
    return bool((marked or plain) and _split(host).top_domain_under_public_suffix)


def with_parents(host: str) -> Iterator[str]:
    while host:
        yield host
        host = host.partition(".")[2]


def registered(text: str) -> list[str]:
    """Return the registered domains that a text links to, which are what a ban should name."""
    linked = (host for host, sure in hosts(as_typed(text)).items() if sure)
    names = (_split(host).top_domain_under_public_suffix or host for host in linked)
    return list(dict.fromkeys(name for name in names if _LABELS.fullmatch(name)))
