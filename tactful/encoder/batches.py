"""Windows to padded batches of similar length."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from tactful.encoder.text import Window

Ints = NDArray[np.int64]
Vectors = NDArray[np.float32]

# Token ids and mask, padded on the right, to a vector for each row and token.
Backend = Callable[[Ints, Ints], Vectors]


def by_length(lengths: Sequence[int], tokens: int) -> Iterator[list[int]]:
    """Indices in groups, shortest first, each at most `tokens` large once padded."""
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if group and (len(group) + 1) * lengths[index] > tokens:
            yield group
            group = []
        group.append(index)
    if group:
        yield group


def pad(windows: Sequence[Window]) -> tuple[Ints, Ints]:
    lengths = np.array([len(window) for window in windows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.concatenate(windows)
    return ids, mask.astype(np.int64)


def states(
    backend: Backend, windows: Sequence[Window], tokens: int = 256
) -> Iterator[tuple[int, Vectors]]:
    """The index of each window with its token vectors, shortest first."""
    for group in by_length([len(window) for window in windows], tokens):
        for index, row in zip(group, backend(*pad([windows[i] for i in group])), strict=True):
            yield index, row[: len(windows[index])]


def embed(backend: Backend, windows: Sequence[Window], tokens: int = 256) -> Vectors:
    """The mean token vector of each window, in the order given."""
    means = {index: vectors.mean(0) for index, vectors in states(backend, windows, tokens)}
    return np.array([means[index] for index in range(len(windows))])
