"""A card shows a comment with all that a verdict on it needs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from tactful.bandit.scores import category
from tactful.moderation.records import is_held
from tactful.moderation.statements import LOOKS_LIKE
from tactful.store.comments import decisions
from tactful.store.communities import rewards_of
from tactful.store.db.database import AnyRow
from tactful.store.reviewing import appeals, groups, reports
from tactful.store.reviewing.appeals import Appeal
from tactful.store.reviewing.groups import AuthorRecord
from tactful_service.replica import Replica
from tactful_service.schemas.records import Record, decided_by

REASONS = 5
COPIES_SCAN = 2000  # A card looks for near-copies among this many of the newest comments.
_BREAK = r"[\n\r\v\f\x85\u2028\u2029]"
# These are blank lines that could push the rest of a text out of sight, or a long blank run.
_BLANK = r"[\s\u200b-\u200f\u2060\u2800\u3164\ufeff]"
_BLANKS = re.compile(rf"{_BLANK}{{4,}}")
_MAX_GAPS = 200


class Piece(NamedTuple):
    text: str
    marked: bool = False
    gap: str = ""  # If the text is a long blank, this is shown in its place.


@dataclass(frozen=True)
class Card:
    record: Record
    state: str  # It says what stands, and who made it so.
    why: str
    pieces: list[Piece]
    by_model: bool  # The page may ask the model which words weigh most.
    parent: Record | None = None
    author: AuthorRecord | None = None
    reasons: Sequence[str] = ()
    appeal: Appeal | None = None
    has_copies: bool = False

    @property
    def withheld(self) -> bool:
        record = self.record
        unlabelled = record.meant and self.state.startswith("would")
        return (record.meant if unlabelled else record.stands) == "withhold"


def brief(rows: Sequence[AnyRow]) -> list[Card]:
    """Return cards for a list, which need no further query."""
    return [_card(row, []) for row in rows]


def whole(replica: Replica, community: str, rows: Sequence[AnyRow]) -> list[Card]:
    book = replica.rulebooks.book(community) if any(row.ruled_by for row in rows) else None
    ids = [row.id for row in rows]
    cards = []
    with replica.database.read() as connection:
        appealed = appeals.find(connection, ids)
        copies = groups.near_copies(connection, community, ids, COPIES_SCAN)
        authors = {row.author for row in rows if row.author}
        records = {name: groups.record_of(connection, community, name) for name in authors}
        for row in rows:
            parent = decisions.parent_of(connection, row)
            marks = book.marks(row.ruled_by, row.text) if book and row.ruled_by else []
            card = replace(
                _card(row, marks),
                parent=Record.of(parent) if parent else None,
                author=records.get(row.author),
                reasons=reports.reasons(connection, row.id, REASONS) if row.reports else (),
                appeal=appealed.get(row.id),
                has_copies=bool(copies.get(row.id)),
            )
            cards.append(card)
    return cards


def _card(row: AnyRow, marks: Sequence[tuple[int, int]]) -> Card:
    record = Record.of(row)
    by_model = row.meant is not None and not (row.ruled_by or row.precedent or row.reason)
    suspect = row.meant == "withhold" or row.urgent or row.explored
    return Card(
        record, _state(row), _why(row), list(_pieces(row.text, marks)), by_model and suspect
    )


def _state(row: AnyRow) -> str:
    if decided_by(row) == "moderator":
        withheld = row.verdict if row.standing == "label" else row.action == "withhold"
        return f"{'withheld' if withheld else 'published'} by a person"
    if row.ground in ("shadow", "score"):
        return f"would {row.meant}"
    if is_held(row.ground, row.action, row.urgent, row.precedent):
        return "held for review"
    return "published" if row.action == "publish" else "withheld"


def _why(row: AnyRow) -> str:
    """Say in plain words why Tactful decided as it did."""
    looks_like = f"It looks like {LOOKS_LIKE[category(row.scores)]}"
    if row.meant is None:
        return "The site decided on it, and sent its label."
    if row.ruled_by:
        return f"It comes under the rule \u201c{row.ruled_by}\u201d."
    if row.precedent:
        done = "removed" if row.meant == "withhold" else "approved"
        return f"A person {done} the same text, or nearly the same."
    if row.ground == "review":
        return f"{looks_like}, but Tactful is not sure."
    if row.meant == "withhold":
        return f"{looks_like}."
    if row.urgent:
        return f"{looks_like}, though not enough to withhold it."
    if rewards_of(row).best_guess(row.risk) == "withhold":
        return f"{looks_like}, but Tactful is not sure, and let it through in order to learn."
    return "Nothing in it looks bad enough to withhold."


def _pieces(text: str, marks: Sequence[tuple[int, int]]) -> Iterator[Piece]:
    start = 0
    for begin, end in marks:
        yield from _with_gaps(text[start:begin], False)
        yield from _with_gaps(text[begin:end], True)
        start = end
    yield from _with_gaps(text[start:], False)


def _with_gaps(text: str, marked: bool) -> Iterator[Piece]:
    start = 0
    for blank in islice(_BLANKS.finditer(text), _MAX_GAPS):
        breaks = len(re.findall(_BREAK, blank[0].replace("\r\n", "\n")))
        if breaks > 3 or len(blank[0]) > 80:
            yield Piece(text[start : blank.start()], marked)
            gap = f"{breaks:,} line breaks" if breaks > 3 else f"{len(blank[0]):,} spaces"
            yield Piece(blank[0], gap=gap)
            start = blank.end()
    yield Piece(text[start:], marked)
