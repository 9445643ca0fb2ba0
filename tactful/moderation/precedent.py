"""A label on a text holds for its copies, whatever the model makes of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tactful.bandit.rewards import Action
from tactful.moderation.likeness import Likeness

PER_KEY = 3  # Only this many of the newest precedents under one key are examined.


@dataclass(frozen=True)
class Precedent:
    """A precedent is a labelled decision, whose label also holds for copies of its text."""

    decision_id: str
    toxic: bool
    likeness: Likeness
    risk: float  # This was the risk at its own decision.
    rank: int  # Of two labels on one text, the one with the higher rank holds.

    @property
    def action(self) -> Action:
        return "withhold" if self.toxic else "publish"


# An index returns the precedents that are filed under a key, the highest rank first.
Index = Callable[[int], Sequence[Precedent]]


def keys_to_file(likeness: Likeness, toxic: bool) -> list[int]:
    """Return the keys under which a label is filed.

    Only a toxic label covers near-copies, because one added word can make any text abusive.
    """
    return [likeness.toxic_key, *likeness.near_keys] if toxic else [likeness.ok_key]


def keys_to_try(likeness: Likeness) -> list[int]:
    return [likeness.ok_key, *keys_to_file(likeness, True)]


def find(index: Index, likeness: Likeness, risk: float, threshold: float) -> Precedent | None:
    """Return the precedent that decides a comment to which the model gives `risk`, if one does."""
    if same := _on_the_same_text(index, likeness):
        return same
    for key in likeness.near_keys:
        for near in index(key):
            # An author who takes the insult out of a removed comment has not posted it again.
            mended = near.risk >= threshold and risk < min(threshold, near.risk / 2)
            if likeness.is_near(near.likeness) and not mended:
                standing = _on_the_same_text(index, near.likeness)
                if standing and standing.toxic:
                    return standing
    return None


def _on_the_same_text(index: Index, likeness: Likeness) -> Precedent | None:
    found = [*index(likeness.toxic_key), *index(likeness.ok_key)]
    return max(found, key=lambda precedent: precedent.rank, default=None)
