"""The state of a stored decision, with a named predicate for each question about it.

"Is it withheld?" has four answers, which differ in shadow mode and while the site lags behind:

    judged   what people, or else Tactful, have found
    stands   what the site should do: as `judged`, but shadow mode published unlabelled comments
    sent     what the site was last sent, or said itself
    told     what the site has received of that

`tactful.store.db.states` has the same predicates in SQL, and a test holds the two together.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

from tactful.bandit import scores, worth
from tactful.bandit.rewards import Action, Rewards
from tactful.bandit.scores import Category
from tactful.moderation.records import Comment, DecidedBy, Decision, NewDecision, Origin, Role

AppealStatus = Literal["open", "granted", "refused"]
FeedbackKind = Literal["label", "reward", "advice", "silence"]

REOPEN = 3  # This many new reports bring a labelled comment back to the queue.


@dataclass(frozen=True)
class StoredDecision(Decision):
    """A decision as it was answered, with its comment and with what has happened since."""

    community: str
    external_id: str | None
    author: str | None
    author_role: Role | None
    author_since: float | None
    origin: Origin
    text: str  # empty: not stored, or expired
    created_at: float
    rewards: Rewards
    rule: str | None  # the part of its terms that the community cited
    ignored_by: str | None
    parent_id: str | None
    parent_text: str | None
    thread: str | None
    url: str | None
    title: str | None
    author_name: str | None
    author_url: str | None
    images: Sequence[str] | None
    answers_urgent: bool  # It is a reply to an urgent comment, and is queued with it.
    untaught: Action | None  # what the model would have done with no labels, if not `meant`
    brief: bool  # It says too little to earn its author any trust.
    audit_share: float | None
    audit_order: float | None
    # The fields below change with edits, reports, appeals and feedback.
    priority: float
    waiting: bool
    flagged_at: float | None
    posted_at: float | None = None  # of the comment's first text, if this one is an edit or late
    superseded: bool = False  # The site has posted other text under its id since.
    recalled: bool = False  # It was published, and now waits as an edit of a removed comment.
    reports: int = 0
    reports_seen: int = 0  # those that had come before the last label
    appeal: AppealStatus | None = None
    advised: Action | None = None  # The adviser's answer has taken the decision's place.
    standing: FeedbackKind | None = None
    verdict: bool | None = None  # toxic, by a label or a reward
    teaches: bool = True  # False: the feedback that stands is only about this comment.
    named_category: Category | None = None
    revision: int = 0  # the length of its history
    shown: Action | None = None  # what the site was sent or said since the decision
    still_has: Action | None = None  # what it had before a reversal that has not reached it

    @classmethod
    def of(cls, new: NewDecision) -> Self:
        """Return the state in which a new decision begins."""
        comment, decision, keeps_text = new.comment, new.decision, new.keeps_text
        is_recalled = decision.shadow and decision.ground == "edit"
        is_flagged = decision.urgent or decision.held or is_recalled or new.answers_urgent
        return cls(
            **vars(decision),
            community=comment.community,
            external_id=comment.external_id,
            author=comment.author,
            author_role=comment.author_role,
            author_since=comment.author_since,
            origin=comment.origin,
            text=comment.text if keeps_text else "",
            created_at=new.created_at,
            rewards=new.rewards,
            rule=new.rule,
            ignored_by=new.ignored_by,
            parent_id=comment.parent_id if keeps_text else None,
            parent_text=comment.parent_text if keeps_text else None,
            thread=comment.thread if keeps_text else None,
            url=comment.url if keeps_text else None,
            title=comment.title if keeps_text else None,
            author_name=comment.author_name if keeps_text else None,
            author_url=comment.author_url if keeps_text else None,
            images=list(comment.images) if keeps_text and comment.images else None,
            answers_urgent=new.answers_urgent,
            untaught=new.untaught,
            brief=new.is_brief,
            audit_share=new.audit_share,
            audit_order=worth.audit_order(new.created_at) if new.audit_share else None,
            priority=new.priority,
            waiting=new.waiting,
            flagged_at=new.created_at if is_flagged else None,
            posted_at=comment.posted_at,
            recalled=is_recalled,
        )

    @property
    def as_answered(self) -> Decision:
        return Decision(*(getattr(self, field.name) for field in fields(Decision)))

    @property
    def as_sent(self) -> Comment:
        """Return its comment, as far as that is still stored."""
        same = {f.name: getattr(self, f.name) for f in fields(Comment) if hasattr(self, f.name)}
        given: dict[str, Any] = {
            "author_role": self.author_role or "member",
            "images": tuple(self.images or ()),
        }
        return Comment(**same | given)

    @property
    def is_labelled(self) -> bool:
        return self.standing == "label"

    @property
    def is_removed(self) -> bool:
        """Return whether a person's toxic label stands on it."""
        return self.is_labelled and bool(self.verdict)

    @property
    def is_approved(self) -> bool:
        """Return whether a person's OK stands on it."""
        return self.is_labelled and not self.verdict

    @property
    def judged(self) -> Action:
        """Return what people, or else Tactful, have found. Shadow mode makes no difference."""
        if self.is_labelled or self.recalled:
            return self.stands
        return self.advised or self.meant or self.action

    @property
    def stands(self) -> Action:
        """Return what the site should do with the comment now."""
        if self.is_labelled:
            return "withhold" if self.verdict else "publish"
        return "withhold" if self.recalled else self.advised or self.action

    @property
    def sent(self) -> Action:
        """Return what the site was last sent, or said itself."""
        return self.shown or self.action

    @property
    def told(self) -> Action:
        """Return what the site last received, or said itself."""
        return self.still_has or self.sent

    @property
    def is_unsent(self) -> bool:
        """Return whether the site needs a reversal that has not been made."""
        return self.meant is not None and not self.superseded and self.sent != self.stands

    @property
    def is_held(self) -> bool:
        """Return whether it is withheld until a moderator decides, and none has."""
        return not self.is_labelled and (self.recalled or (self.held and not self.advised))

    @property
    def is_held_edit(self) -> bool:
        return not self.is_labelled and (self.ground == "edit" or self.recalled)

    @property
    def is_in_queue(self) -> bool:
        return self.waiting and not self.superseded

    @property
    def is_flagged(self) -> bool:
        """Return whether it waits as an urgent, held, reported or appealed comment."""
        return self.is_in_queue and self.flagged_at is not None

    @property
    def is_held_copy(self) -> bool:
        """Return whether it waits only as a copy of a removed comment, and so shares a card."""
        is_copy = self.ground == "review" and self.precedent is not None
        has_other_cause = self.urgent or self.reports > self.reports_seen or self.appeal == "open"
        return self.is_in_queue and is_copy and not has_other_cause

    @property
    def counts_for_author(self) -> bool:
        """Return whether it is one of an author's published comments, as rules count them."""
        if self.author is None or self.superseded or self.brief:
            return False
        return self.judged == "publish" and not self.verdict

    @property
    def sets_precedent(self) -> bool:
        """Return whether its label holds for copies. One on a rule's decision is about the rule."""
        is_about_it = self.teaches and self.ruled_by is None and self.is_about_words
        return self.is_labelled and is_about_it and self.text != ""

    @property
    def settled_by(self) -> DecidedBy:
        """Return what settled the action that stands."""
        if self.is_labelled or self.recalled:
            return "moderator"
        return "adviser" if self.advised else self.decided_by

    @property
    def standing_category(self) -> Category | None:
        """Return what is wrong with it, if it is judged to be withheld."""
        if self.judged == "publish":
            return None
        if self.settled_by == "adviser":
            return self.named_category
        return self.named_category or scores.category(self.scores)

    @property
    def holds_its_edits(self) -> bool:
        """Return whether the next text under its id must wait for a person."""
        by_the_adviser = self.settled_by == "adviser" and self.advised == "withhold"
        return self.is_removed or self.is_held_edit or by_the_adviser

    def recall(self, now: float) -> Self:
        """Return it held as an edit of a removed comment, unless it is withheld or has a label."""
        if self.is_labelled or self.stands == "withhold":
            return self
        return replace(
            self,
            recalled=True,
            waiting=self.text != "",
            flagged_at=now,
            priority=self.priority + worth.REVIEW,
        )

    def with_advised(self, action: Action | None, now: float) -> Self:
        """Return it with the adviser's action, or without. That ends a hold, or brings it back."""
        changed = replace(self, advised=action)
        if not self.asks_for_review or bool(action) == bool(self.advised):
            return changed
        if action is None:
            flagged_at = self.flagged_at or now
            return replace(changed, priority=self.priority + worth.REVIEW, flagged_at=flagged_at)
        priority = self.priority - worth.REVIEW
        flagged_at_now = self.flagged_at if priority >= worth.REPORT else None
        return replace(changed, priority=priority, flagged_at=flagged_at_now)

    def with_reports(self, count: int, seen: int, now: float) -> Self:
        """Return it with so many reports, at the place in the queue that they give it."""
        counted = min(count, worth.MAX_REPORTS) - min(self.reports, worth.MAX_REPORTS)
        priority = self.priority + counted * worth.REPORT
        reported = replace(self, reports=count, reports_seen=seen, priority=priority)
        needed = REOPEN if self.is_labelled else 1
        if self.text and count - seen >= needed and not self.is_flagged:
            return replace(reported, waiting=True, flagged_at=now)
        return reported

    def appealed(self, now: float) -> Self:
        """Return it with an open appeal."""
        priority = self.priority if self.appeal else self.priority + worth.REVIEW
        return replace(self, appeal="open", waiting=True, flagged_at=now, priority=priority)
