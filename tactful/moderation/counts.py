"""Settle the rules that count posts, copies and removals."""

import itertools
from collections.abc import Sequence
from typing import Protocol

import regex

from tactful.cleaning import parse
from tactful.moderation.records import Comment, CountingRule, Limit
from tactful.moderation.rules.patterns import UNSPACED

BRIEF = 3  # A comment with fewer words earns its author no trust.

# In a script without spaces, two letters count as a word.
_WORD = regex.compile(rf"[{UNSPACED}]{{1,2}}|\p{{L}}[^\s{UNSPACED}]*+")


class Counts(Protocol):
    """What says whether the counts of one comment are over a limit. It is among them itself."""

    def posts_over(self, limit: Limit) -> bool: ...

    def copies_over(self, limit: Limit) -> bool: ...

    def removals_over(self, limit: Limit) -> bool: ...


def first_that_holds(rules: Sequence[CountingRule], counts: Counts) -> CountingRule | None:
    for rule in rules:
        if (
            (rule.posts is None or counts.posts_over(rule.posts))
            and (rule.removals is None or counts.removals_over(rule.removals))
            and (rule.copies is None or counts.copies_over(rule.copies))
        ):
            return rule
    return None


def is_brief(comment: Comment) -> bool:
    """Return whether a comment has too few words of its own to earn its author any trust.

    >>> [is_brief(Comment(text, "forum")) for text in ("Nice post!", "That fixed it.", "+1 +1 +1")]
    [True, False, True]
    """
    words = _WORD.finditer(f"{comment.title or ''} {parse(comment.text).own_text}")
    return next(itertools.islice(words, BRIEF - 1, None), None) is None
