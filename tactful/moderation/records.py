"""These records describe a comment, and what was decided about it."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from tactful.bandit.policy import Array
from tactful.bandit.rewards import Action, Rewards
from tactful.bandit.scores import Category, category
from tactful.moderation.likeness import Likeness

# A trial is answered and not stored. With a score, the site decides for itself. The last two come
# with a person's label.
Origin = Literal["decide", "trial", "score", "import", "suggestion"]
DecidedBy = Literal["model", "rule", "precedent", "moderator"]
Role = Literal["member", "trusted", "staff"]


def is_held(ground: str, action: Action, urgent: bool, precedent: str | None) -> bool:
    """Return whether a decision withholds its comment only until a moderator has seen it."""
    automated = ground != "label" and precedent is None
    return ground == "review" or (urgent and action == "withhold" and automated)


@dataclass(frozen=True)
class Comment:
    """A comment is a text that was sent for a decision. `external_id` is the site's id for it."""

    text: str
    community: str
    external_id: str | None = None
    author: str | None = None
    origin: Origin = "decide"
    author_role: Role = "member"
    author_since: float | None = None
    # The context is for the people who review. Neither the rules nor the model read it.
    parent_id: str | None = None
    parent_text: str | None = None
    thread: str | None = None
    url: str | None = None
    shared: bool = False  # Its id names only its text, which other authors may have posted too.


@dataclass(frozen=True)
class Decision:
    """A decision is what the caller is told.

    `meant` is the action that would be taken if shadow mode were off, or None where a person
    decided. `precedent` is the id of the labelled decision that settled this one, if any did,
    and `ruled_by` the name of the rule that did.
    """

    id: str
    action: Action
    risk: float
    uncertainty: float
    propensity: float | None
    explored: bool
    reason: str | None
    policy: str
    model_version: int
    ground: str
    meant: Action | None
    precedent: str | None = None
    scores: dict[Category, float] | None = None
    urgent: bool = False
    ruled_by: str | None = None

    @property
    def category(self) -> Category | None:
        """Return the score that best explains it, if it is withheld or would be in shadow mode."""
        action = self.meant if self.ground == "shadow" else self.action
        return category(self.scores) if action == "withhold" else None

    @property
    def decided_by(self) -> DecidedBy:
        if self.ground == "label":
            return "moderator"
        if self.ruled_by:
            return "rule"
        return "precedent" if self.precedent else "model"

    def labelled(self, toxic: bool) -> Self:
        """Return the decision as it stands under a person's label."""
        action: Action = "withhold" if toxic else "publish"
        certain = replace(self, action=action, ground="label", propensity=1.0, explored=False)
        return replace(certain, reason=None, ruled_by=None)


@dataclass(frozen=True)
class NewDecision:
    """A new decision comes with all that is stored for review and for learning."""

    comment: Comment
    decision: Decision
    created_at: float
    trace: Array
    fingerprint: str  # It identifies the policy that made the trace.
    rewards: Rewards
    rule: str | None  # A statement of reasons cites this rule.
    keeps_text: bool
    likeness: Likeness | None
    audit_share: float | None  # If it was drawn for audit, this was the chance of that.
    priority: float  # It orders the review queue.
    waiting: bool  # This says whether it waits for review.
    ignored_by: str | None = None  # This is the first rule that left words out.
    read_as: str | None = None  # The model read this, which is the text without them.
