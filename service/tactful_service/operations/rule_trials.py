"""This module tries rules on a community's stored comments, newest first. It stores nothing."""

import functools
import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from tactful.cleaning import remembering
from tactful.moderation.records import Comment, Role
from tactful.moderation.rules.definitions import Rule
from tactful.moderation.rules.readings import Reading
from tactful.moderation.rules.rulebook import Finding, Rulebook
from tactful.store.comments import authors, decisions
from tactful.store.db.database import AnyRow
from tactful_service.deciding.rule_examples import COLUMNS
from tactful_service.replica import Replica
from tactful_service.schemas.records import Record
from tactful_service.schemas.rules import RulesTrial, RuleTrial

SECONDS = 10  # A trial ends after this long, with the comments that it has reached.
SHOWN, SHOWN_IN_ALL = 20, 500
_CHUNK = 200
_ABOUT = "author", "author_role", "author_since", "created_at", "action", "meant", "standing"


def run(replica: Replica, community: str, listed: Sequence[Rule], limit: int) -> RulesTrial:
    """Try the rules alone: precedents are left aside, or no approved comment would show."""
    deadline = time.monotonic() + SECONDS
    book, _ = replica.rulebooks.compile(community, listed)
    trials = {rule.name: RuleTrial(name=rule.name) for rule in listed}
    approved_ids = set()
    count, complete = 0, True
    for row, finding in _findings(replica, community, book):
        if count >= limit or time.monotonic() > deadline:
            complete = False
            break
        count += 1
        changed = _action(replica, community, finding) not in (None, row.meant or row.action)
        label = row.verdict if row.standing == "label" else None
        for rule in filter(None, (*finding.ignoring, finding.rule)):
            trial = trials[rule.name]
            trial.decision_ids.append(row.id)
            trial.caught += 1
            trial.changed += changed and (rule is finding.rule or not finding.rule)
            trial.approved += label is False
            trial.removed += label is True
        if label is False:
            approved_ids.add(row.id)
    each = min(SHOWN, math.ceil(SHOWN_IN_ALL / max(1, len(trials))))
    for trial in trials.values():
        ids = sorted(trial.decision_ids, key=lambda id: id not in approved_ids)[:each]
        found = replica.read(decisions.find, ids) if ids else {}
        trial.decisions = [Record.of(found[id]) for id in ids if id in found]
    return RulesTrial(comments=count, complete=complete, rules=list(trials.values()))


def _findings(replica: Replica, community: str, book: Rulebook) -> Iterator[tuple[AnyRow, Finding]]:
    """Apply the rules with each author's count as it was then, by today's verdicts."""
    later: Counter[str] = Counter()
    columns = (*COLUMNS, *_ABOUT, authors.APPROVED.label("approved"))
    for rows in decisions.newest_first(replica.database, community, _CHUNK, *columns):
        names = {row.author for row in rows if row.author and book.counts_approvals}
        counts = replica.read(authors.counts, community, names)
        for row in rows:
            later[row.author] += bool(row.approved)
            if not row.text:
                continue
            role: Role = row.author_role or "member"
            comment = Comment(
                row.text, community, None, row.author, "trial", role, row.author_since
            )
            approved = max(0, counts[row.author] - later[row.author])
            read = functools.cache(functools.partial(_reading, replica, row))
            with remembering():
                finding = book.apply(comment, approved, row.created_at, read)
            yield row, finding


def _reading(replica: Replica, row: AnyRow, text: str) -> Reading:
    learner = replica.rulebooks.learner
    if text == (row.read_as or row.text):
        return learner.readings([row], math.inf)[row.id]
    return learner.model().read([text])[0]


def _action(replica: Replica, community: str, finding: Finding) -> str | None:
    """Return the action that the finding leads to, or None if the rules have no say."""
    if finding.then:
        return "publish" if finding.then == "publish" else "withhold"
    if not finding.read_as:
        return None
    model = replica.models.get(community)
    rewards, contexts = model.community.rewards, model.policy.read([finding.read_as])
    [choice] = model.snapshot.act(contexts, [np.random.default_rng(0)], rewards)
    return rewards.best_guess(choice.risk)
