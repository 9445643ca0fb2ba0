"""Apply a community's rules: bans first, then the rest in order. The first that decides wins."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from tactful.bandit.controls import Override
from tactful.bandit.worth import DAY_S
from tactful.cleaning import Lexicon, parse
from tactful.moderation.records import Comment, CountingRule, Limit, Part
from tactful.moderation.rules import languages, marks
from tactful.moderation.rules.definitions import Rule, When
from tactful.moderation.rules.domains import Domains
from tactful.moderation.rules.examples import Resemblance
from tactful.moderation.rules.features import HAS, Features, as_searched
from tactful.moderation.rules.patterns import Patterns
from tactful.moderation.rules.readings import ScoredText
from tactful.moderation.rules.words import Words

NOTHING_LEFT = "."  # what the model reads of a comment that has only ignored words
_OVERRIDES = {
    "publish": Override("publish", "rule"),
    "withhold": Override("withhold", "rule"),
    "review": Override("withhold", "review"),
}
_LISTS = ("words", "pattern", "domains")

# For a rule's place and one of its lists, the parts in which an entry matches. None is the text.
_Matched = Mapping[tuple[int, str], Sequence[Part | None]]


@dataclass(frozen=True)
class Finding:
    """What the rules made of one comment."""

    rule: Rule | None = None  # This one decides.
    ignoring: tuple[Rule, ...] = ()
    read_as: str | None = None  # the text without the ignored words
    title_read_as: str | None = None
    part: Part | None = None  # The rule matched this part, and not the text.
    unless: tuple[CountingRule, ...] = ()  # These come first, if their counts hold.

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
        self._folded = _index((p, map(str.casefold, when.authors or ())) for p, when in placed)
        self._ends = [rule.ends_at for rule in self.rules]
        # A rule with one of those four conditions is examined only where that has matched.
        self._unindexed = {
            p for p, w in placed if not (w.words or w.pattern or w.domains or w.authors)
        }
        self.counts_approvals = any(
            (w.approved_under, w.approved_at_least) != (None, None) for _, w in placed
        )
        self._copies = [(p, when.copies_over.seconds) for p, when in placed if when.copies_over]

    def copies_s(self, at: float) -> float:
        """Return the longest time over which a rule counts copies, which is 0 if none does."""
        return max(
            (seconds for place, seconds in self._copies if at < self._ends[place]), default=0
        )

    def apply(
        self, comment: Comment, approved: int, at: float, read: Callable[[str], ScoredText]
    ) -> Finding:
        """Apply the rules to a comment that came `at` a time, from an author with `approved`.

        `read` is called only where a rule needs the model's reading of a text.
        """
        features = Features(comment)
        matched = self._matching(comment)
        authors = self._naming(comment.author, comment.folds_case)
        found = Finding()
        for place in sorted(self._unindexed.union((p for p, _ in matched), authors)):
            rule = self.rules[place]
            parts = _matching_parts(rule, place, matched)
            if not (
                at < self._ends[place]
                and parts
                and (not rule.when.authors or place in authors)
                and _is_such_an_author(rule, comment, approved, at)
                and _is_such_a_comment(rule.when, features)
                and self._reads_so(rule, _read_so_far(comment, found), read)
            ):
                continue
            if rule.then == "ignore":
                found = self._ignoring(found, place, comment, parts)
            elif rule.when.has_counts:
                found = replace(found, unless=(*found.unless, _counting(rule, parts[0])))
            else:
                return replace(found, rule=rule, part=parts[0])
        return found

    def bans(self, author: str, folds_case: bool, at: float) -> list[Rule]:
        """Return the bans and mutes that are in force on an author."""
        places = sorted(self._naming(author, folds_case))
        return [self.rules[p] for p in places if self.rules[p].is_ban and at < self._ends[p]]

    def _naming(self, author: str | None, folds_case: bool) -> set[int]:
        if author and ignores_case(author, folds_case):
            return self._folded.get(author.casefold(), set())
        return self._authors.get(author or "", set())

    def _matching(self, comment: Comment) -> _Matched:
        searched: list[tuple[Part | None, str]] = [(None, comment.text)]
        for part, value in comment.other_parts.items():
            searched += [(part, form) for form in as_searched(part, value)]
        matched = defaultdict(list)
        for where, text in searched:
            for place, condition, _ in self._lists.matching(text):
                if where != "images" or condition == "domains":
                    matched[place, condition].append(where)
        return matched

    def _ignoring(
        self, found: Finding, place: int, comment: Comment, parts: Sequence[Part | None]
    ) -> Finding:
        words = self._lists.words
        assert words
        found = replace(found, ignoring=(*found.ignoring, self.rules[place]))
        if None in parts:
            left = words.without(found.read_as or comment.text, place)
            found = replace(found, read_as=left or NOTHING_LEFT)
        if comment.title and "title" in parts:
            left = words.without(found.title_read_as or comment.title, place)
            found = replace(found, title_read_as=left or NOTHING_LEFT)
        return found

    def entries(self, name: str | None, text: str) -> list[str]:
        """Return the matching words, patterns and domains of a rule, or of all that stop a text."""
        places = {
            place
            for place, rule in enumerate(self.rules)
            if rule.name == name or (name is None and rule.stops)
        }
        return sorted({entry for place, _, entry in self._lists.matching(text) if place in places})

    def marks(self, name: str, text: str) -> list[tuple[int, int]]:
        """Return the places in a text of the words, patterns and links that a rule looks for."""
        rule = next((rule for rule in self.rules if rule.name == name), None)
        if rule is None:
            return []

        def holds(part: str) -> bool:
            has = (HAS[kind](parse(part)) for kind in rule.when.has or ())
            return bool(self.entries(name, part)) or any(has)

        return marks.spans(text, holds)

    def _reads_so(
        self, rule: Rule, texts: Sequence[str], read: Callable[[str], ScoredText]
    ) -> bool:
        limits = rule.when.scores_over

        def holds(text: str) -> bool:
            if limits and not any(read(text).scores[name] > over for name, over in limits.items()):
                return False
            return not rule.when.like or self.resemblances[rule.name].holds(read(text))

        return any(map(holds, texts))


def ignores_case(author: str, folds_case: bool) -> bool:
    """Return whether a name is the same in any letter case. An email address always is."""
    return folds_case or "@" in author


def _read_so_far(comment: Comment, found: Finding) -> list[str]:
    texts = found.read_as or comment.text, found.title_read_as or comment.title
    return [text for text in texts if text and text.strip()] or [NOTHING_LEFT]


def _matching_parts(rule: Rule, place: int, matched: _Matched) -> Sequence[Part | None]:
    """Return where a rule's lists match, the text first. It is empty unless they all do."""
    allowed: Sequence[str] | None = rule.when.parts
    if allowed is None and not rule.stops:  # Nobody gets trusted for a name of their own choice.
        allowed = ("text", "title")
    found: list[Part | None] = []
    for condition in _LISTS:
        if getattr(rule.when, condition):
            where = matched.get((place, condition), ())
            where = [part for part in where if allowed is None or (part or "text") in allowed]
            if not where:
                return []
            found += where
    return sorted(found, key=lambda part: part is not None) or [None]


def _counting(rule: Rule, part: Part | None) -> CountingRule:
    posts, copies, removed = rule.when.posts_over, rule.when.copies_over, rule.when.removed_at_least
    return CountingRule(
        rule.name,
        _OVERRIDES[rule.then],
        rule.urgent,
        part,
        posts=Limit(posts.count, posts.seconds) if posts else None,
        copies=Limit(copies.count, copies.seconds) if copies else None,
        removals=Limit(removed.count - 1, removed.days * DAY_S) if removed else None,
    )


def _is_such_a_comment(when: When, features: Features) -> bool:
    """Return whether it has what the rule asks for. An uncertain language meets no condition."""
    if when.has and not any(map(features.has, when.has)):
        return False
    if when.mentions_over is not None and features.mentions <= when.mentions_over:
        return False
    if when.languages and features.language not in {*map(languages.primary, when.languages)}:
        return False
    if when.not_languages:
        return features.language not in (None, *map(languages.primary, when.not_languages))
    return True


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
