"""Read a community's newest comments as the search for raids and dogpiles needs them."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from tactful.bandit import scores
from tactful.cleaning import parse
from tactful.moderation.likeness import Likeness
from tactful.moderation.rules.features import mentioned
from tactful.moderation.surges import Post
from tactful.store.db.database import AnyRow
from tactful.store.db.rows import rewards_of
from tactful.store.db.tables import decisions as table
from tactful.store.db.tables import surge_comments
from tactful.store.queries import decisions

NEWEST = 500  # So many comments are read at most, of the recent ones and of those before them.
HOSTILE = 0.4  # the least score of an attack

_COLUMNS = (
    *("id", "created_at", "posted_at", "author", "origin", "external_id", "standing", "verdict"),
    *("risk", "published_ok", "published_toxic", "withheld", "likeness", "parent_id"),
)
_ATTACKS: tuple[scores.Category, ...] = ("insult", "threat", "identity_attack", "sexual")


def between(connection: sa.Connection, community: str, since: float, until: float) -> list[Post]:
    """Return the newest comments between two times. One that was edited is there once."""
    is_dismissed = sa.exists().where(
        surge_comments.c.decision_id == table.c.id, surge_comments.c.dismissed
    )
    query = sa.select(*table.c[_COLUMNS], table.c.superseded, is_dismissed.label("dismissed"))
    query = query.where(
        table.c.community == community, table.c.created_at > since, table.c.created_at <= until
    )
    found = connection.execute(query.order_by(table.c.created_at.desc()).limit(NEWEST))
    rows = [row for row in found if row.origin in ("decide", "score") and not row.superseded]
    began = _first_times(connection, community, {row.author for row in rows if row.author})
    risky = [row for row in rows if rewards_of(row).best_guess(row.risk) == "withhold"]
    attacked = _attacked(connection, community, risky)
    risky_ids = {row.id for row in risky}
    return [
        Post(
            row.id,
            row.created_at,
            row.author,
            is_first=began.get(row.author) == row.created_at,
            is_risky=row.id in risky_ids or bool(row.verdict),
            likeness=Likeness.from_bytes(row.likeness) if row.likeness else None,
            attacks=attacked.get(row.id),
            is_open=row.standing != "label" and not row.dismissed,
        )
        for row in rows
    ]


def _first_times(connection: sa.Connection, community: str, authors: set[str]) -> dict[str, float]:
    """Return when each author first posted. That is one step in an index for each."""
    first = sa.select(table.c.created_at).where(
        table.c.community == community, table.c.author == sa.bindparam("author")
    )
    first = first.order_by(table.c.created_at).limit(1)
    return {name: connection.scalar(first, {"author": name}) or 0 for name in authors}


def _attacked(connection: sa.Connection, community: str, risky: Sequence[AnyRow]) -> dict[str, str]:
    """Return whom each hostile comment is aimed at: its parent's author, or the first mentioned."""
    if not risky:
        return {}
    read = decisions.columns(connection, [r.id for r in risky], "id", "scores", "text", "parent_id")
    hostile = [r for r in read if not r.scores or max(map(r.scores.get, _ATTACKS)) >= HOSTILE]
    authors = _authors(connection, community, {row.parent_id for row in hostile if row.parent_id})
    found = {}
    for row in hostile:
        if row.parent_id:
            found[row.id] = authors.get(row.parent_id) or f"\0{row.parent_id}"
        elif "@" in row.text:
            names = mentioned(parse(parse(row.text[:2000]).own_text))
            if names:
                found[row.id] = names[0].removeprefix("@")
    return found


def _authors(connection: sa.Connection, community: str, ids: Collection[str]) -> dict[str, str]:
    query = sa.select(*table.c["external_id", "author"]).where(
        table.c.community == community, table.c.external_id.in_(ids)
    )
    return {row.external_id: row.author for row in connection.execute(query)} if ids else {}
