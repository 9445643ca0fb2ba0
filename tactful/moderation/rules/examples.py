"""Learn a rule from a few examples, against a community's usual comments.

A comment's score has two parts: a linear discriminant on the model's vector, with a shrunk
covariance, and the overlap of its rarer four-letter runs with the examples' (Rocchio 1971).
"""

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tactful.bandit.policy import Array
from tactful.cleaning import clean
from tactful.moderation.rules.readings import ScoredText

TRAFFIC = 2000  # of the community's newest comments
ENOUGH = 300  # With fewer, ordinary comments of ours are added.
FALSE_HITS = 0.01  # the share of the usual comments that the threshold lets the rule hit
SHRINKAGE, WORDS_WEIGHT, UNLIKE_WEIGHT = 1.0, 0.6, 0.3
# The threshold is at least this share of a typical example's score: with traffic, and without.
FLOOR, FLOOR_WITHOUT_TRAFFIC = 0.4, 1.25
MISSED = 0.3  # For each confirmed hit, the traffic has about this many that were narrowly missed.
NEAR = 0.4  # the cosine from which a counter-example can speak for a comment

_SLOTS, _LONGEST = 2**16, 2000
_SHORT = 600.0  # added to a text's squared length, so that one rare word is not a perfect match
_WORD = re.compile(r"[^\W\d_]+")


def _vectors(readings: Sequence[ScoredText]) -> Array:
    return np.array([reading.vector for reading in readings])


def _slots(text: str) -> list[int]:
    """Return the hashes of a text's four-letter runs, so that no word stays in memory."""
    words = (f" {word} " for word in set(_WORD.findall(clean(text)[:_LONGEST])))
    runs = {word[i : i + 4] for word in words for i in range(max(1, len(word) - 3))}
    return list({zlib.crc32(run.encode()) % _SLOTS for run in runs})


@dataclass(frozen=True)
class _Runs:
    """A sparse matrix with a row for each comment. SciPy would add a third to the install."""

    count: int
    rows: Array
    slots: Array
    values: Array

    def by_comment(self, values: Array) -> Array:
        return np.bincount(self.rows, values, self.count)

    def scores(self, of_slots: Array) -> Array:
        return self.by_comment(self.values * of_slots[self.slots])

    def total(self, of_comments: Array) -> Array:
        return np.bincount(self.slots, self.values * of_comments[self.rows], _SLOTS)


def _runs(readings: Sequence[ScoredText]) -> _Runs:
    found = [_slots(reading.text) for reading in readings]
    rows = np.repeat(np.arange(len(found)), [len(each) for each in found])
    slots = np.array([slot for each in found for slot in each], int)
    return _Runs(len(found), rows, slots, np.ones(len(slots)))


@dataclass(frozen=True)
class _Space:
    """In this space the usual comments are centred, and what is common among them counts little."""

    centre: Array
    whitening: Array
    rarity: Array

    @classmethod
    def of(cls, vectors: Array, run_counts: Array) -> "_Space":
        variances, axes = np.linalg.eigh(np.cov(vectors.T))
        whitening = axes / np.sqrt(variances + SHRINKAGE * variances.mean() + 1e-9)
        rarity = np.log((len(vectors) + 1) / (run_counts + 1))
        return cls(vectors.mean(0), whitening.astype(np.float32), rarity.astype(np.float32))

    def points(self, vectors: Array) -> Array:
        return np.asarray((vectors - self.centre) @ self.whitening)

    def weighted(self, runs: _Runs) -> _Runs:
        values = self.rarity[runs.slots]
        lengths = np.sqrt(runs.by_comment(values**2) + _SHORT)
        return replace(runs, values=values / lengths[runs.rows])


class Usual:
    """The comments that a community's rules from examples are set against."""

    def __init__(
        self, own: Sequence[ScoredText], ordinary: Callable[[], Sequence[ScoredText]]
    ) -> None:
        own = list({reading.text: reading for reading in own}.values())  # A flood counts once.
        self.own = len(own)
        self.readings = [*own, *ordinary()] if self.own < ENOUGH else own
        self.vectors, self.runs = _vectors(self.readings), _runs(self.readings)


@dataclass(frozen=True)
class Resemblance:
    space: _Space
    direction: Array
    run_weights: Array
    threshold: float
    like: Array  # the examples' points, of length 1
    unlike: Array

    def holds(self, reading: ScoredText) -> bool:
        return bool(self.holds_for([reading])[0])

    def holds_for(self, readings: Sequence[ScoredText]) -> Array:
        """Return which comments match. A counter-example wins where it is the nearest of all."""
        points, runs = self.space.points(_vectors(readings)), self.space.weighted(_runs(readings))
        scores = points @ self.direction + runs.scores(self.run_weights)
        to_like, to_unlike = (
            (_unit(points) @ side.T).max(1, initial=-1) for side in (self.like, self.unlike)
        )
        is_copy, is_excused = to_like > 0.9, to_unlike > np.maximum(to_like, NEAR)
        return np.asarray(((scores > self.threshold) | is_copy) & ~is_excused)


def _unit(points: Array) -> Array:
    return np.asarray(points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-9))


def learn(like: Sequence[ScoredText], unlike: Sequence[ScoredText], usual: Usual) -> Resemblance:
    """Learn a rule. Hits that people confirmed or overturned count as examples on either side."""
    examples = {reading.text for reading in like}
    unknown = np.array([reading.text not in examples for reading in usual.readings])
    first, scores = _learn(like, unlike, usual, unknown, unknown)
    # Traffic that breaks the rule would make breaking it look usual, so it is left out.
    hits = scores > first.threshold
    if hits[unknown].mean() < 2.5 * FALSE_HITS:
        return first
    return _learn(like, unlike, usual, unknown, unknown & ~hits)[0]


def _learn(
    like: Sequence[ScoredText],
    unlike: Sequence[ScoredText],
    usual: Usual,
    unknown: Array,
    fitted: Array,
) -> tuple[Resemblance, Array]:
    """Return the rule, and each usual comment's score as it would be if that comment were new."""
    space = _Space.of(usual.vectors[fitted], usual.runs.total(fitted))
    both, count = [*like, *unlike], len(like)
    against = -UNLIKE_WEIGHT / (len(unlike) + 8)
    shares = np.array([1 / count] * count + [against] * len(unlike))
    points, runs = space.points(_vectors(both)), space.weighted(_runs(both))
    usual_points, usual_runs = space.points(usual.vectors), space.weighted(usual.runs)
    usual_mean = usual_runs.total(np.ones(usual_runs.count)) / usual_runs.count
    direction, run_weights = shares @ points, runs.total(shares) - shares.sum() * usual_mean

    leverage = fitted * np.square(usual_points).sum(1) / fitted.sum()
    by_vector, by_runs = usual_points @ direction / (1 - leverage), usual_runs.scores(run_weights)
    scales = 1 / (by_vector[fitted].std() + 1e-9), WORDS_WEIGHT / (by_runs[fitted].std() + 1e-3)
    direction, run_weights = scales[0] * direction, scales[1] * run_weights
    scores = scales[0] * by_vector + scales[1] * by_runs

    # Each example's score is taken without its own part in the weights.
    own_part = scales[0] * np.square(points).sum(1) + scales[1] * runs.by_comment(runs.values**2)
    left_out = (points @ direction + runs.scores(run_weights) - own_part / count)[:count]
    typical = float(np.median(left_out)) * count / max(1, count - 1)
    floor = np.interp(usual.own, [0, ENOUGH], [FLOOR_WITHOUT_TRAFFIC, FLOOR]) * typical
    confirmed = float(np.mean(~unknown))
    threshold = max(_threshold(scores[unknown], typical, usual.own, confirmed), float(floor))
    sides = _unit(points[:count]), _unit(points[count:])
    return Resemblance(space, direction, run_weights, threshold, *sides), scores


def _threshold(scores: Array, typical: float, own: int, confirmed: float) -> float:
    """Return the score that `FALSE_HITS` of the comments pass, among those within the rule.

    `confirmed` is the share of the traffic that is known to break the rule, and is not in `scores`.
    """
    if own < ENOUGH:  # Ours may be unlike the community's, so the community's few have a say too.
        theirs = np.quantile(scores[:own], [0.5, 0.8]) if own >= 20 else np.zeros(2)
        return float(max(np.quantile(scores, 0.995), theirs[0] + 3 * (theirs[1] - theirs[0])))
    # Half of the comments that break the rule pass the typical example, and few others do.
    breaking = 2 * max(0, np.mean(scores > typical) - FALSE_HITS)
    passing = FALSE_HITS + MISSED * min(confirmed, 0.1)
    levels = np.array([0.5, 0.8, 1 - passing]) * (1 - min(breaking, 0.5))
    middle, high, wanted = np.quantile(scores, levels)
    # Were the scores normal, that would be 2.6 times as far from the middle as `high` is.
    cautious = max(wanted, middle + 3 * (high - middle))
    return float(min(cautious, np.quantile(scores, 1 - passing)))
