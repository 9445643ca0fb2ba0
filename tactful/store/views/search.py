"""Find comments by their words, their author or an id."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import regex
import sqlalchemy as sa

from tactful.bandit.rewards import Action
from tactful.cleaning.direction import as_shown
from tactful.cleaning.markup import without_tags
from tactful.moderation.state import StoredDecision
from tactful.store.db import states
from tactful.store.db.tables import decisions as table
from tactful.store.db.tables import other_authors
from tactful.store.queries import decisions

SCAN, SCAN_CHARACTERS = 20_000, 4_000_000  # One search reads at most this much.
_AT_ONCE = 1000
_PLAIN_FORMS = {"\u2018\u2019\u201a\u02bc": "'", "\u201c\u201d\u201e\u00ab\u00bb": '"'}
_PLAIN_FORMS |= {"\u0131": "i", "\u00f8": "o", "\u0142": "l", "\u0111": "d"}
_PLAIN = {form: plain for forms, plain in _PLAIN_FORMS.items() for form in forms}
_PLAIN |= {"\u0629": "\u0647", "\u0649": "\u064a"}  # Arabic letters that are often typed for others
# These are accents, and the vowel marks of Hebrew and Arabic.
_MARKS = r"\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0640\u064b-\u065f\u0670"
_ORNATE = regex.compile(rf"[{_MARKS}\p{{Cf}}{''.join(_PLAIN)}]")
# Between the words of a phrase there may be spaces, emphasis, and the address of a link.
_GAP = r"(?:\]\([^()\s]*+\)|[\s*_~`\[\]>#])++"
SHORTEST_PART = 3  # of an author's name
_TERM = re.compile(r'"([^"]+)"|([^\s"]+)')

Conditions = Sequence[sa.ColumnElement[bool]]


@dataclass(frozen=True)
class Search:
    """A search has words or "phrases" of the text in `q`, or else a whole id or author.

    A `before` below zero continues from that time with the words alone. It comes from a page that
    has shown all the remaining comments of the id or the author.
    """

    q: str = ""
    action: Action | None = None  # what stands now
    label: Literal["ok", "toxic", "none"] | None = None
    before: float | None = None
    limit: int = 50
    reported: bool = False
    author: str | None = None


def folded(text: str) -> str:
    """Return a text as it is shown, without its case, accents, apostrophes and curly quotes."""
    if text.isascii():
        return text.lower().replace("'", "")
    decomposed = unicodedata.normalize("NFKD", as_shown(text)).casefold()
    return str(_ORNATE.sub(lambda found: _PLAIN.get(found[0], ""), decomposed)).replace("'", "")


def search(
    connection: sa.Connection, community: str, asked: Search
) -> tuple[list[StoredDecision], float | None]:
    """Return the matches, newest first, and the next page's `before` if there may be more."""
    before, name = asked.before, asked.q.strip()
    words_only = before is not None and before < 0
    within = [table.c.community == community]
    if asked.author is not None:
        within.append(table.c.author == asked.author)
    if before is not None:
        within.append(table.c.created_at < abs(before))
    filters = _filters(asked)
    has_id, authors = table.c.id.in_(_with_id(community, name)), _letter_cases(name)
    if words_only:
        filters += [~has_id, sa.func.coalesce(table.c.author, "").not_in(authors)]
    exact = _exactly(connection, community, asked) if name else []
    filters.append(table.c.id.not_in(exact))
    first = exact if before is None else []
    found, floor = _scan(connection, within, filters, asked)
    more = floor
    if name and floor is not None and not words_only:
        older = sa.and_(*within, *filters, table.c.created_at < floor)
        # Inside a CASE, the conditions cannot lead the planner away from the ids.
        ways = [[has_id, sa.case((older, 1)) == 1]]
        ways += [[older, table.c.author == author] for author in authors]
        room = asked.limit - len(found)
        named = _newest(connection, ways, room + 1)
        if 0 < len(named) <= room:
            found, more = found + named, -floor
    if words_only and floor is not None:
        more = -floor
    return decisions.listed(connection, first + found), more


def _exactly(connection: sa.Connection, community: str, asked: Search) -> list[str]:
    """Return the decisions that have the words for their id, or for the site's. They come first."""
    name = asked.q.strip()
    ids = [name, *decisions.under_id(connection, community, name)[: asked.limit]]
    conditions = [table.c.community == community, *_filters(asked)]
    if asked.author is not None:
        conditions.append(table.c.author == asked.author)
    rows = connection.execute(
        sa.select(table.c.id, sa.and_(*conditions)).where(table.c.id.in_(ids))
    )
    passing = {id for id, passes in rows if passes}
    return [id for id in ids if id in passing]


def _searched() -> sa.ColumnElement[str]:
    words: sa.ColumnElement[str] = table.c.text
    for part in *table.c["title", "author_name", "author_url"], sa.cast(table.c.images, sa.Text):
        words += sa.func.coalesce("\n" + part, "")
    return words


def _filters(asked: Search) -> list[sa.ColumnElement[bool]]:
    filters: list[sa.ColumnElement[bool]] = []
    if asked.action:
        filters.append(sa.literal_column(states.JUDGED) == asked.action)
    if asked.label:
        filters.append(table.c.verdict.is_({"ok": False, "toxic": True, "none": None}[asked.label]))
    if asked.reported:
        filters.append(table.c.reports > 0)
    return filters


def _letter_cases(name: str) -> set[str]:
    return {name, name.lower(), name.upper(), name.capitalize(), name.title()}


def _with_id(community: str, name: str) -> sa.CompoundSelect[str]:
    """Select the decisions that have this id, or have it as one of their further authors."""
    own, others = table.alias().c, other_authors.c
    return sa.union_all(
        sa.select(own.id).where(own.id == name),
        sa.select(own.id).where(own.community == community, own.external_id == name),
        sa.select(others.decision_id).where(others.community == community, others.author == name),
    )


def _newest(connection: sa.Connection, alternatives: Sequence[Conditions], limit: int) -> list[str]:
    found: set[tuple[float, str]] = set()
    for conditions in alternatives if limit > 0 else ():
        # Without an order, each query takes the index of its name. The caller needs all or none.
        query = sa.select(*table.c["created_at", "id"]).where(*conditions).limit(limit)
        found.update((row.created_at, row.id) for row in connection.execute(query))
    return [id for _, id in sorted(found, reverse=True)]


def _scan(
    connection: sa.Connection, within: Conditions, filters: Conditions, asked: Search
) -> tuple[list[str], float | None]:
    """Read back in time until the page is full or enough is read.

    Return the matches, and the time that was reached, or None if it read everything.
    """
    name = asked.q.strip()
    plain_name = folded(name)
    wanted = _TERM.findall(folded(name))
    terms = [word for phrase, alone in wanted for word in (phrase or alone).split()]
    phrases = [
        re.compile(_GAP.join(map(re.escape, phrase.split()))) for phrase, _ in wanted if phrase
    ]
    is_other_author = sa.exists().where(
        other_authors.c.decision_id == table.c.id, other_authors.c.author == name
    )
    has_id = sa.or_(table.c.id == name, table.c.external_id == name, is_other_author)
    about = (
        (_searched(), table.c.author, has_id) if name else (sa.literal(""), sa.null(), sa.true())
    )
    query = sa.select(table.c.id, table.c.created_at, sa.and_(sa.true(), *filters), *about)
    query = query.where(*within).order_by(table.c.created_at.desc())
    found: list[str] = []
    characters, reached = 0, math.inf
    with connection.execute(query, execution_options={"yield_per": _AT_ONCE}) as rows:
        for read, (id, created_at, passes, text, author, is_named) in enumerate(rows):
            # Comments of one moment stay on one page, since the next begins before that moment.
            enough = len(found) >= asked.limit or read > SCAN or characters > SCAN_CHARACTERS
            if enough and created_at < reached:
                return found, reached
            reached, characters = created_at, characters + len(text)
            if not passes:
                continue
            plain = folded(without_tags(text))
            by_words = bool(terms) and all(term in plain for term in terms)
            by_words = by_words and all(phrase.search(plain) for phrase in phrases)
            if by_words or is_named or (author and _is_in_name(plain_name, folded(author))):
                found.append(id)
    return found, None


def _is_in_name(typed: str, author: str) -> bool:
    return typed == author or (len(typed) >= SHORTEST_PART and typed in author)
