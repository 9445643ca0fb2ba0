"""Find the passage that makes a comment look abusive, so that it can be read alone.

Every token's vector depends on its whole window, so kind sentences soften an insult even in the
insult's own tokens. Only a reading of the passage alone is free of that.
"""

import statistics
from collections.abc import Callable, Sequence

import numpy as np

from tactful.bandit.policy import Array
from tactful.encoder.windowing import WINDOW_TOKENS

# These are logits of abuse. There is a passage only if the worst sentence reaches SUSPECT. A nearby
# sentence joins it if it is over MILD, or nearer to the worst sentence than to the median one.
SUSPECT, MILD = -4.5, -3.0
NEAR_PEAK = 1.5
# These are counts of tokens.
LEAST_AROUND, LEAST_SENTENCE, LEAST_TAIL = 16, 3, 4


def find(ids: Sequence[int], logits: Array, ends_sentence: Callable[[int], bool]) -> list[slice]:
    """Return the passage as slices of a text's token `ids`. `logits` say how abusive each is.

    Abuse without a full stop runs on into the next sentence, so the passage may come a second
    time, cut off after its last abusive token.
    """
    if len(ids) <= LEAST_AROUND:
        return []
    starts = _sentences(ids, ends_sentence)
    ends = [*starts[1:], len(ids)]
    scores = np.logaddexp.reduceat(logits, starts)
    worst = int(scores.argmax())
    if scores[worst] < SUSPECT:
        return []
    first = last = worst
    floor = min(MILD, (statistics.median(scores) + scores[worst]) / 2)
    for i in sorted(np.flatnonzero(scores >= floor).tolist(), key=lambda i: abs(i - worst)):
        fits = ends[max(last, i)] - starts[min(first, i)] <= WINDOW_TOKENS
        if fits and first - 2 <= i <= last + 2:
            first, last = min(first, i), max(last, i)
    start, end = starts[first], ends[last]
    if len(ids) - (end - start) < LEAST_AROUND:
        return []
    passage = logits[start:end]
    cut = start + int(np.flatnonzero(passage >= passage.max() - NEAR_PEAK)[-1]) + 2
    if end - cut < LEAST_TAIL:
        return [slice(start, end)]
    return [slice(start, end), slice(start, cut)]


def _sentences(ids: Sequence[int], ends_sentence: Callable[[int], bool]) -> list[int]:
    """Return the index at which each sentence starts."""
    starts = [0]
    for i in range(1, len(ids) - LEAST_SENTENCE + 1):
        ended = ends_sentence(ids[i - 1]) and not ends_sentence(ids[i])
        if i - starts[-1] >= (LEAST_SENTENCE if ended else WINDOW_TOKENS // 2):
            starts.append(i)
    return starts
