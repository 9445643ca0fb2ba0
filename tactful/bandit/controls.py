"""A community's controls, and how they change a policy's choice."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from tactful.bandit.policy import Choice
from tactful.bandit.rewards import Action, opposite

# Why a comment got its action. `review` withholds it until a moderator decides, and so does `edit`,
# for an edit of a removed comment. The last three say that a person decided.
Ground = Literal[
    "risk",
    "exploration",
    "review",
    "precedent",
    "rule",
    "edit",
    "adviser",
    "label",
    "import",
    "suggestion",
]
AdviserMode = Literal["off", "advise", "act"]

WITHHELD_AUDITS = 15  # A withheld comment is this many times as likely to be audited.


@dataclass(frozen=True)
class Controls:
    """The controls are the settings that each community chooses for itself.

    Args:
        exploration: The scale of exploration. If it is None, the service's setting applies.
        risk_ceiling: The risk above which exploration never publishes. If it is None, the service's
            setting applies.
        exploring: Whether the policy may act against its best guess.
        learning: Whether the worker trains on new feedback. If not, the feedback is kept and waits.
        explore_by_review: Whether a comment that exploration would publish is held for a moderator
            instead.
        shadow: Whether the site is told to publish everything, whatever was decided.
        audit_share: The share of published comments that are drawn at random for audit.
        silence_hours: The time after which a published comment with no feedback or report counts as
            OK. If it is None, that never happens.
        retention_days: How long texts are kept. None keeps them for ever, and 0 stores none.
        rule: The community's rule that a statement of reasons cites.
        guidelines: Its rules in prose, for the adviser.
        adviser: Whether the adviser's answers teach, and whether they also reach the site.
        adviser_share: The largest share of the comments that is picked for the adviser.
    """

    exploration: float | None = None
    risk_ceiling: float | None = None
    exploring: bool = True
    learning: bool = True
    explore_by_review: bool = False
    shadow: bool = False
    audit_share: float = 0.02
    silence_hours: float | None = None
    retention_days: float | None = None
    rule: str | None = None
    guidelines: str | None = None
    adviser: AdviserMode = "off"
    adviser_share: float = 0.05

    def audit_chance(self, meant: Action) -> float:
        """Return the chance that a decision is drawn for audit.

        Few comments are withheld, so theirs is higher. Shadow mode is there to gather evidence.

        Args:
            meant: Its action, or what that would be outside shadow mode.
        """
        if self.shadow and self.audit_share:
            return 1.0
        return min(1.0, self.audit_share * (WITHHELD_AUDITS if meant == "withhold" else 1))


class Override(NamedTuple):
    """An action that a rule or a precedent calls for, whatever the policy chose."""

    action: Action
    ground: Ground


@dataclass(frozen=True)
class Ruling:
    """A policy's choice after any override and the controls.

    Args:
        choice: The choice that the site is told.
        meant: The action that the site would be told if shadow mode were off.
        ground: What settled `meant`.
        shadow: Whether shadow mode is on.
    """

    choice: Choice
    meant: Action
    ground: Ground
    shadow: bool = False


def overrule(choice: Choice, controls: Controls, override: Override | None = None) -> Ruling:
    """Apply an override and the controls to a choice.

    The ruling's propensity is that of the final action, so it is 1 wherever they fix the action.

    >>> import numpy as np
    >>> choice = Choice("publish", 0.4, 1.0, propensity=0.2, explored=True, trace=np.zeros(2))
    >>> overrule(choice, Controls()).ground
    'exploration'
    >>> ruling = overrule(choice, Controls(explore_by_review=True))
    >>> ruling.choice.action, ruling.choice.propensity, ruling.ground
    ('withhold', 1.0, 'review')
    """
    drawn = choice.action
    best_guess = opposite(drawn) if choice.explored else drawn
    ground: Ground = "exploration" if choice.explored else "risk"
    if override:
        choice = replace(
            choice, action=override.action, propensity=1.0, explored=False, reason=None
        )
        ground = override.ground
    elif not controls.exploring:
        choice = replace(choice, action=best_guess, propensity=1.0, explored=False)
        ground = "risk"
    elif controls.explore_by_review and best_guess == "withhold":
        choice = replace(choice, action="withhold", propensity=1.0)
        ground = "review" if choice.explored else "risk"
    if choice.action != drawn:  # A generated reason fits only its own generated verdict.
        choice = replace(choice, reason=None)
    if controls.shadow:
        published = replace(choice, action="publish", propensity=1.0, explored=False)
        return Ruling(published, choice.action, ground, shadow=True)
    return Ruling(choice, choice.action, ground)
