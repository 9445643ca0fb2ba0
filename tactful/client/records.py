"""What the clients send and return."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

Action = Literal["publish", "withhold"]
Label = Literal["ok", "toxic"]
Role = Literal["member", "trusted", "staff"]
Id = str | int


@dataclass(frozen=True)
class Comment:
    """One item for `Client.decide_many`.

    Args:
        text: The comment as its author wrote it.
        id: The site's id for it. The same id and text again get the same decision.
        author: The site's id for its author.
        author_role: "member", "trusted" or "staff", for rules.
        author_since: When the account was made, as a `datetime` or in RFC 3339.
        parent_id: The site's id for the comment that this one answers.
        parent_text: That comment's text, where Tactful has not seen it.
        thread: The page's title.
        url: The comment's http or https address.
        title: The title that this author gave a new topic.
        author_name: The name that readers see.
        author_url: The author's website.
        images: The addresses of up to 10 images. With any of these four, `text` may be blank.

    >>> Comment("Thanks!", id=8812, author_role="staff").author_role
    'staff'
    """

    text: str
    id: Id | None = None
    author: Id | None = None
    author_role: Role | None = None
    author_since: datetime | str | None = None
    parent_id: Id | None = None
    parent_text: str | None = None
    thread: str | None = None
    url: str | None = None
    title: str | None = None
    author_name: str | None = None
    author_url: str | None = None
    images: Sequence[str] | None = field(default=None, hash=False)


@dataclass(frozen=True)
class Decision:
    """A decision says whether to publish a comment.

    Attributes:
        action: What the site should do: "publish" or "withhold".
        decision_id: The id to send with feedback and reports.
        risk: The estimated probability that the comment is toxic.
        uncertainty: The posterior standard deviation of the comment's score.
        propensity: The probability that this action had, or None if the policy cannot give it.
        explored: Whether exploration chose the action, against the model's best guess.
        review: Whether the comment is held for a moderator.
        policy: The name of the policy that decided.
        model_version: The version of the community's model.
        shadow_action: In shadow mode, the action that would have been taken.
        reason: The explanation, from a policy that generates one.
        fallback: Whether the service was not reached. If so, only `action` is set.
        decided_by: "model", "rule", "precedent" or "moderator".
        scores: A score from 0 to 1 for each kind of harm, or None if the model has none.
        category: The score that best explains a withheld comment, or None.
        urgent: Whether a person should look now, at a threat or at self-harm.
        rule: The name of the rule that decided, or None.
        part: "title", "author_name", "author_url" or "images", if that decided and not the text.

    >>> Decision("withhold", fallback=True).publish
    False
    """

    action: Action
    decision_id: str | None = None
    risk: float | None = None
    uncertainty: float | None = None
    propensity: float | None = None
    explored: bool = False
    review: bool = False
    policy: str | None = None
    model_version: int | None = None
    shadow_action: Action | None = None
    reason: str | None = None
    fallback: bool = False
    decided_by: str | None = None
    scores: dict[str, float] | None = field(default=None, hash=False)
    category: str | None = None
    urgent: bool = False
    rule: str | None = None
    part: str | None = None

    @property
    def publish(self) -> bool:
        return self.action == "publish"


@dataclass(frozen=True)
class Preview:
    """A preview says what would become of a comment that is not posted yet.

    Attributes:
        action: "publish" or "withhold".
        category: What is wrong with it, or None.
        explanation: The reasons, in words for the comment's author.
        fallback: Whether the service was not reached. If so, there is nothing to warn of.
    """

    action: Action
    category: str | None = None
    explanation: str = ""
    fallback: bool = False

    @property
    def publish(self) -> bool:
        return self.action == "publish"


@dataclass(frozen=True)
class Reversal:
    """A reversal tells the site to publish or withhold a comment after all.

    Attributes:
        number: Its position in the feed. Keep the last one, and pass it to `reversals` as `after`.
        decision_id: The decision that is reversed.
        id: The id that the comment was sent with.
        action: What the site should do now.
        appeal: "granted" or "refused" if it answers an appeal. The action may then be unchanged.
    """

    number: int
    decision_id: str
    id: str | None
    action: Action
    appeal: str | None = None


@dataclass(frozen=True)
class OwnId:
    """A comment, named by the site's own id, wherever a call takes a decision's id.

    Args:
        id: The id that the comment was sent with. It names the text that was sent last.

    >>> from tactful.client import Client, OwnId
    >>> with Client(url, when_down="withhold", deadline=30) as tactful:
    ...     _ = tactful.decide("Nicely put.", id=4410)
    ...     tactful.feedback(OwnId(4410), "ok")
    'accepted'
    """

    id: Id


@dataclass(frozen=True)
class Statement:
    """A statement of reasons says what stands on a comment, and why.

    Attributes:
        decision_id: The decision's id.
        action: What stands now: "publish" or "withhold".
        automated: Whether no person's label stands on it.
        explanation: The reasons, in words for the comment's author.
        rule: The rule that decided, or else the one that the community cites, or None.
        category: What is wrong with a withheld comment, or None.
        appeal: "open", "granted" or "refused" if it was appealed.
    """

    decision_id: str
    action: Action
    automated: bool
    explanation: str
    rule: str | None = None
    category: str | None = None
    appeal: str | None = None
