"""Know the tables of WordPress, Disqus, Discourse and Reddit by their columns.

Their words mislead: WordPress's 1 is a good comment, and Discourse's "approved" a bad one.
"""

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from tactful.labelled import entries, words
from tactful.labelled.columns import TEXT_NAMES, key
from tactful.labelled.entries import FileEntry, Row, Scheme

Cells = Mapping[str, str]  # by the `key` of each column's name

_MYSQL_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "0": " ", "\\": "\\"}
_NULL = ("NULL", "\\N")
_STATUSES = {"0": "pending", "1": "approved", "2": "rejected", "3": "ignored", "4": "deleted"}


@dataclass(frozen=True)
class _Shape:
    name: str
    needs: Sequence[str]  # The first column has the text, and the second the label.
    value: Callable[[Cells], str]
    toxic: Sequence[str]
    ok: Sequence[str]
    ids: Sequence[str]
    authors: Sequence[str] = ("username", "userid")
    dates: Sequence[str] = ("createdat",)
    fits: Callable[[Cells], bool] = lambda _: True  # It is asked of the first row.


def _wordpress(cells: Cells) -> str:
    kind = words.plain(cells.get("commenttype", ""))
    return words.plain(cells["commentapproved"]) if kind in ("", "comment", "review") else kind


def _disqus(cells: Cells) -> str:
    if words.truth(cells["isspam"]):
        return "spam"
    if words.truth(cells["isdeleted"]):
        return "deleted"
    return "pending" if words.truth(cells.get("isapproved", "")) is False else "approved"


def _reviewable(cells: Cells) -> str:
    kinds = {"reviewableflaggedpost": "flag", "reviewablequeuedpost": "queued post"}
    status = words.plain(cells["status"])
    return f"{kinds.get(key(cells['type']), cells['type'])} {_STATUSES.get(status, status)}"


def _post_action(cells: Cells) -> str:
    return "agreed" if cells["agreedat"] else "disagreed" if cells["disagreedat"] else "pending"


def _post(cells: Cells) -> str:
    if cells.get("posttype", "1") != "1" or cells.get("userid", "").startswith("-"):
        return "not by a member"
    if words.truth(cells.get("userdeleted", "")):
        return "deleted by its author"
    if words.truth(cells["hidden"]):
        return "hidden"
    return "deleted" if cells.get("deletedat") else "visible"


_POST_IDS = ("postid", "targetid")
_SHAPES = (
    _Shape(
        "WordPress's comments",
        ("commentcontent", "commentapproved"),
        _wordpress,
        toxic=("spam", "trash"),
        ok=("1",),
        ids=("commentid",),
        authors=("commentauthoremail", "commentauthor"),  # as the plugin sends them
        dates=("commentdategmt", "commentdate"),
    ),
    _Shape(
        "Disqus's comments",
        ("message", "isspam", "isdeleted"),
        _disqus,
        toxic=("spam", "deleted"),
        ok=("approved",),
        ids=("disqusid",),
        authors=("username", "email", "name"),
    ),
    _Shape(
        "Discourse's reviewables",
        ("raw", "status", "type"),
        _reviewable,
        toxic=("flag approved", "queued post rejected"),
        ok=("flag rejected", "queued post approved"),
        ids=_POST_IDS,
        authors=("username", "targetcreatedbyid", "userid"),
        fits=lambda cells: key(cells["type"]).startswith("reviewable"),
    ),
    _Shape(
        "Discourse's flags",
        ("raw", "resolution"),
        lambda cells: words.plain(cells["resolution"]),
        toxic=("agreed",),
        ok=("disagreed",),
        ids=_POST_IDS,
        authors=("username",),  # A `user_id` here is that of the member who flagged.
        fits=lambda cells: "flagtype" in cells or "postid" in cells,
    ),
    _Shape(
        "Discourse's flags",
        ("raw", "agreedat", "disagreedat"),
        _post_action,
        toxic=("agreed",),
        ok=("disagreed",),
        ids=_POST_IDS,
        authors=("username",),
    ),
    _Shape(
        "Discourse's posts",
        ("raw", "hidden"),
        _post,
        toxic=("hidden", "deleted"),
        ok=("visible",),
        ids=("postid", "id"),
        fits=lambda cells: not {"topicid", "postnumber", "deletedat"}.isdisjoint(cells),
    ),
    _Shape(
        "Reddit's moderation log",
        ("targetbody", "action"),
        lambda cells: words.plain(cells["action"]),
        toxic=("removecomment", "spamcomment"),
        ok=("approvecomment",),
        ids=("targetfullname",),
        authors=("targetauthor",),
    ),
)


def scheme(
    rows: Mapping[int, Row],
    columns: Sequence[str | None],
    toxic: Sequence[str],
    ok: Sequence[str],
    escaped: bool,
) -> Scheme | None:
    """Return the scheme of a platform's table, or None if the first rows are of no such table.

    `columns` are the text and the label that the user has named. With `escaped`, a line break in a
    text of WordPress's is written as `mysql` does.
    """
    first = list(rows.items())[:21]
    for (top, header), (_, row) in itertools.pairwise(first):
        keys = list(map(key, header))
        if "commentapproved" in keys and "commentcontent" not in keys:
            keys = ["commentcontent" if each in TEXT_NAMES else each for each in keys]
        cells = dict(itertools.zip_longest(keys, row[: len(keys)], fillvalue=""))
        for shape in _SHAPES:
            if set(shape.needs) <= set(keys) and shape.fits(cells):
                text, label = (header[keys.index(each)] for each in shape.needs[:2])
                if any(
                    c and key(c) != key(own) for c, own in zip(columns, (text, label), strict=True)
                ):
                    return None
                read = _reader(shape, keys, _meanings(shape, toxic, ok), escaped)
                return Scheme(top, len(header), text, label, read, shape.name, not (toxic or ok))
    return None


def _meanings(shape: _Shape, toxic: Sequence[str], ok: Sequence[str]) -> dict[str, bool]:
    """Return what each value means. Values that the user names replace the platform's of that kind.

    If they contradict the platform, none of its values is taken.
    """
    own = dict.fromkeys(shape.ok, False) | dict.fromkeys(shape.toxic, True)
    given = {words.plain(v): False for v in ok} | {words.plain(v): True for v in toxic}
    if any(own.get(value, meaning) != meaning for value, meaning in given.items()):
        return given
    return {
        value: meaning for value, meaning in own.items() if not (toxic if meaning else ok)
    } | given


def _reader(
    shape: _Shape, keys: Sequence[str], meanings: Mapping[str, bool], escaped: bool
) -> Callable[[Row], FileEntry]:
    def read(row: Row) -> FileEntry:
        cells = {
            k: "" if c.strip() in _NULL else c.strip() for k, c in zip(keys, row, strict=False)
        }
        text, value = cells[shape.needs[0]], shape.value(cells)
        if escaped and "commentapproved" in cells:
            text = re.sub(r"\\([ntr0\\])", lambda found: _MYSQL_ESCAPES[found[1]], text).strip()
        if cells.get("archetype") == "private_message":
            text, value = "", "private message"
        # The user may name a reviewable's status without its kind.
        toxic = meanings.get(
            value, meanings.get(value.rpartition(" ")[2]) if "type" in cells else None
        )

        def first(columns: Sequence[str]) -> str:
            return next(filter(None, map(cells.get, columns)), "")

        author = first(shape.authors)
        return FileEntry(
            text,
            value,
            toxic,
            entries.name(author.lower() if "@" in author else author),
            entries.name(first(shape.ids)),
            next(filter(None, (entries.moment(cells.get(each, "")) for each in shape.dates)), None),
            expected=True,
        )

    return read
