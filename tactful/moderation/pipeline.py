"""Decide whether to publish a comment.

    a person's label on this comment -> rules -> precedent -> model -> controls -> audit -> record

The model judges every comment, also one that an earlier step settles, because its risk and features
are needed for review and learning. The first step, and the rule that copies of a text share one
draw, depend on what other requests store meanwhile. So `store.comments.recording` applies those in
the transaction that stores the decision.
"""

import random
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Protocol

from tactful.bandit import draws, features, scores
from tactful.bandit.controls import Controls, Ground, Override, Ruling, overrule
from tactful.bandit.policy import Array, Choice, Policy, Snapshot
from tactful.bandit.rewards import Rewards
from tactful.bandit.scores import Category
from tactful.cleaning import clean
from tactful.moderation import likeness, precedent
from tactful.moderation.exploring import WATCHED_S, is_doubtful, limit_exploring
from tactful.moderation.likeness import Likeness
from tactful.moderation.precedent import Candidate, Index, Precedent
from tactful.moderation.records import Comment, Decision, NewDecision
from tactful.moderation.rules.applying import Rules
from tactful.moderation.rules.definitions import Rule, When
from tactful.moderation.rules.rulebook import Finding

# A community's controls apply only to /decide. Any other caller gets the model's best guess.
_BEST_GUESS = Controls(exploring=False)
_BY_A_PERSON: dict[str, Ground] = {"import": "import", "suggestion": "suggestion"}
# Abuse may hide in the part that was not read, so a person must look before it is published.
_UNREAD = Rule.model_construct(
    name="Too much junk to read", when=When.model_construct(), then="review"
)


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
    is_cut_short: bool = False  # The model has not read all of it.
    precedent: Precedent | None = None
    by_precedent: Override | None = None

    @property
    def override(self) -> Override | None:
        return self.finding.override or self.by_precedent


@dataclass(frozen=True)
class Pipeline:
    """The steps of a decision, for one community and one version of its model."""

    community: CommunitySettings
    policy: Policy
    snapshot: Snapshot
    secret: str  # It seeds the draws.
    open_precedents: Callable[[Sequence[Likeness]], AbstractContextManager[Index]]
    rules: Rules | None = None
    clock: Callable[[], float] = lambda: time.time()

    def decide(self, comments: Sequence[Comment], contexts: Sequence[Array]) -> list[NewDecision]:
        """Decide on comments, given what `policy.read` has made of their texts."""
        choices = self._ask_the_model(comments, contexts)
        assessed = [
            self._assess(comment, context, choice)
            for comment, context, choice in zip(comments, contexts, choices, strict=True)
        ]
        decided = []
        for assessment, context in zip(self._with_precedents(assessed), contexts, strict=True):
            # Rules count an author's earlier comments, also those in this batch.
            new = self._decide(self._with_rules(assessment, context))
            if self.rules and new.decision.meant == "publish":
                self.rules.approvals.add(new.comment)
            decided.append(new)
        return decided

    def _ask_the_model(
        self, comments: Sequence[Comment], contexts: Sequence[Array]
    ) -> list[Choice]:
        controls, now = self.community.controls, self.clock()
        rngs = [draws.generator(self.secret, c.community, clean(c.text), now) for c in comments]
        snapshot = self.snapshot.steered(controls.exploration, controls.risk_ceiling)
        return snapshot.act(contexts, rngs, self.community.rewards)

    def _assess(self, comment: Comment, context: Array, choice: Choice) -> Assessment:
        return Assessment(
            comment,
            choice,
            scores=scores.of(self.policy, context),
            likeness=likeness.of(comment.text),
            is_cut_short=features.is_cut_short(context),
        )

    def _with_precedents(self, assessed: Sequence[Assessment]) -> Sequence[Assessment]:
        likenesses = [each.likeness for each in assessed if each.likeness]
        if not likenesses:
            return assessed
        with self.open_precedents(likenesses) as index:
            return [self._with_precedent(each, index) for each in assessed]

    def _with_precedent(self, assessment: Assessment, index: Index) -> Assessment:
        if assessment.likeness is None:
            return assessment
        candidate = Candidate(
            assessment.likeness,
            assessment.comment.author,
            assessment.choice.risk,
            self.community.rewards.threshold,
            assessment.scores,
        )
        found = precedent.find(index, candidate)
        if found is None:
            return assessment
        return replace(
            assessment, precedent=found, by_precedent=precedent.override(found, candidate)
        )

    def _with_rules(self, assessment: Assessment, context: Array) -> Assessment:
        if self.rules is None:
            return assessment
        comment = assessment.comment
        finding = self.rules.apply(comment, self.policy, context)
        if finding.read_as:
            [context] = self.policy.read([finding.read_as])
            [choice] = self._ask_the_model([comment], [context])
            assessment = replace(
                assessment,
                choice=choice,
                scores=scores.of(self.policy, context),
                is_cut_short=features.is_cut_short(context),
            )
        if finding.rule:
            assessment = replace(assessment, precedent=None, by_precedent=None)
        return replace(assessment, finding=finding)

    def _decide(self, assessment: Assessment) -> NewDecision:
        choice = assessment.choice
        if assessment.is_cut_short and choice.action == "publish" and not assessment.override:
            assessment = replace(assessment, finding=replace(assessment.finding, rule=_UNREAD))
        controls = self._controls_for(assessment)
        ruling = overrule(choice, controls, assessment.override)
        new = record(assessment, ruling, self.community, self.policy, self.clock())
        if (
            controls.exploring
            and not assessment.override
            and is_doubtful(choice, self.community.rewards)
        ):
            return replace(new, draw_key=draws.text_key(self.secret, clean(new.comment.text)))
        return new

    def _controls_for(self, assessment: Assessment) -> Controls:
        if assessment.comment.origin != "decide":
            return _BEST_GUESS
        is_watched = self.clock() <= self.community.watched_at + WATCHED_S
        return limit_exploring(self.community.controls, assessment.scores, is_watched)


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
    # Audits measure the model, so a rule's work is not drawn.
    is_audit = is_automated and not rule and random.random() < controls.audit_share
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
        audit_share=controls.audit_share if is_audit else None,
        by_examples=bool(rule and rule.when.like),
        ignored_by=finding.ignoring[0].name if finding.ignoring else None,
        read_as=finding.read_as,
    )
