"""Choose whom to ask about, and weigh an answer by how often the adviser has been wrong.

The adviser is taken to give the wrong answer with one chance, whatever the comment. An answer then
multiplies the odds of its verdict by (1 - error) / error, by Bayes' rule.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tactful.bandit.policy import Array
from tactful.bandit.rewards import Rewards

AT_RANDOM = 0.05  # the share of the picks that go to any comment
# Until moderators have shown otherwise, the adviser is believed. Its answers teach more warily,
# since a wrong lesson costs more than one comment.
PRIOR_ERROR, PRIOR_VERDICTS, LEAST_ERROR_IN_TEACHING = 0.03, 10, 0.1
# If it may well be wrong more often than this, its answers neither act nor teach.
MOST_ERROR, LEAST_WRONG = 0.25, 4
# The model has not read the guidelines, so it is never surer than this against an answer.
LEAST_CHANCE, MOST_CHANCE = 0.03, 0.9
WITH_AN_IMAGE = 0.1  # the least chance of a comment with an image, which the model cannot see
PER_CORRECTION = 9
# The adviser is also asked about labelled comments, to measure it: this many, and then this share.
FIRST_CHECKS, LATER_CHECKS = 50, 0.05


@dataclass(frozen=True)
class Agreement:
    """How people's labels compare with the adviser's answers.

    Args:
        checked, checked_wrong: Answers on comments that were labelled before, or for an audit.
        judged, judged_wrong: Other answers on which people have given a label since.
        unjudged: Answers on which they have not.
    """

    checked: int = 0
    checked_wrong: int = 0
    judged: int = 0
    judged_wrong: int = 0
    unjudged: int = 0

    @property
    def error(self) -> float:
        """Return the share of its answers that are wrong.

        Moderators who only correct would seem never to agree. So as far as they confirm nothing,
        each correction brings some of the answers that they let stand.

        >>> [round(Agreement(0, 0, 30, wrong, 270).error, 2) for wrong in (3, 10, 30)]
        [0.09, 0.29, 0.1]
        """
        lacking = max(0, 2 * self.judged_wrong - self.judged)
        let_stand = min(self.unjudged, PER_CORRECTION * lacking)
        wrong = self.checked_wrong + self.judged_wrong + PRIOR_VERDICTS * PRIOR_ERROR
        return max(0.01, wrong / (self.checked + self.judged + let_stand + PRIOR_VERDICTS))

    @property
    def is_trusted(self) -> bool:
        """Return whether its error is under `MOST_ERROR` by two standard deviations.

        >>> [Agreement(50, wrong).is_trusted for wrong in (5, 10)]
        [True, False]
        """
        error, count = self.error, self.checked + self.judged + PRIOR_VERDICTS
        is_low = error + 2 * math.sqrt(error * (1 - error) / count) <= MOST_ERROR
        return is_low or self.checked_wrong + self.judged_wrong < LEAST_WRONG


@dataclass(frozen=True)
class Weighed:
    is_believed: bool  # The action that the answer calls for is the better one.
    teaches: bool
    target: float = 1  # If it is toxic, the model learns that the comment is so with this chance.


def after(chance: float, toxic: bool, error: float) -> float:
    """Return the chance that a comment is toxic, once the adviser has answered.

    >>> round(after(0.1, toxic=True, error=0.1), 2)
    0.5
    """
    if_toxic = 1 - error if toxic else error
    return chance * if_toxic / (chance * if_toxic + (1 - chance) * (1 - if_toxic))


def weigh(
    chance: float, toxic: bool, agreement: Agreement, noise: float, rewards: Rewards
) -> Weighed:
    """Weigh an answer. It teaches if it is then likelier right than wrong.

    That test must be the same for both verdicts. With a stricter one for OK, the model hears only
    of the toxic ones among like comments, and comes to withhold them all. So it does if it takes
    each toxic answer for certain.
    """
    if not agreement.is_trusted:
        return Weighed(is_believed=False, teaches=False)
    error, bounded = agreement.error, min(max(chance, LEAST_CHANCE), MOST_CHANCE)
    is_believed = (after(bounded, toxic, error) >= rewards.threshold) == toxic
    warily = after(chance, toxic, max(error, noise))
    return Weighed(is_believed, teaches=(warily >= 0.5) == toxic, target=round(warily, 3))


def worth(chances: Array, withheld: Sequence[bool], error: float, rewards: Rewards) -> Array:
    """Return the reward that following the answer on each comment is expected to gain."""
    error = max(error, LEAST_ERROR_IN_TEACHING)
    missed = chances * (rewards.withheld - rewards.published_toxic)
    wronged = (1 - chances) * (rewards.published_ok - rewards.withheld)
    by_withholding = (1 - error) * missed - error * wronged
    by_publishing = (1 - error) * wronged - error * missed
    return np.asarray(np.where(withheld, by_publishing, by_withholding))


def checks_due(agreement: Agreement, count: int, rng: np.random.Generator) -> int:
    """Return how many of some calls should go to comments that people have labelled."""
    lacking = max(0, FIRST_CHECKS - agreement.checked)
    return min(count, lacking + int(rng.binomial(count, LATER_CHECKS)))


def pick(worths: Array, count: int, rng: np.random.Generator) -> list[int]:
    """Return the places of the comments that are worth most, and of a few at random."""
    count = min(count, len(worths))
    best = count - rng.binomial(count, AT_RANDOM)
    ranked = np.argsort(-worths, kind="stable")
    return [*ranked[:best].tolist(), *rng.choice(ranked[best:], count - best, False).tolist()]
