"""Give a rulebook what it needs of the model and the store, for one batch."""

import functools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from tactful.bandit.policy import Array, Policy
from tactful.moderation.records import Comment
from tactful.moderation.rules.readings import ScoredText, TextModel
from tactful.moderation.rules.rulebook import Finding, Rulebook


@dataclass
class Approvals:
    """The numbers of some authors' comments that stand as published."""

    by_author: Counter[str] = field(default_factory=Counter)
    # These authors and site's ids are among those counted. An edit is not its own earlier comment.
    counted: set[tuple[str, str | None]] = field(default_factory=set)

    def before(self, comment: Comment) -> int:
        if comment.author is None:
            return 0
        return self.by_author[comment.author] - self._is_counted(comment)

    def add(self, comment: Comment) -> None:
        if comment.author and comment.origin != "trial" and not self._is_counted(comment):
            self.by_author[comment.author] += 1
            self.counted.add((comment.author, comment.external_id))

    def _is_counted(self, comment: Comment) -> bool:
        return bool(comment.external_id) and (comment.author, comment.external_id) in self.counted


@dataclass(frozen=True)
class Rules:
    book: Rulebook
    model: Callable[[], TextModel]
    approvals: Approvals

    def apply(self, comment: Comment, policy: Policy, context: Array, now: float) -> Finding:
        """Apply the rules to a new comment, of which `policy` has made `context`."""

        @functools.cache
        def read(text: str) -> ScoredText:
            model = self.model()
            if model.policy is policy and text == comment.text:
                return model.of_context(text, context)
            return model.read([text])[0]

        return self.book.apply(comment, self.approvals.before(comment), now, read)
