"""The passage that makes a comment look abusive, to be read again without what surrounds it.

Every token's vector takes colour from the whole window, so kind sentences soften an insult even
where the insult's own tokens are looked at. Only a reading of the passage alone is free of that.
"""

from collections.abc import Callable, Sequence

import numpy as np

from tactful.encoder.adapter import Array
from tactful.encoder.text import WINDOW_TOKENS

SUSPECT = -3.5  # the logit of abuse that the worst sentence must reach
KEPT = 0.5  # a sentence belongs if it is this far up from the mildest to the worst
LEAST_CUT = 8  # tokens; with fewer around it, a passage reads as it did
LEAST_SENTENCE = 3  # tokens


def find(ids: Sequence[int], logits: Array, ends_sentence: Callable[[int], bool]) -> slice | None:
    """`ids` are a text's tokens, and `logits` say how abusive each looks."""
    starts = [0]
    for i in range(1, len(ids) - LEAST_SENTENCE + 1):
        ended = ends_sentence(ids[i - 1]) and not ends_sentence(ids[i])
        if (ended and i - starts[-1] >= LEAST_SENTENCE) or i - starts[-1] >= WINDOW_TOKENS // 2:
            starts.append(i)
    if len(starts) < 2:
        return None
    scores, ends = np.logaddexp.reduceat(logits, starts), [*starts[1:], len(ids)]
    worst = int(scores.argmax())
    if scores[worst] < SUSPECT:
        return None
    start, end = starts[worst], ends[worst]
    floor = scores.min() + KEPT * (scores[worst] - scores.min())
    for i in sorted(np.flatnonzero(scores >= floor).tolist(), key=lambda i: abs(i - worst)):
        if max(end, ends[i]) - min(start, starts[i]) <= WINDOW_TOKENS:
            start, end = min(start, starts[i]), max(end, ends[i])
    return slice(start, end) if len(ids) - (end - start) >= LEAST_CUT else None
