"""Turn the encoder's reading of a comment into rows of features.

`tactful.bandit.features` has their layout.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from tactful.bandit.features import CUT_SHORT, GAP, WHOLE, Layout, feature_of
from tactful.bandit.policy import Array
from tactful.bandit.scores import NAMES
from tactful.encoder.frozen import EncodedText, Part

USUAL_TOKENS, LONG_TOKENS = 30, 128
# These are rarer in training than on a site, beside abuse, so each can stand in for the first
# output. The steep slope keeps a low one from drowning a mild insult.
_OTHER_HARMS = [1 + NAMES.index(name) for name in ("spam", "threat", "self_harm")]
OTHER_SLOPE, HARM_UNIT = 2, 5


def with_any_harm(logits: Array) -> Array:
    """Return the columns for a shipped model's outputs, of which the first is for any harm."""
    columns = feature_of(logits)
    columns[0] = np.logaddexp.reduce([logits[0], *OTHER_SLOPE * logits[_OTHER_HARMS]]) / HARM_UNIT
    return columns


def context(reading: EncodedText, columns: Callable[[Array], Array] = feature_of) -> Array:
    """Return the rows in half precision, so that the model acts on exactly what is stored."""
    long = sum(len(part.window) for part in reading.windows) > LONG_TOKENS
    parts = [*(reading.windows if long else ()), *reading.passages]
    groups = reading.windows, *([part] for part in parts)
    rows = np.array([_row(group, columns) for group in groups], np.float16)
    rows[WHOLE, GAP] = CUT_SHORT if reading.cut_short else long
    return rows


def _row(parts: Sequence[Part], columns: Callable[[Array], Array]) -> Array:
    """Return one row. More text is more evidence, so the norm is the root of the length."""
    length = sum(len(part.window) for part in parts) / USUAL_TOKENS
    vector = sum(len(part.window) * part.vector for part in parts)
    vector *= math.sqrt(length) / (np.linalg.norm(vector) + 1e-9)
    scores = columns(np.max([part.scores for part in parts], axis=0))
    return Layout(len(vector), len(scores)).row(vector, math.log(length), scores)
