"""Match the addresses in a comment against listed domains, or parts of them such as one channel."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from tactful.cleaning import links, parse
from tactful.cleaning.links import MAX_HOST, Address
from tactful.errors import Invalid

MAX_DEPTH = 8  # An entry's path counts up to this many folders.

_ENTRY = re.compile(r"(?:[a-z]+://)?(?:\*?\.|www\.)?(?P<host>[^/:?#]*)(?::\d*)?(?P<path>.*)", re.S)
_LABELS = re.compile(r"[a-z\d_-]{1,63}(?:\.[a-z\d_-]{1,63})*")
_TRACKING = re.compile(r"(?:utm_\w+|si|feature|fbclid|igshid)=")


@dataclass(frozen=True)
class Scope:
    """The addresses that an entry covers: a host with its subdomains, and all below a path."""

    host: str
    folders: tuple[str, ...]
    parameters: frozenset[str]

    @classmethod
    def of(cls, host: str, path: str) -> "Scope":
        folders, _, query = path.partition("#")[0].lower().partition("?")
        names = [name for name in unquote(folders).split("/") if name not in ("", ".", "*")]
        parameters = (each for each in query.split("&") if each and not _TRACKING.match(each))
        return cls(host, tuple(names[:MAX_DEPTH]), frozenset(parameters))


def entry(written: str) -> Scope:
    """Return what an entry covers. It may be written as an address, or with `*.`."""
    match = _ENTRY.match(written.strip().lower())
    assert match
    host = links.ascii_host(match["host"])
    if len(match["host"]) > MAX_HOST or not _LABELS.fullmatch(host):
        raise Invalid(f"{written[:60]!r} is not a domain, such as example.com")
    return Scope.of(host, match["path"])


class Domains:
    """Lists of domains. Each belongs to an owner, which is the place of its rule."""

    def __init__(self, lists: Iterable[tuple[int, Iterable[str]]]) -> None:
        self._listed: dict[tuple[str, ...], list[tuple[Scope, int, str]]] = defaultdict(list)
        for owner, entries in lists:
            for written in entries:
                scope = entry(written)
                self._listed[scope.host, *scope.folders].append((scope, owner, written))
        self._hosts = {key[0] for key in self._listed}

    def matching(self, text: str) -> set[tuple[int, str]]:
        """Return the entries to which a text links, as they were written, each with its owner."""
        addresses = parse(text).addresses if self._listed else []
        distinct = {(each.host, each.path) for each in addresses}
        return {found for host, path in distinct for found in self._covering(host, path)}

    def _covering(self, host: str, path: str) -> Iterator[tuple[int, str]]:
        for parent in self._hosts.intersection(_with_parents(host)):
            own = Scope.of(parent, path)
            for depth in range(len(own.folders) + 1):
                for scope, owner, written in self._listed.get((parent, *own.folders[:depth]), ()):
                    if scope.parameters <= own.parameters:
                        yield owner, written


def _with_parents(host: str) -> Iterator[str]:
    while host:
        yield host
        host = host.partition(".")[2]


def to_ban(text: str) -> list[str]:
    """Return what a ban on a comment's links could name: each address, host and domain."""
    own = parse(parse(text).own_text)
    labelled = [part for part in own.parts if part.label]
    shown = {each.host for part in labelled for each in links.find(part.label)}
    shown -= {each.host for part in labelled for each in links.find(part.text)}
    targets = (each for each in own.addresses if each.is_link and each.host not in shown)
    return list(dict.fromkeys(name for each in targets for name in _names(each)))


def _names(address: Address) -> Iterator[str]:
    if not _LABELS.fullmatch(address.host):
        return
    scope = Scope.of(address.host, address.path)
    if (scope.folders or scope.parameters) and len(address.path) <= 200:
        yield address.host.removeprefix("www.") + address.path.partition("#")[0]
    yield address.host.removeprefix("www.")
    yield address.site
