"""Count what a rule would have counted when a stored comment came, for a trial of that rule."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from tactful.moderation.likeness import Likeness, Sketches
from tactful.moderation.records import Limit
from tactful.moderation.state import StoredDecision
from tactful.store.db.database import AnyRow, Database
from tactful.store.db.tables import decisions
from tactful.store.queries import recent_counts
from tactful.store.queries.recent_counts import Span

EARLIER = 2000  # A trial looks for copies among this many earlier comments.


class PastCounts:
    """The counts of some decisions of one community that follow each other, newest first."""

    def __init__(self, database: Database, part: Sequence[StoredDecision]) -> None:
        self.database, self._part = database, part

    def of(self, decision: StoredDecision) -> "_CountsOf":
        return _CountsOf(self, decision)

    @functools.cached_property
    def _texts(self) -> tuple[Sequence[AnyRow], Sketches, dict[str, Likeness]]:
        newest = self._part[0]
        query = sa.select(*decisions.c["id", "external_id", "created_at", "origin", "likeness"])
        query = query.where(
            decisions.c.community == newest.community, decisions.c.created_at <= newest.created_at
        )
        query = query.order_by(decisions.c.created_at.desc()).limit(len(self._part) + EARLIER)
        with self.database.read() as connection:
            rows = [r for r in connection.execute(query) if r.likeness and r.origin != "import"]
        likenesses = {row.id: Likeness.from_bytes(row.likeness) for row in rows}
        return rows, Sketches(list(likenesses.values())), likenesses

    def copies(self, decision: StoredDecision, seconds: float) -> int:
        """Count a comment's near-copies until it came, with itself."""
        rows, sketches, likenesses = self._texts
        if decision.id not in likenesses:
            return 0
        near = (rows[place] for place in sketches.near(likenesses[decision.id]))
        recent = (row for row in near if 0 <= decision.created_at - row.created_at < seconds)
        return len({row.external_id or row.id for row in recent})


@dataclass(frozen=True)
class _CountsOf:
    past: PastCounts
    decision: StoredDecision

    def posts_over(self, limit: Limit) -> bool:
        span = self._span(self.decision.posted_at or self.decision.created_at, limit)
        if span is None:
            return False
        with self.past.database.read() as connection:
            return recent_counts.posts(connection, span, limit.count) >= limit.count

    def removals_over(self, limit: Limit) -> bool:
        span = self._span(self.decision.created_at, limit)
        if span is None:
            return False
        with self.past.database.read() as connection:
            return recent_counts.removals(connection, span, limit.count + 1) > limit.count

    def copies_over(self, limit: Limit) -> bool:
        return self.past.copies(self.decision, limit.seconds) > limit.count

    def _span(self, until: float, limit: Limit) -> Span | None:
        community, author = self.decision.community, self.decision.author
        return Span(community, author, until - limit.seconds, until) if author else None
