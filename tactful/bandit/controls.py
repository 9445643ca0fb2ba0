"""What a community has asked for, and how that overrules a policy's choice."""

from dataclasses import dataclass, replace
from typing import Literal

from tactful.bandit.policy import Choice
from tactful.bandit.rewards import Action, opposite

Ground = Literal["risk", "exploration", "review", "shadow", "precedent"]


@dataclass(frozen=True)
class Controls:
    exploration: float | None = None  # None: the service's setting
    risk_ceiling: float | None = None
    exploring: bool = True
    learning: bool = True
    explore_by_review: bool = False
    shadow: bool = False
    audit_share: float = 0.02
    silence_hours: float | None = None  # None: silence is never approval
    retention_days: float | None = None  # None: texts are kept; 0: none is stored
    rule: str | None = None  # what a statement of reasons cites


@dataclass(frozen=True)
class Ruling:
    choice: Choice  # as the site is told
    meant: Action  # what it would be told, but for shadow mode
    ground: Ground


def overrule(choice: Choice, controls: Controls, precedent: Action | None = None) -> Ruling:
    """Apply a precedent and the controls. The propensity is that of the action after them."""
    drawn = choice.action
    best_guess = opposite(drawn) if choice.explored else drawn
    ground: Ground = "exploration" if choice.explored else "risk"
    if precedent:
        choice = replace(choice, action=precedent, propensity=1.0, explored=False, reason=None)
        ground = "precedent"
    elif not controls.exploring:
        choice, ground = replace(choice, action=best_guess, propensity=1.0, explored=False), "risk"
    elif controls.explore_by_review and best_guess == "withhold":
        choice = replace(choice, action="withhold", propensity=1.0)
        ground = "review" if choice.explored else "risk"
    if choice.action != drawn:  # a generated reason is for the verdict that it came with
        choice = replace(choice, reason=None)
    if controls.shadow:
        published = replace(choice, action="publish", propensity=1.0, explored=False)
        return Ruling(published, choice.action, "shadow")
    return Ruling(choice, choice.action, ground)
