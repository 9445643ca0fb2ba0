"""Turn the encoder's reading of a comment into rows of features.

`tactful.bandit.features` has their layout.
"""

import math
from collections.abc import Sequence

import numpy as np

from tactful.bandit.features import CUT_SHORT, GAP, WHOLE, Layout, feature_of
from tactful.bandit.policy import Array
from tactful.encoder.frozen import EncodedText, Part

USUAL_TOKENS, LONG_TOKENS = 30, 128


def context(reading: EncodedText) -> Array:
    """Return the rows in half precision, so that the model acts on exactly what is stored."""
    long = sum(len(part.window) for part in reading.windows) > LONG_TOKENS
    parts = [*(reading.windows if long else ()), *reading.passages]
    rows = np.array([_row(reading.windows), *(_row([part]) for part in parts)], np.float16)
    rows[WHOLE, GAP] = CUT_SHORT if reading.cut_short else long
    return rows


def _row(parts: Sequence[Part]) -> Array:
    """Return one row. More text is more evidence, so the norm is the root of the length."""
    length = sum(len(part.window) for part in parts) / USUAL_TOKENS
    vector = sum(len(part.window) * part.vector for part in parts)
    vector *= math.sqrt(length) / (np.linalg.norm(vector) + 1e-9)
    scores = feature_of(np.max([part.scores for part in parts], axis=0))
    return Layout(len(vector), len(scores)).row(vector, math.log(length), scores)
