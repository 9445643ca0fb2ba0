"""Apply a community's rules: bans first, then the rest in order. The first that decides wins."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from tactful.bandit.controls import Override
from tactful.bandit.worth import DAY_S
from tactful.cleaning import Lexicon
from tactful.moderation.records import Comment
from tactful.moderation.rules import contacts, links, marks
from tactful.moderation.rules.definitions import Rule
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


class Rulebook:
    """The constructor compiles the rules. Those with examples then need their `resemblances`."""

    def __init__(self, rules: Sequence[Rule], lexicon: Callable[[], Lexicon]) -> None:
        enabled = [rule for rule in rules if rule.enabled]
        self.rules = sorted(enabled, key=lambda rule: not rule.is_ban)
        self.resemblances: Mapping[str, Resemblance] = {}  # by the rule's name
        placed = [(place, rule.when) for place, rule in enumerate(self.rules)]
        lists = [(place, when.words) for place, when in placed if when.words]
        self._words = Words(lists, lexicon()) if lists else None
        self._patterns = Patterns([(place, p) for place, when in placed for p in when.patterns])
        self._domains = _index((p, map(links.domain, w.domains or ())) for p, w in placed)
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
        typed = _Typed(comment.text)
        words = self._words.owners_matching(comment.text) if self._words else set()
        matching = self._patterns.owners_matching(comment.text)
        domains = self._linking(typed)
        authors = self._authors.get(comment.author or "", set())
        ignoring: tuple[Rule, ...] = ()
        read_as = None
        for place in sorted(self._unindexed.union(words, matching, domains, authors)):
            rule = self.rules[place]
            when = rule.when
            if not (
                (not when.words or place in words)
                and (not when.pattern or place in matching)
                and (not when.domains or place in domains)
                and (not when.authors or place in authors)
                and _is_such_an_author(rule, comment, approved, at)
                and (not when.has or any(getattr(typed, kind) for kind in when.has))
                and self._reads_so(rule, read_as or comment.text, read)
            ):
                continue
            if rule.then != "ignore":
                return Finding(rule, ignoring, read_as)
            assert self._words
            ignoring += (rule,)
            read_as = self._words.without(read_as or comment.text, place) or NOTHING_LEFT
        return Finding(None, ignoring, read_as)

    def marks(self, name: str, text: str) -> list[tuple[int, int]]:
        """Return the places in a text of the words, patterns and links that a rule looks for."""
        place = next((n for n, rule in enumerate(self.rules) if rule.name == name), None)
        if place is None:
            return []
        when = self.rules[place].when

        def holds(part: str) -> bool:
            typed = _Typed(part)
            return bool(
                (when.words and self._words and place in self._words.owners_matching(part))
                or (when.pattern and place in self._patterns.owners_matching(part))
                or (when.domains and place in self._linking(typed))
                or any(getattr(typed, kind) for kind in when.has or ())
            )

        return marks.spans(text, holds)

    def _linking(self, typed: "_Typed") -> set[int]:
        """Return the rules that name a domain to which a text links."""
        hosts = typed.hosts if self._domains else ()
        parents = (parent for host in hosts for parent in links.with_parents(host))
        return {place for parent in parents for place in self._domains.get(parent, ())}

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


class _Typed:
    """What finds what a text has, each kind only once a rule asks for it."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _typed(self) -> str:
        return links.as_typed(self._text)

    @cached_property
    def hosts(self) -> dict[str, bool]:
        return links.hosts(self._typed)

    @cached_property
    def link(self) -> bool:
        return any(self.hosts.values())

    @cached_property
    def phone(self) -> bool:
        return contacts.has_phone(self._typed)

    @cached_property
    def email(self) -> bool:
        return contacts.has_email(self._typed)
