"""What the steps of a decision have made of a comment, and the record that follows from it."""

import random
import secrets
import time
from dataclasses import dataclass
from typing import Protocol

from tactful.bandit import scores
from tactful.bandit.controls import Controls, Ground, Override, Ruling
from tactful.bandit.policy import Choice, Policy
from tactful.bandit.rewards import Rewards
from tactful.bandit.scores import Category
from tactful.moderation import counts
from tactful.moderation.likeness import Likeness
from tactful.moderation.precedent import Precedent
from tactful.moderation.records import (
    WORDED,
    Comment,
    Decision,
    NewDecision,
    Part,
)
from tactful.moderation.rules.rulebook import Finding

_BY_A_PERSON: dict[str, Ground] = {"import": "import", "suggestion": "suggestion"}


class CommunitySettings(Protocol):
    """What the pipeline reads of a stored community."""

    @property
    def version(self) -> int: ...

    @property
    def rewards(self) -> Rewards: ...

    @property
    def controls(self) -> Controls: ...

    @property
    def watched_at(self) -> float: ...


@dataclass(frozen=True)
class Assessment:
    """What the rules, the precedents and the model make of one comment."""

    comment: Comment
    choice: Choice
    scores: dict[Category, float] | None = None
    likeness: Likeness | None = None
    finding: Finding = Finding()  # noqa: RUF009
    read_as: str | None = None  # what the model has read, if that is not the comment's text
    is_cut_short: bool = False  # The model has not read all of it.
    precedent: Precedent | None = None
    by_precedent: Override | None = None
    by_name: Override | None = None
    part: Part | None = None  # All of the above is about this part, and not about the text.

    @property
    def override(self) -> Override | None:
        return self.finding.override or self.by_precedent or self.by_name

    @property
    def is_about_words(self) -> bool:
        return self.part in WORDED


def record(
    assessment: Assessment,
    ruling: Ruling,
    community: CommunitySettings,
    policy: Policy,
    now: float | None = None,
) -> NewDecision:
    """Draw for an audit, and return the record to store."""
    comment, finding, rule = assessment.comment, assessment.finding, assessment.finding.rule
    choice, controls = ruling.choice, community.controls
    if now is None:
        now = time.time()
    is_automated = comment.origin not in _BY_A_PERSON
    # Audits measure the model's reading of texts, so what a rule or a name decided is not drawn.
    may_be_drawn = is_automated and not rule and assessment.is_about_words
    audit_chance = controls.audit_chance(ruling.meant)
    is_audit = may_be_drawn and random.random() < audit_chance
    keeps_text = controls.retention_days != 0
    decision = Decision(
        # The time comes first, so that new rows land at the end of the index.
        id=f"{int(now * 1000):012x}{secrets.token_hex(10)}",
        action=choice.action,
        risk=choice.risk,
        uncertainty=choice.uncertainty,
        propensity=choice.propensity,
        explored=choice.explored,
        reason=choice.reason if keeps_text else None,
        policy=policy.name,
        model_version=community.version,
        ground=_BY_A_PERSON.get(comment.origin, ruling.ground),
        meant=ruling.meant if is_automated else None,
        shadow=ruling.shadow,
        precedent=assessment.precedent.decision_id if assessment.precedent else None,
        scores=assessment.scores,
        urgent=scores.is_urgent(assessment.scores) or finding.urgent,
        ruled_by=rule.name if rule else None,
        part=assessment.part,
    )
    return NewDecision(
        comment,
        decision,
        created_at=now,
        trace=choice.trace,
        fingerprint=policy.fingerprint,
        rewards=community.rewards,
        rule=controls.rule,
        keeps_text=keeps_text,
        likeness=assessment.likeness,
        audit_share=audit_chance if is_audit else None,
        by_examples=bool(rule and rule.when.like),
        by_a_ban=bool(rule and rule.is_ban),
        for_the_adviser=bool(rule and rule.then == "advise"),
        ignored_by=finding.ignoring[0].name if finding.ignoring else None,
        read_as=assessment.read_as,
        is_brief=counts.is_brief(comment),
    )
