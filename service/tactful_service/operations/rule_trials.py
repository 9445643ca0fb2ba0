"""Try rules on a community's stored comments, newest first. It stores nothing."""

import functools
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from tactful.cleaning import remembering
from tactful.moderation.counts import first_that_holds
from tactful.moderation.pipeline import own_words
from tactful.moderation.rules.definitions import Rule
from tactful.moderation.rules.readings import ScoredText
from tactful.moderation.rules.rulebook import Finding, Rulebook
from tactful.moderation.state import StoredDecision
from tactful.phrases import counted
from tactful.store.db.database import AnyRow
from tactful.store.queries import authors, decisions
from tactful.store.views.past_counts import PastCounts
from tactful_service.deciding.rule_examples import COLUMNS, ExampleLearner
from tactful_service.operations.rules import folds_case
from tactful_service.replica import Replica
from tactful_service.schemas.records import Record
from tactful_service.schemas.rules import RulesTrial, RuleTrial

SECONDS = 10  # A trial ends after this long, with the comments that it has reached.
SHOWN, SHOWN_IN_ALL = 20, 500
_CHUNK = 200


def run(replica: Replica, community: str, listed: Sequence[Rule], limit: int) -> RulesTrial:
    """Try the rules alone: precedents are left aside, or no approved comment would show."""
    deadline = time.monotonic() + SECONDS
    learner = replica.rulebooks.models.of(community)
    book, _ = replica.rulebooks.compile(community, listed, learner)
    trials = {rule.name: RuleTrial(name=rule.name) for rule in listed}
    approved_ids, decided_by = set(), {}
    count, complete = 0, True
    for decision, finding in _findings(replica, community, book, learner):
        if count >= limit or time.monotonic() > deadline:
            complete = False
            break
        count += 1
        if finding.rule:
            decided_by[decision.id] = finding.rule.name
        at_first = decision.meant or decision.action
        changed = _action(replica, community, finding) not in (None, at_first)
        for rule in filter(None, (*finding.ignoring, finding.rule)):
            trial = trials[rule.name]
            trial.decision_ids.append(decision.id)
            trial.caught += 1
            trial.changed += changed and (rule is finding.rule or not finding.rule)
            trial.approved += decision.is_approved
            trial.removed += decision.is_removed
        if decision.is_approved:
            approved_ids.add(decision.id)
    idle = [rule for rule in listed if not trials[rule.name].caught]
    for name, why in _why_none(replica, community, idle, decided_by, count).items():
        trials[name].why_none = why
    each = min(SHOWN, math.ceil(SHOWN_IN_ALL / max(1, len(trials))))
    for trial in trials.values():
        ids = sorted(trial.decision_ids, key=lambda id: id not in approved_ids)[:each]
        found = replica.read(decisions.find, ids) if ids else {}
        trial.decisions = [Record.of(found[id]) for id in ids if id in found]
    return RulesTrial(comments=count, complete=complete, rules=list(trials.values()))


def _why_none(
    replica: Replica,
    community: str,
    idle: Sequence[Rule],
    decided_by: Mapping[str, str],
    count: int,
) -> dict[str, str]:
    """Say which of the rules that caught nothing are off, and which come too late in the list."""
    found = {rule.name: "It is switched off." for rule in idle if not rule.enabled}
    found |= {rule.name: "It has ended." for rule in idle if rule.ends_at < time.time()}
    deadline, learner = time.monotonic() + SECONDS / 2, replica.rulebooks.models.of(community)
    while decided_by and (live := [rule for rule in idle if rule.name not in found]):
        # One of these may come before another, so those that are not explained are tried again.
        book, _ = replica.rulebooks.compile(community, live, learner)
        earlier: dict[str, Counter[str]] = defaultdict(Counter)
        for decision, finding in islice(_findings(replica, community, book, learner), count):
            if time.monotonic() > deadline:
                break
            for rule in filter(None, (*finding.ignoring, finding.rule)):
                if decision.id in decided_by:
                    earlier[rule.name][decided_by[decision.id]] += 1
        if not earlier:
            break
        for name, winners in earlier.items():
            [(winner, _)] = winners.most_common(1)
            matches = counted(winners.total(), "comment")
            found[name] = f"It matches {matches}, but the rule \u201c{winner}\u201d comes first."
    return found


def _findings(
    replica: Replica, community: str, book: Rulebook, learner: ExampleLearner
) -> Iterator[tuple[StoredDecision, Finding]]:
    """Apply the rules with each author's count as it was then, by today's verdicts."""
    later: Counter[str | None] = Counter()
    folds = replica.read(folds_case, community)
    by_name = {rule.name: rule for rule in book.rules}
    for part in decisions.newest_first(replica.database, community, _CHUNK):
        names = {each.author for each in part if each.author and book.counts_approvals}
        counts = replica.read(authors.counts, community, names)
        reader = _Reader(replica, learner, [each.id for each in part])
        past = PastCounts(replica.database, part)
        for decision in part:
            later[decision.author] += decision.counts_for_author
            if not decision.text:
                continue
            comment = replace(decision.as_sent, origin="trial", folds_case=folds)
            approved = max(0, counts[decision.author or ""] - later[decision.author])
            read = functools.cache(functools.partial(reader.read, decision.id))
            with remembering():
                own = replace(comment, text=own_words(comment.text) or comment.text)
                finding = book.apply(own, approved, decision.created_at, read)
            counted = first_that_holds(finding.unless, past.of(decision))
            if counted:
                finding = replace(finding, rule=by_name[counted.name])
            yield decision, finding


class _Reader:
    """The model's readings of some stored comments, whose features are loaded if a rule asks."""

    def __init__(self, replica: Replica, learner: ExampleLearner, ids: Sequence[str]) -> None:
        self._replica, self._learner, self._ids = replica, learner, ids

    @functools.cached_property
    def _rows(self) -> dict[str, AnyRow]:
        return {row.id: row for row in self._replica.read(decisions.columns, self._ids, *COLUMNS)}

    def read(self, id: str, text: str) -> ScoredText:
        row = self._rows.get(id)
        if row and text == (row.read_as or row.text):
            return self._learner.reading(row)
        return self._learner.model().read([text])[0]


def _action(replica: Replica, community: str, finding: Finding) -> str | None:
    """Return the action that the finding leads to, or None if the rules have no say."""
    if finding.override:
        return finding.override.action
    if not finding.read_as:
        return None
    model = replica.models.get(community)
    rewards, contexts = model.community.rewards, model.policy.read([finding.read_as])
    [choice] = model.snapshot.act(contexts, [np.random.default_rng(0)], rewards)
    return rewards.best_guess(choice.risk)
