"""The two actions, and the reward that each earns."""

import math
from dataclasses import dataclass
from typing import Literal

from tactful.errors import Invalid

Action = Literal["publish", "withhold"]
ACTIONS: tuple[Action, Action] = ("publish", "withhold")


def opposite(action: Action) -> Action:
    """Return the other action.

    Args:
        action: Either "publish" or "withhold".
    """
    return "withhold" if action == "publish" else "publish"


@dataclass(frozen=True)
class Rewards:
    """The rewards say what each action earns, and so set the threshold of risk.

    Args:
        published_ok: The reward for publishing a comment that is OK.
        published_toxic: The reward for publishing a toxic comment.
        withheld: The reward for withholding any comment.

    Raises:
        tactful.errors.Invalid: The rewards are not in the order published_ok > withheld >
            published_toxic.

    >>> rewards = Rewards()
    >>> round(rewards.threshold, 3), rewards.toxic_cost, rewards.best_guess(risk=0.2)
    (0.333, 2.0, 'publish')
    >>> rewards.at_cost(9).best_guess(risk=0.2)
    'withhold'
    >>> rewards.reveals("publish", -0.5)
    True
    """

    published_ok: float = 1.0
    published_toxic: float = -0.5
    withheld: float = 0.5

    def __post_init__(self) -> None:
        if not min(self.published_ok - self.withheld, self.withheld - self.published_toxic) > 1e-6:
            raise Invalid("rewards must be ordered: published_ok > withheld > published_toxic")

    @property
    def threshold(self) -> float:
        """Both actions have the same expected reward at this risk."""
        return (self.published_ok - self.withheld) / (self.published_ok - self.published_toxic)

    @property
    def toxic_cost(self) -> float:
        """Publishing one toxic comment is as bad as withholding this many good ones."""
        return (self.withheld - self.published_toxic) / (self.published_ok - self.withheld)

    def best_guess(self, risk: float) -> Action:
        """Return the action that earns more at this risk."""
        return "publish" if risk < self.threshold else "withhold"

    def risk_from(self, gap: float, best_guess: Action) -> float:
        """Return the risk at which publishing earns `gap` more than withholding.

        The result is always on the best guess's side of the threshold, also where the two tie.
        """
        risk = self.threshold - gap / (self.published_ok - self.published_toxic)
        if best_guess == "publish":
            return max(0.0, min(risk, math.nextafter(self.threshold, 0)))
        return min(1.0, max(risk, self.threshold))

    def at_cost(self, toxic_cost: float) -> "Rewards":
        """Return these rewards with `published_toxic` set so that they have this `toxic_cost`.

        Raises:
            tactful.errors.Invalid: The cost is not positive.
        """
        loss = toxic_cost * (self.published_ok - self.withheld)
        return Rewards(self.published_ok, self.withheld - loss, self.withheld)

    def earned(self, action: Action, toxic: bool) -> float:
        """Return the reward of an action on a comment with this label."""
        if action == "withhold":
            return self.withheld
        return self.published_toxic if toxic else self.published_ok

    def regret(self, action: Action, toxic: bool) -> float:
        """Return how much more the best action for this label would have earned."""
        return self.earned("withhold" if toxic else "publish", toxic) - self.earned(action, toxic)

    def reveals(self, action: Action, reward: float) -> bool | None:
        """Return whether a reward shows the comment to be toxic, or None if it was withheld.

        Args:
            action: The action that was taken.
            reward: The reward that the site sent for it.

        Raises:
            tactful.errors.Invalid: The action cannot earn this reward.
        """
        meanings: dict[float, bool | None] = (
            {self.published_ok: False, self.published_toxic: True}
            if action == "publish"
            else {self.withheld: None}
        )
        nearest = min(meanings, key=lambda possible: abs(possible - reward))
        if not math.isclose(reward, nearest, rel_tol=1e-6, abs_tol=1e-9):
            earnable = " or ".join(map(str, meanings))
            raise Invalid(f"the action {action} earns {earnable}, not {reward}")
        return meanings[nearest]
