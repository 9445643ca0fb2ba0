"""This module is the way of a comment, from its text to the record of its decision.

    precedent -> rules -> model -> the community's controls -> audit draw -> record

The model judges every comment, also one that an earlier step settles, because its risk and features
are needed for review and learning.
"""

import random
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Protocol

from tactful.bandit import draws, features, scores, worth
from tactful.bandit.controls import Controls, Ruling, overrule
from tactful.bandit.policy import Array, Choice, Policy, Snapshot
from tactful.bandit.rewards import Rewards
from tactful.cleaning import clean
from tactful.moderation import likeness, precedent
from tactful.moderation.likeness import Likeness
from tactful.moderation.precedent import Index, Precedent
from tactful.moderation.records import Comment, Decision, NewDecision
from tactful.moderation.rules.applying import Rules
from tactful.moderation.rules.definitions import Rule, When
from tactful.moderation.rules.rulebook import Finding

# A community's controls apply only to /decide. Any other caller gets the model's best guess.
_BEST_GUESS = Controls(exploring=False)
_AUTOMATED = ("decide", "trial", "score")
# Abuse may hide in the part that was not read, so a person must look before it is published.
_UNREAD = Rule.model_construct(
    name="Too much junk to read", when=When.model_construct(), then="review"
)


class Community(Protocol):
    """This protocol names what the pipeline reads of a stored community."""

    @property
    def version(self) -> int: ...

    @property
    def rewards(self) -> Rewards: ...

    @property
    def controls(self) -> Controls: ...


@dataclass(frozen=True)
class Pipeline:
    """A pipeline decides for one community, with one version of its model."""

    community: Community
    policy: Policy
    snapshot: Snapshot
    secret: str  # It seeds the draws.
    open_precedents: Callable[[Sequence[Likeness]], AbstractContextManager[Index]]
    rules: Rules | None = None

    def decide(self, comments: Sequence[Comment], contexts: Sequence[Array]) -> list[NewDecision]:
        """Decide on comments, given what `policy.read` has made of their texts."""
        choices = self._ask_the_model(comments, contexts)
        likenesses = [likeness.of(comment.text) for comment in comments]
        precedents = self._find_precedents(likenesses, choices)
        decided = []
        for comment, context, choice, alike, earlier in zip(
            comments, contexts, choices, likenesses, precedents, strict=True
        ):
            finding = self.rules.apply(comment, self.policy, context) if self.rules else Finding()
            if earlier:
                finding = replace(finding, rule=None)
            if finding.read_as:
                [context] = self.policy.read([finding.read_as])
                [choice] = self._ask_the_model([comment], [context])
            would_pass = choice.action == "publish" and not (earlier or finding.rule)
            if would_pass and features.is_cut_short(context):
                finding = replace(finding, rule=_UNREAD)
            controls = self.community.controls if comment.origin == "decide" else _BEST_GUESS
            scored = scores.of(self.policy, context)
            if scores.is_urgent(scored):  # A likely threat is never published just to learn.
                controls = replace(controls, exploring=False)
            ruling = overrule(choice, controls, earlier.action if earlier else None, finding.then)
            about = self.community, self.policy, alike, earlier, scored, finding
            decided.append(record(comment, ruling, *about))
            if self.rules and ruling.meant == "publish":
                self.rules.approvals.add(comment)
        return decided

    def _ask_the_model(
        self, comments: Sequence[Comment], contexts: Sequence[Array]
    ) -> list[Choice]:
        controls, now = self.community.controls, time.time()
        rngs = [draws.generator(self.secret, c.community, clean(c.text), now) for c in comments]
        snapshot = self.snapshot.steered(controls.exploration, controls.risk_ceiling)
        return snapshot.act(contexts, rngs, self.community.rewards)

    def _find_precedents(
        self, likenesses: Sequence[Likeness | None], choices: Sequence[Choice]
    ) -> list[Precedent | None]:
        """Find each text's precedent. The risk tells a near-copy from a text that was mended."""
        if not (long_enough := [each for each in likenesses if each]):
            return [None] * len(choices)
        threshold = self.community.rewards.threshold
        with self.open_precedents(long_enough) as index:
            return [
                precedent.find(index, each, choice.risk, threshold) if each else None
                for each, choice in zip(likenesses, choices, strict=True)
            ]


def record(
    comment: Comment,
    ruling: Ruling,
    community: Community,
    policy: Policy,
    alike: Likeness | None = None,
    earlier: Precedent | None = None,
    scored: dict[scores.Category, float] | None = None,
    finding: Finding | None = None,
) -> NewDecision:
    """Draw for an audit, rank the comment for review, and return the record to store."""
    now, choice, controls = time.time(), ruling.choice, community.controls
    automated = comment.origin in _AUTOMATED
    finding = finding or Finding()
    rule = finding.rule
    # Audits measure the model, so a rule's work is not drawn.
    audited = automated and not rule and random.random() < controls.audit_share
    keeps_text = controls.retention_days != 0
    priority = worth.priority(choice.risk, choice.explored, community.rewards.threshold, now)
    if "review" in (ruling.ground, finding.then):
        priority += worth.REVIEW
    if urgent := scores.is_urgent(scored) or finding.urgent:
        priority += worth.URGENT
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
        ground=ruling.ground if comment.origin == "decide" else comment.origin,
        meant=ruling.meant if automated else None,
        precedent=earlier.decision_id if earlier else None,
        scores=scored,
        urgent=urgent,
        ruled_by=rule.name if rule else None,
    )
    # A label on a copy settles a threat, but another writer in distress needs a look of their own.
    needs_a_person = urgent and scores.category(scored) == "self_harm"
    # A written rule leaves nothing to learn, but verdicts sharpen a rule from examples.
    unsettled = (urgent or rule.then == "review" or bool(rule.when.like)) if rule else not earlier
    return NewDecision(
        comment,
        decision,
        created_at=now,
        trace=choice.trace,
        fingerprint=policy.fingerprint,
        rewards=community.rewards,
        rule=controls.rule,
        keeps_text=keeps_text,
        likeness=alike,
        audit_share=controls.audit_share if audited else None,
        priority=priority,
        waiting=automated and keeps_text and (audited or needs_a_person or unsettled),
        ignored_by=finding.ignoring[0].name if finding.ignoring else None,
        read_as=finding.read_as,
    )
