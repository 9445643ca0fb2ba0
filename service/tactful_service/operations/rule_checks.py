"""Find the new entries of some rules that would hit good comments. It stores nothing."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from tactful.cleaning import parse, remembering
from tactful.moderation.rules import definitions, words
from tactful.moderation.rules.definitions import Rule
from tactful.moderation.rules.rulebook import Lists
from tactful.prior import background
from tactful.store.queries import decisions
from tactful.store.transactions import rules
from tactful_service.replica import Replica
from tactful_service.schemas.rules import BroadEntry, RulesCheck

SECONDS = 5  # A check ends after this long, with the comments that it has reached.
STORED = 5000
EXAMPLE_LENGTH = 300
_CONDITIONS = ("words", "pattern", "domains")

Source = Literal["approved", "published", "ordinary"]


def run(replica: Replica, community: str, listed: Sequence[Rule]) -> RulesCheck:
    before = list(map(definitions.stored, replica.read(rules.get, community).rules))
    old = {each for rule in before if _stops(rule) for each in _entries(rule)}
    checked = [rule for rule in listed if _stops(rule)]
    new = {
        (place, *each)
        for place, rule in enumerate(checked)
        for each in _entries(rule)
        if each not in old
    }
    if not new:
        return RulesCheck(new_entries=0, comments=0, entries=[])
    lexicon = words.lexicon_of(replica.settings.profile)
    lists = Lists([rule.when for rule in checked], lambda: lexicon)
    hits: dict[tuple[int, str, str], Counter[Source]] = {}
    examples = {}
    deadline, count = time.monotonic() + SECONDS, 0
    for source, text in _good_comments(replica, community):
        if time.monotonic() > deadline:
            break
        count += 1
        with remembering():
            found = lists.matching(parse(text).own_text)
        for key in new.intersection(found):
            hits.setdefault(key, Counter())[source] += 1
            if key not in examples or source == "approved":
                examples[key] = text[:EXAMPLE_LENGTH]
    entries = []
    for key in sorted(hits, key=lambda key: (-hits[key].total(), key)):
        place, condition, entry = key
        about = {"rule": checked[place].name, "condition": condition, "entry": entry}
        entries.append(BroadEntry.model_validate({**about, **hits[key], "example": examples[key]}))
    return RulesCheck(new_entries=len(new), comments=count, entries=entries)


def _stops(rule: Rule) -> bool:
    return rule.enabled and rule.stops


def _entries(rule: Rule) -> Iterator[tuple[str, str]]:
    lists = rule.when.words, rule.when.patterns, rule.when.domains
    for condition, items in zip(_CONDITIONS, lists, strict=True):
        yield from ((condition, item) for item in items or ())


def _good_comments(replica: Replica, community: str) -> Iterator[tuple[Source, str]]:
    for text in dict.fromkeys([*background.ordinary(), *background.assorted()]):
        yield "ordinary", text
    read = 0
    for part in decisions.newest_first(replica.database, community, 200):
        for decision in part:
            if decision.text and decision.judged == "publish":
                yield ("approved" if decision.is_approved else "published"), decision.text
        read += len(part)
        if read >= STORED:
            return
