"""The two actions and what each earns."""

import math
from dataclasses import dataclass
from typing import Literal

from tactful.errors import Invalid

Action = Literal["publish", "withhold"]
ACTIONS: tuple[Action, Action] = ("publish", "withhold")


def opposite(action: Action) -> Action:
    return "withhold" if action == "publish" else "publish"


@dataclass(frozen=True)
class Rewards:
    published_ok: float = 1.0
    published_toxic: float = -0.5
    withheld: float = 0.5

    def __post_init__(self) -> None:
        if not min(self.published_ok - self.withheld, self.withheld - self.published_toxic) > 1e-6:
            raise Invalid("rewards must be ordered: published_ok > withheld > published_toxic")

    @property
    def threshold(self) -> float:
        """The risk at which both actions earn the same."""
        return (self.published_ok - self.withheld) / (self.published_ok - self.published_toxic)

    @property
    def toxic_cost(self) -> float:
        """One toxic comment published is as bad as so many good ones withheld."""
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
        loss = toxic_cost * (self.published_ok - self.withheld)
        return Rewards(self.published_ok, self.withheld - loss, self.withheld)

    def earned(self, action: Action, toxic: bool) -> float:
        if action == "withhold":
            return self.withheld
        return self.published_toxic if toxic else self.published_ok

    def regret(self, action: Action, toxic: bool) -> float:
        """What a clairvoyant would have earned more."""
        return self.earned("withhold" if toxic else "publish", toxic) - self.earned(action, toxic)

    def reveals(self, action: Action, reward: float) -> bool | None:
        """Whether a reward shows the comment to be toxic. That of a withheld one shows nothing."""
        meanings: dict[float, bool | None] = (
            {self.published_ok: False, self.published_toxic: True}
            if action == "publish"
            else {self.withheld: None}
        )
        nearest = min(meanings, key=lambda earnable: abs(earnable - reward))
        if not math.isclose(reward, nearest, rel_tol=1e-6, abs_tol=1e-9):
            earnable = " or ".join(map(str, meanings))
            raise Invalid(f"the action {action} earns {earnable}, not {reward}")
        return meanings[nearest]
