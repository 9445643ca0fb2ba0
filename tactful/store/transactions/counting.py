"""Apply the rules that count, in the transaction that stores the decisions.

Only there are the comments of other requests and other replicas all known.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from tactful.moderation import counts
from tactful.moderation.likeness import Sketches
from tactful.moderation.records import Limit, NewDecision
from tactful.store.queries import edits, recent_counts
from tactful.store.queries.recent_counts import RecentText, Span


def lock_names(rows: Sequence[NewDecision]) -> set[edits.CommentId]:
    """Return what to lock with the comments' ids, so that two replicas count in turn."""
    counted = (new for new in rows if new.counting.rules or new.counting.copies_s)
    return {(new.comment.community, "\0counts") for new in counted}


class Counter:
    """The counts of one transaction. Each comment sees those that were taken before it."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        # These are not stored yet.
        self.posts: defaultdict[tuple[str, str | None], list[float]] = defaultdict(list)
        self.texts: defaultdict[str, list[RecentText]] = defaultdict(list)

    def settle(self, new: NewDecision, posted_at: float | None = None) -> NewDecision:
        """Return a decision as its counting rules leave it. An edit has its first text's time."""
        rule = counts.first_that_holds(new.counting.rules, _CountsOf(self, new, posted_at))
        return new.ruled(rule) if rule else new

    def add(self, new: NewDecision, decision_id: str, is_a_post: bool) -> None:
        comment, counting = new.comment, new.counting
        if is_a_post:
            self.posts[comment.community, comment.author].append(new.created_at)
        if counting.copies_s and counting.likeness:
            until = new.created_at + counting.copies_s
            text = RecentText(
                comment.community, _post(new), decision_id, new.created_at, until, counting.likeness
            )
            self.texts[comment.community].append(text)

    def store(self) -> None:
        recent_counts.remember(self.connection, [t for each in self.texts.values() for t in each])


def _post(new: NewDecision) -> str:
    """Return what names a comment through all its edits."""
    return f"id:{new.comment.external_id}" if new.comment.is_editable else new.decision.id


@dataclass(frozen=True)
class _CountsOf:
    counter: Counter
    new: NewDecision
    posted_at: float | None

    def posts_over(self, limit: Limit) -> bool:
        community, author = self.new.comment.community, self.new.comment.author
        if author is None:
            return False
        span = Span(community, author, self.new.created_at - limit.seconds)
        if self.posted_at:  # An edit is judged by the posts before its first text, as that was.
            span = Span(community, author, self.posted_at - limit.seconds, self.posted_at)
        taken = sum(span.since < at < span.until for at in self.counter.posts[community, author])
        wanted = limit.count - taken
        return wanted <= 0 or recent_counts.posts(self.counter.connection, span, wanted) >= wanted

    def removals_over(self, limit: Limit) -> bool:
        comment = self.new.comment
        if comment.author is None:
            return False
        span = Span(comment.community, comment.author, self.new.created_at - limit.seconds)
        return recent_counts.removals(self.counter.connection, span, limit.count + 1) > limit.count

    def copies_over(self, limit: Limit) -> bool:
        community, likeness = self.new.comment.community, self.new.counting.likeness
        if likeness is None:
            return False
        since = self.new.created_at - limit.seconds
        posts = recent_counts.copies(
            self.counter.connection, community, likeness, since, limit.count
        )
        taken = [text for text in self.counter.texts[community] if text.created_at > since]
        if taken:
            near = Sketches([text.likeness for text in taken]).near(likeness)
            posts.update(taken[place].post for place in near)
        return len(posts | {_post(self.new)}) > limit.count
