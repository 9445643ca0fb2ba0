"""Learn a rule from a few examples, as the model learns a house rule from removals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tactful.bandit import gists
from tactful.bandit.house import factor
from tactful.bandit.house.cases import APPROVED, NEWEST_OK, PRESUMED_OK, REMOVED, Cases
from tactful.bandit.house.factor import Factor
from tactful.bandit.policy import Array
from tactful.bandit.rewards import Rewards
from tactful.encoder.gist_reader import GistReader
from tactful.moderation.rules.readings import ScoredText

TRAFFIC = NEWEST_OK  # of the community's newest comments
THRESHOLD = Rewards().threshold
# From these cosines, an example speaks for a comment alone, and a counter-example can.
COPY, NEAR = 0.8, 0.5


@dataclass(frozen=True)
class Resemblance:
    reader: GistReader
    factor: Factor
    unlike: Array  # the counter-examples' points

    def holds(self, reading: ScoredText) -> bool:
        gist = self.reader.read(reading.text) if reading.gist is None else reading.gist
        return bool(self.holds_for(gist[np.newaxis])[0])

    def holds_for(self, rows: Array) -> Array:
        """Return which gists match. A counter-example wins where it is the nearest of all."""
        subjects = self.factor.subjects
        points = subjects.points(rows)
        to_like = (points @ subjects.removed.T).max(1)
        to_unlike = (points @ self.unlike.T).max(1, initial=-1)
        is_excused = to_unlike > np.maximum(to_like, NEAR)
        return np.asarray(((self.factor.risks(rows) >= THRESHOLD) | (to_like > COPY)) & ~is_excused)


def learn(
    like: Sequence[Array], unlike: Sequence[Array], traffic: Sequence[Array], reader: GistReader
) -> Resemblance:
    """Learn a rule from gists. The traffic has the newest comment first."""
    examples = {gists.identity(gist) for gist in (*like, *unlike)}
    distinct = {gists.identity(gist): gist for gist in traffic}  # A flood counts once.
    usual = [gist for topic, gist in distinct.items() if topic not in examples][:TRAFFIC]
    counter_examples = Cases.of(unlike, APPROVED)
    cases = counter_examples + Cases.of(usual, PRESUMED_OK) + Cases.of(like, REMOVED)
    fitted, _ = factor.fit(cases.without_copies(), lambda: reader.ordinary)
    return Resemblance(reader, fitted, fitted.subjects.points(counter_examples.gists))
