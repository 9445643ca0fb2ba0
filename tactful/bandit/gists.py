"""A gist is what house rules see of a comment: its topic, and hashes of its words.

Under a generation that has gists, they are the columns of a feature row just before `GAP`.
"""

from collections.abc import Sequence

import numpy as np

from tactful.bandit.features import GAP
from tactful.bandit.policy import Array

# The topic takes a byte for each number, so two share a column.
TOPIC_WIDTH, WORD_SLOTS = 144, 64
TOPIC = slice(TOPIC_WIDTH // 2)
WORDS = slice(TOPIC.stop, TOPIC.stop + WORD_SLOTS)
MARK = WORDS.stop
SIZE = MARK + 1
# No other feature comes near these values, so a stored trace shows whether it has a gist.
WITH_WORDS, EXPIRED = 60_000, -60_000
# Bytes and hashes are stored as the bits of half-precision numbers. These limits keep those finite.
_STEPS = 61
_POSITIVE, _SIGN = 0x7BFF, 0x8000
MOST_KEPT = 2  # words of an expired text
HASHES = 2**16
_IN_ROW = slice(GAP - SIZE, GAP)


def of(topic: Array, checksums: Sequence[int]) -> Array:
    """Return a gist. It does not keep the order of the words.

    Args:
        topic: A vector of any length.
        checksums: A number for each word, for up to `WORD_SLOTS` words.

    >>> gist = of(np.zeros(TOPIC_WIDTH), [12, 2, 12])
    >>> words(gist)[:3].tolist()
    [2, 7, 0]
    """
    hashes = sorted({each // 2 % _POSITIVE + 1 + each % 2 * _SIGN for each in checksums})
    gist = np.zeros(SIZE, np.float16)
    gist[TOPIC].view(np.uint8)[:] = topic * (_STEPS / (np.abs(topic).max() + 1e-9)) + _STEPS + 0.5
    gist[MARK] = WITH_WORDS
    words(gist)[: len(hashes)] = hashes
    return gist


def topics(gists: Array) -> Array:
    """Return the topics in some gists, at length 1.

    Args:
        gists: One gist, or a row for each.
    """
    return unit(gists[..., TOPIC].view(np.uint8).astype(np.float32) - _STEPS)


def unit(vectors: Array) -> Array:
    """Return vectors at length 1. One of length 0 stays so.

    Args:
        vectors: One vector, or a row for each.
    """
    return np.asarray(vectors / np.sqrt(np.square(vectors).sum(-1, keepdims=True) + 1e-12))


def identity(gist: Array) -> bytes:
    """Return what copies of a gist have in common, also once their words have expired.

    Args:
        gist: One gist.
    """
    return gist[TOPIC].tobytes()


def words(gists: Array) -> Array:
    """Return a view of the hashes in some gists. An empty slot is 0.

    Args:
        gists: One gist, or a row for each.
    """
    return gists[..., WORDS].view(np.uint16)


def joined(rows: Array, gist: Array) -> Array:
    """Return feature rows with a gist in each.

    Args:
        rows: One row, or several.
        gist: That of their comment.
    """
    whole = np.empty((*rows.shape[:-1], rows.shape[-1] + SIZE), np.float16)
    whole[..., : _IN_ROW.start], whole[..., GAP] = rows[..., :GAP], rows[..., GAP]
    whole[..., _IN_ROW] = gist
    return whole


def within(rows: Array) -> Array:
    """Return the gists of feature rows that have them.

    Args:
        rows: One row, or several.
    """
    return rows[..., _IN_ROW]


def for_the_head(rows: Array) -> Array:
    """Return feature rows with the topic's numbers in place of the gist.

    Args:
        rows: One row, or several.
    """
    parts = rows[..., : _IN_ROW.start], topics(within(rows)), rows[..., GAP:]
    return np.concatenate(parts, axis=-1, dtype=np.float16)


def from_the_head(row: Array, gist: Array) -> Array:
    """Return the row that `for_the_head` took.

    Args:
        row: What it returned.
        gist: The row's own.
    """
    return np.concatenate([row[: GAP - TOPIC_WIDTH], gist, row[GAP:]])


def has_words(trace: Array) -> bool:
    """Return whether a trace has a gist whose words have not expired.

    Args:
        trace: A trace of any policy.
    """
    is_a_row = trace.ndim == 1 and trace.dtype == np.float16 and len(trace) > SIZE
    return is_a_row and bool(within(trace)[MARK] == WITH_WORDS)


def expired(trace: Array, kept: Sequence[int] | Array = ()) -> Array:
    """Return a trace without its words, for a comment whose text is not stored.

    Args:
        trace: A trace of any policy.
        kept: The hashes that may stay, in order of preference. At most `MOST_KEPT` do.

    >>> trace = joined(np.zeros(2), of(np.zeros(TOPIC_WIDTH), [12, 2]))
    >>> words(within(expired(trace, kept=[7])))[:2].tolist()
    [7, 0]
    """
    if not has_words(trace):
        return trace
    trace = trace.copy()
    gist = within(trace)
    wanted = np.asarray(kept, np.uint16)
    left = np.sort(wanted[np.isin(wanted, words(gist))][:MOST_KEPT])
    words(gist)[:] = np.pad(left, (0, WORD_SLOTS - len(left)))
    gist[MARK] = EXPIRED
    return trace
