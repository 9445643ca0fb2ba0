"""This module applies a community's controls, and any precedent or rule, to a policy's choice."""

from dataclasses import dataclass, replace
from typing import Literal

from tactful.bandit.policy import Choice
from tactful.bandit.rewards import Action, opposite

Ground = Literal["risk", "exploration", "review", "shadow", "precedent", "rule"]


@dataclass(frozen=True)
class Controls:
    """The controls are the settings that each community chooses for itself.

    Parameters
    ----------
    exploration
        The scale of exploration. If it is None, the service's setting applies.
    risk_ceiling
        The risk above which exploration never publishes. If it is None, the service's setting
        applies.
    exploring
        Whether the policy may act against its best guess.
    learning
        Whether the worker trains on new feedback. If not, the feedback is kept and waits.
    explore_by_review
        Whether a comment that exploration would publish is held for a moderator instead.
    shadow
        Whether the site is told to publish everything, whatever was decided.
    audit_share
        The share of decisions that are drawn at random for audit.
    silence_hours
        The time after which a published comment with no feedback or report counts as OK. If it is
        None, that never happens.
    retention_days
        How long texts are kept. None keeps them for ever, and 0 stores none.
    rule
        The community's rule that a statement of reasons cites.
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


@dataclass(frozen=True)
class Ruling:
    """A ruling is a policy's choice after the precedent and the controls have been applied.

    Parameters
    ----------
    choice
        The choice that the site is told.
    meant
        The action that the site would be told if shadow mode were off.
    ground
        What settled the action.
    """

    choice: Choice
    meant: Action
    ground: Ground


def overrule(
    choice: Choice,
    controls: Controls,
    precedent: Action | None = None,
    rule: Action | Literal["review"] | None = None,
) -> Ruling:
    """Apply a precedent, a rule and the controls to a choice.

    The ruling's propensity is that of the final action, so it is 1 wherever they fix the action.

    Parameters
    ----------
    choice
        The policy's choice.
    controls
        The community's controls.
    precedent
        The action that a precedent calls for, if there is one. It outranks all but shadow mode.
    rule
        What one of the community's rules calls for, if one does. It comes after the precedent.

    Examples
    --------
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
    if precedent:
        choice = replace(choice, action=precedent, propensity=1.0, explored=False, reason=None)
        ground = "precedent"
    elif rule:
        action: Action = "publish" if rule == "publish" else "withhold"
        choice = replace(choice, action=action, propensity=1.0, explored=False, reason=None)
        ground = "review" if rule == "review" else "rule"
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
        return Ruling(published, choice.action, "shadow")
    return Ruling(choice, choice.action, ground)
