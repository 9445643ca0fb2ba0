"""Apply a community's rules: bans first, then the rest in order. The first that decides wins."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from tactful.bandit.controls import Override
from tactful.bandit.worth import DAY_S
from tactful.cleaning import Lexicon, ParsedComment, parse
from tactful.moderation.records import Comment
from tactful.moderation.rules import contacts, marks
from tactful.moderation.rules.definitions import Rule, When
from tactful.moderation.rules.domains import Domains
from tactful.moderation.rules.examples import Resemblance
from tactful.moderation.rules.patterns import Patterns
from tactful.moderation.rules.readings import ScoredText
from tactful.moderation.rules.words import Words

NOTHING_LEFT = "."  # what the model reads of a comment that has only ignored words
_OVERRIDES = {
    "publish": Override("publish", "rule"),
    "withhold": Override("withhold", "rule"),
    "review": Override("withhold", "review"),
}
_HAS: dict[str, Callable[[ParsedComment], bool]] = {
    "link": lambda comment: any(address.is_link for address in comment.addresses),
    "masked_link": lambda comment: comment.has_masked_link,
    "image": lambda comment: comment.has_image,
    "phone": lambda comment: contacts.has_phone(comment.typed),
    "email": lambda comment: contacts.has_email(comment.typed),
}


@dataclass(frozen=True)
class Finding:
    """What the rules made of one comment."""

    rule: Rule | None = None  # This one decides.
    ignoring: tuple[Rule, ...] = ()
    read_as: str | None = None  # the text without the ignored words

    @property
    def override(self) -> Override | None:
        return _OVERRIDES[self.rule.then] if self.rule else None

    @property
    def urgent(self) -> bool:
        return any(rule.urgent for rule in (self.rule, *self.ignoring) if rule)


class Lists:
    """The words, patterns and domains of some rules, compiled together."""

    def __init__(self, conditions: Sequence[When], lexicon: Callable[[], Lexicon]) -> None:
        placed = list(enumerate(conditions))
        words = [(place, when.words) for place, when in placed if when.words]
        self.words = Words(words, lexicon()) if words else None
        self._patterns = Patterns([(place, p) for place, when in placed for p in when.patterns])
        self._domains = Domains((place, when.domains or ()) for place, when in placed)

    def matching(self, text: str) -> set[tuple[int, str, str]]:
        """Return the entries that match, each after the place of its rule and its condition."""
        found = {
            "words": self.words.matching(text) if self.words else set(),
            "pattern": set().union(*map(self._patterns.matching, {text, parse(text).text})),
            "domains": self._domains.matching(text),
        }
        return {(place, name, entry) for name, pairs in found.items() for place, entry in pairs}


class Rulebook:
    """The constructor compiles the rules. Those with examples then need their `resemblances`."""

    def __init__(self, rules: Sequence[Rule], lexicon: Callable[[], Lexicon]) -> None:
        enabled = [rule for rule in rules if rule.enabled]
        self.rules = sorted(enabled, key=lambda rule: not rule.is_ban)
        self.resemblances: Mapping[str, Resemblance] = {}  # by the rule's name
        placed = [(place, rule.when) for place, rule in enumerate(self.rules)]
        self._lists = Lists([rule.when for rule in self.rules], lexicon)
        self._authors = _index((place, when.authors or ()) for place, when in placed)
        # A rule with one of those four conditions is examined only where that has matched.
        self._unindexed = {
            p for p, w in placed if not (w.words or w.pattern or w.domains or w.authors)
        }
        self.counts_approvals = any(
            (w.approved_under, w.approved_at_least) != (None, None) for _, w in placed
        )

    def apply(
        self, comment: Comment, approved: int, at: float, read: Callable[[str], ScoredText]
    ) -> Finding:
        """Apply the rules to a comment that came `at` a time, from an author with `approved`.

        `read` is called only where a rule needs the model's reading of a text.
        """
        has = _has(comment.text)
        matched = {(place, name) for place, name, _ in self._lists.matching(comment.text)}
        authors = self._authors.get(comment.author or "", set())
        ignoring: tuple[Rule, ...] = ()
        read_as = None
        for place in sorted(self._unindexed.union(dict(matched), authors)):
            rule = self.rules[place]
            when = rule.when
            if not (
                (not when.words or (place, "words") in matched)
                and (not when.pattern or (place, "pattern") in matched)
                and (not when.domains or (place, "domains") in matched)
                and (not when.authors or place in authors)
                and _is_such_an_author(rule, comment, approved, at)
                and (not when.has or any(map(has, when.has)))
                and self._reads_so(rule, read_as or comment.text, read)
            ):
                continue
            if rule.then != "ignore":
                return Finding(rule, ignoring, read_as)
            assert self._lists.words
            ignoring += (rule,)
            read_as = self._lists.words.without(read_as or comment.text, place) or NOTHING_LEFT
        return Finding(None, ignoring, read_as)

    def entries(self, name: str | None, text: str) -> list[str]:
        """Return the matching words, patterns and domains of a rule, or of all that stop a text."""
        places = {
            place
            for place, rule in enumerate(self.rules)
            if rule.name == name or (name is None and rule.then in ("withhold", "review"))
        }
        return sorted({entry for place, _, entry in self._lists.matching(text) if place in places})

    def marks(self, name: str, text: str) -> list[tuple[int, int]]:
        """Return the places in a text of the words, patterns and links that a rule looks for."""
        rule = next((rule for rule in self.rules if rule.name == name), None)
        if rule is None:
            return []

        def holds(part: str) -> bool:
            return bool(self.entries(name, part)) or any(map(_has(part), rule.when.has or ()))

        return marks.spans(text, holds)

    def _reads_so(self, rule: Rule, text: str, read: Callable[[str], ScoredText]) -> bool:
        limits = rule.when.scores_over
        if limits and not any(read(text).scores[name] > limit for name, limit in limits.items()):
            return False
        return not rule.when.like or self.resemblances[rule.name].holds(read(text))


def _is_such_an_author(rule: Rule, comment: Comment, approved: int, at: float) -> bool:
    when, since = rule.when, comment.author_since
    return (
        (not when.roles or comment.author_role in when.roles)
        and (when.approved_under is None or approved < when.approved_under)
        and (when.approved_at_least is None or approved >= when.approved_at_least)
        and (
            when.account_days_under is None
            or (since is not None and at - since < when.account_days_under * DAY_S)
        )
    )


def _index(lists: Iterable[tuple[int, Iterable[str]]]) -> dict[str, set[int]]:
    places = defaultdict(set)
    for place, items in lists:
        for item in items:
            places[item].add(place)
    return dict(places)


def _has(text: str) -> Callable[[str], bool]:
    """Return what says whether a text has a kind of thing, and looks only once for each."""
    comment = parse(text)
    return functools.cache(lambda kind: _HAS[kind](comment))
