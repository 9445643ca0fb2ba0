"""Windows to padded batches of similar length."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from tactful.encoder.text import Window

Ints = NDArray[np.int64]
Vectors = NDArray[np.float32]

# Token ids and mask, padded on the right, to the mean of each row's token vectors.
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


def embed(backend: Backend, windows: Sequence[Window], tokens: int = 256) -> Vectors:
    """One vector per window, in the order given."""
    groups = list(by_length([len(window) for window in windows], tokens))
    vectors = np.concatenate([backend(*pad([windows[i] for i in group])) for group in groups])
    return vectors[np.argsort(np.concatenate(groups))]
