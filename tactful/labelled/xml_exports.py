"""Read the XML that WordPress and Disqus export, as rows. It builds no tree."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, XMLParser

from tactful.errors import TactfulError
from tactful.settings import MAX_TEXT_BYTES

MAX_DEPTH = 100
# XML forbids these characters, but WordPress writes them wherever a comment has them.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class _Format:
    record: tuple[str, ...]  # the path to a comment's element
    fields: Mapping[str, str]  # the column of each element inside it, by its path
    id_column: str | None = None  # for the record's attribute `id`


_WORDPRESS = "id content approved type author author_email date_gmt"
_DISQUS = "message isSpam isDeleted isApproved createdAt author/username author/email author/name"
_FORMATS = {
    "rss": _Format(
        ("rss", "channel", "item", "comment"),
        {f"comment_{name}": f"comment_{name}" for name in _WORDPRESS.split()},
    ),
    "disqus": _Format(
        ("disqus", "post"), {path: path.split("/")[-1] for path in _DISQUS.split()}, "disqus_id"
    ),
}


def _local(name: str) -> str:
    return name.rpartition("}")[2]


class _Comments:
    """The parser calls this object, which gathers the header and then a row for each comment."""

    def __init__(self) -> None:
        self.rows: list[list[str]] = []
        self.count = 0
        self._path: list[str] = []
        self._format = _Format((), {})
        self._cells: dict[str, str] = {}
        self._column: str | None = None

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._path.append(_local(tag))
        if len(self._path) > MAX_DEPTH:
            raise TactfulError(f"its XML is nested over {MAX_DEPTH} deep")
        if len(self._path) == 1:
            self._begin(self._path[0])
        depth = len(self._format.record)
        self._column = None
        if tuple(self._path[:depth]) != self._format.record:
            return
        if len(self._path) > depth:
            self._column = self._format.fields.get("/".join(self._path[depth:]))
            return
        self._cells = dict.fromkeys(self._cells, "")
        if self._format.id_column:
            ids = (value for name, value in attributes.items() if _local(name) == "id")
            self._cells[self._format.id_column] = next(ids, "")

    def _begin(self, root: str) -> None:
        if root not in _FORMATS:
            raise TactfulError(
                f"it is XML (<{root[:40]}>), but not an export of WordPress or Disqus"
            )
        self._format = _FORMATS[root]
        columns = filter(None, [self._format.id_column, *self._format.fields.values()])
        self._cells = dict.fromkeys(columns, "")
        self.rows.append(list(self._cells))

    def data(self, text: str) -> None:
        # A cell stops growing once it is too long to be a comment.
        if self._column and len(self._cells[self._column]) <= 2 * MAX_TEXT_BYTES:
            self._cells[self._column] += text

    def end(self, _: str) -> None:
        if tuple(self._path) == self._format.record:
            self.rows.append(list(self._cells.values()))
            self.count += 1
        self._path.pop()
        self._column = None

    def close(self) -> None:
        if not self.count:
            raise TactfulError("it is an XML export or feed with no comments in it")


def rows(pieces: Iterable[str]) -> Iterator[list[str]]:
    comments = _Comments()
    parser = XMLParser(target=comments, forbid_dtd=True)
    try:
        for place, piece in enumerate(pieces):
            parser.feed(_FORBIDDEN.sub(" ", piece if place else piece.lstrip()))
            yield from comments.rows
            comments.rows.clear()
        parser.close()
    except DefusedXmlException:
        raise TactfulError("its XML has a DOCTYPE or entities, which no export needs") from None
    except ParseError as error:
        raise TactfulError(f"its XML is broken or cut short: {error}") from None
    yield from comments.rows
