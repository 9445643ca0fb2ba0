"""The limits on what a Thompson draw may publish. They are ours, and not the paper's."""

from dataclasses import replace

from tactful.bandit import scores
from tactful.bandit.controls import Controls
from tactful.bandit.policy import Choice
from tactful.bandit.rewards import Rewards
from tactful.bandit.scores import Scores
from tactful.bandit.worth import DAY_S
from tactful.moderation.likeness import Likeness, Sketches
from tactful.moderation.records import NewDecision

# A community is watched while its last feedback on a published comment is at most this old.
WATCHED_S = 7 * DAY_S
RECENT = 500  # A comment is compared with this many of its community's newest doubtful ones.


def limit_exploring(controls: Controls, of_comment: Scores | None, is_watched: bool) -> Controls:
    """Return the controls that apply to one comment."""
    if scores.may_be_grave(of_comment):
        return replace(controls, exploring=False)
    if not is_watched:
        # Publishing would teach nothing, since nobody would say whether it was right.
        return replace(controls, explore_by_review=True)
    return controls


def is_doubtful(choice: Choice, rewards: Rewards) -> bool:
    """Return whether the best guess is to withhold, and a draw could have published."""
    was_drawn = choice.explored or (choice.propensity or 1) < 1
    return was_drawn and rewards.best_guess(choice.risk) == "withhold"


class DrawnTexts:
    """The doubtful texts that have had a draw. Their copies get none."""

    def __init__(self) -> None:
        self._keys: set[int] = set()
        self._likenesses: list[Likeness] = []

    def limit(self, new: NewDecision) -> NewDecision:
        """Return a decision, with its draw taken back if a copy of its text has had one."""
        if new.draw_key is None:
            return new
        is_copy = new.draw_key in self._keys
        if new.likeness and not is_copy:
            is_copy = bool(Sketches(self._likenesses[-RECENT:]).near(new.likeness))
        self.add(new.draw_key, new.likeness)
        return new.without_draw() if is_copy else new

    def add(self, key: int, likeness: Likeness | None) -> None:
        self._keys.add(key)
        if likeness:
            self._likenesses.append(likeness)
