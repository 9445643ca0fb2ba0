"""A card shows a comment with all that a verdict on it needs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from tactful.bandit.scores import category
from tactful.cleaning import parse
from tactful.moderation import quoting
from tactful.moderation.records import Part
from tactful.moderation.rules.features import as_searched
from tactful.moderation.state import StoredDecision
from tactful.moderation.statements import LOOKS_LIKE
from tactful.store.queries import advice, decisions
from tactful.store.queries.advice import Advice
from tactful.store.transactions import appeals, reports
from tactful.store.transactions.appeals import Appeal
from tactful.store.views import groups
from tactful.store.views.groups import AuthorRecord
from tactful_service.operations import house_rules
from tactful_service.replica import Replica
from tactful_service.schemas.records import Record

REASONS, ENTRIES = 5, 5
WORDINGS = 20  # A card shows this many different texts of held copies.
COPIES_SCAN = 2000  # A card looks for near-copies among this many of the newest comments.
_BREAK = r"[\n\r\v\f\x85\u2028\u2029]"
# These are blank lines that could push the rest of a text out of sight, or a long blank run.
_BLANK = r"[\s\u200b-\u200f\u2060\u2800\u3164\ufeff]"
_BLANKS = re.compile(rf"{_BLANK}{{4,}}")
_MAX_GAPS = 200
_WORD = re.compile(r"\S+")
_PARTS: dict[Part | None, str] = {
    "title": "Its title",
    "author_name": "The author's name",
    "author_url": "The author's website",
}


class Piece(NamedTuple):
    text: str
    marked: bool = False
    gap: str = ""  # If the text is a long blank, this is shown in its place.
    quoted: bool = False


@dataclass(frozen=True)
class Card:
    record: Record
    state: str  # It says what stands, and who made it so.
    withheld: bool  # or would be, outside shadow mode
    is_reviewed: bool  # A label or the adviser has taken the place of Tactful's decision.
    why: str
    pieces: list[Piece]
    by_model: bool  # The page may ask the model which words weigh most.
    parent: Record | None = None
    author: AuthorRecord | None = None
    reasons: Sequence[str] = ()
    appeal: Appeal | None = None
    advice: Advice | None = None
    has_copies: bool = False
    entries: Sequence[str] = ()  # those of the deciding rule's lists that it matches
    like_removed: int = 0  # the other removed comments that make it risky
    is_precedent_gone: bool = False  # The label that decided it no longer stands.
    held_with: Sequence[Sequence[Record]] = ()  # the copies that its verdict covers, by their text

    @property
    def covered(self) -> dict[str, int]:
        """Return the revisions of the copies that its verdict covers."""
        return {each.decision_id: each.revision for same in self.held_with for each in same}

    def differences(self, copy: Record) -> list[Piece]:
        """Return a copy's text, with the words marked that this card's own text lacks."""
        own = set(_WORD.findall(self.record.text or ""))
        text = copy.text or ""
        marks = [word.span() for word in _WORD.finditer(text) if word[0] not in own]
        return list(_pieces(text, marks[:_MAX_GAPS]))


def brief(replica: Replica, found: Sequence[StoredDecision]) -> list[Card]:
    """Return cards for a list, without what takes a query for each."""
    ids = [each.id for each in found]
    with replica.database.read() as connection:
        answers, appealed = advice.find(connection, ids), appeals.find(connection, ids)
    return [
        replace(_card(each, []), advice=answers.get(each.id), appeal=appealed.get(each.id))
        for each in found
    ]


def whole(replica: Replica, community: str, found: Sequence[StoredDecision]) -> list[Card]:
    book = replica.rulebooks.book(community) if any(each.ruled_by for each in found) else None
    ids = [each.id for each in found]
    alike = house_rules.like(replica, community, [each.id for each in filter(_is_doubted, found)])
    cards = []
    with replica.database.read() as connection:
        appealed = appeals.find(connection, ids)
        answers = advice.find(connection, ids)
        copies = groups.near_copies(connection, community, ids, COPIES_SCAN)
        precedents = decisions.find(
            connection, {each.precedent for each in found if each.precedent}
        )
        authors = {each.author for each in found if each.author}
        records = {name: groups.record_of(connection, community, name) for name in authors}
        for each in found:
            parent = decisions.parent_of(connection, each)
            marks, entries = [], []
            if book and each.ruled_by == quoting.RULE:
                entries = book.entries(None, each.text)[:ENTRIES]
            elif book and each.ruled_by:
                marks = book.marks(each.ruled_by, each.text)
                found_in = (book.entries(each.ruled_by, text) for text in _searched(each))
                entries = sorted(set().union(*found_in))[:ENTRIES]
            card = replace(
                _card(each, marks),
                parent=Record.of(parent) if parent else None,
                author=records.get(each.author or ""),
                reasons=reports.reasons(connection, each.id, REASONS) if each.reports else (),
                appeal=appealed.get(each.id),
                advice=answers.get(each.id),
                entries=entries,
                has_copies=bool(copies.get(each.id)),
                like_removed=len(set(alike.get(each.id, ())) - {each.id}),
                is_precedent_gone=_is_gone(each, precedents.get(each.precedent or "")),
            )
            cards.append(card)
    return cards


def _searched(decision: StoredDecision) -> set[str]:
    """Return the forms of the part that a rule's lists have matched."""
    if decision.part is None:
        return {parse(decision.text).own_text}
    return as_searched(decision.part, decision.as_sent.other_parts.get(decision.part, ""))


def _is_doubted(decision: StoredDecision) -> bool:
    """Return whether a person has removed it, or the model's best guess was to withhold it."""
    is_risky = decision.rewards.best_guess(decision.risk) == "withhold"
    is_doubted = decision.is_removed or (decision.decided_by == "model" and is_risky)
    return is_doubted and decision.is_about_words


def _is_gone(decision: StoredDecision, precedent: StoredDecision | None) -> bool:
    if decision.precedent is None or decision.is_labelled:
        return False
    return precedent is None or not precedent.is_labelled or precedent.stands != decision.meant


def for_queue(replica: Replica, community: str, ids: Sequence[str], group: bool) -> list[Card]:
    """Return the queue's cards. With `group`, a held copy's card also has the other copies."""
    found = replica.read(decisions.listed, ids)
    cards = whole(replica, community, found)
    if not group:
        return cards
    return [
        replace(card, held_with=_by_text(replica.read(groups.held_with, decision)))
        for card, decision in zip(cards, found, strict=True)
    ]


def _by_text(copies: Sequence[StoredDecision]) -> list[list[Record]]:
    by_text = defaultdict(list)
    for copy in copies:
        by_text[copy.text].append(copy)
    return [list(map(Record.of, same)) for same in islice(by_text.values(), WORDINGS)]


def _card(decision: StoredDecision, marks: Sequence[tuple[int, int]]) -> Card:
    is_suspect = decision.meant == "withhold" or decision.urgent or decision.explored
    by_model = decision.decided_by == "model" and decision.part is None
    return Card(
        Record.of(decision),
        state=_state(decision),
        withheld=decision.judged == "withhold",
        is_reviewed=bool(decision.is_labelled or decision.advised) and decision.meant is not None,
        why=_why(decision),
        pieces=list(_with_quotations(decision.text, marks)),
        by_model=by_model and not decision.reason and is_suspect,
    )


def _state(decision: StoredDecision) -> str:
    done = "published" if decision.stands == "publish" else "withheld"
    if decision.is_labelled or decision.meant is None:
        return f"{done} by a person"
    if decision.settled_by == "adviser":
        return f"{done} by the adviser"
    if decision.is_held:
        return "held for review"
    if decision.shadow or decision.origin == "score":
        return f"would {decision.meant}"
    return done


def _why(decision: StoredDecision) -> str:
    """Say in plain words why Tactful decided as it did."""
    part = _PARTS.get(decision.part, "It")
    looks_like = f"{part} looks like {LOOKS_LIKE[category(decision.scores)]}"
    if decision.meant is None:
        return "The site decided on it, and sent its label."
    if decision.ground == "edit" or decision.recalled:
        return "It is an edit of a comment that had been stopped."
    if decision.ruled_by == quoting.RULE:
        return (
            "Its author's own words look fine, but what it quotes does not. The source was not "
            "found, so the quotation may be forged."
        )
    if decision.ruled_by:
        return f"{part} comes under the rule \u201c{decision.ruled_by}\u201d."
    if decision.precedent:
        done = "removed" if decision.meant == "withhold" else "approved"
        doubt = " This one is by another author, and looks harmless." * decision.asks_for_review
        what = "the same text as its title" if decision.part == "title" else "the same text"
        return f"A person {done} {what}, or nearly the same.{doubt}"
    if decision.meant == "withhold" and not decision.is_about_words:
        return f"{looks_like}. An OK lets it pass from now on. Neither verdict teaches the model."
    if decision.asks_for_review:
        return f"{looks_like}, but Tactful is not sure."
    if decision.meant == "withhold":
        return f"{looks_like}."
    if decision.urgent:
        return f"{looks_like}, though not enough to withhold it."
    if decision.rewards.best_guess(decision.risk) == "withhold":
        return f"{looks_like}, but Tactful is not sure, and let it through in order to learn."
    return "Nothing in it looks bad enough to withhold."


def _with_quotations(text: str, marks: Sequence[tuple[int, int]]) -> Iterator[Piece]:
    """Yield a text's pieces. Each quotation is one, and has no marks."""
    start = 0
    for quotation in parse(text).quotations[:_MAX_GAPS]:
        yield from _pieces(text[start : quotation.start], _within(marks, start, quotation.start))
        quoted = _with_gaps(text[quotation.start : quotation.end], False)
        yield from (piece._replace(quoted=True) for piece in quoted)
        start = quotation.end
    yield from _pieces(text[start:], _within(marks, start, len(text)))


def _within(marks: Sequence[tuple[int, int]], start: int, stop: int) -> list[tuple[int, int]]:
    return [(begin - start, end - start) for begin, end in marks if start <= begin and end <= stop]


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
