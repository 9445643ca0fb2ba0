"""Batch windows of similar length: padded for torch, or packed end to end."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from tactful.encoder.windowing import Window

Ints = NDArray[np.int64]
Vectors = NDArray[np.float32]

# A back end yields the index of each window with its token vectors, in any order.
States = Iterator[tuple[int, Vectors]]
Backend = Callable[[Sequence[Window]], States]


def by_length(lengths: Sequence[int], tokens: int) -> Iterator[list[int]]:
    """Yield groups of indices, shortest first. Padded, a group has at most `tokens` tokens."""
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


def padded(run: Callable[[Ints, Ints], Vectors], windows: Sequence[Window], tokens: int) -> States:
    """Encode the windows with `run`, which takes token ids and a mask, padded on the right."""
    for group in by_length([len(window) for window in windows], tokens):
        for index, row in zip(group, run(*pad([windows[i] for i in group])), strict=True):
            yield index, row[: len(windows[index])]


def packed(
    run: Callable[[Sequence[Window]], Vectors], windows: Sequence[Window], tokens: int
) -> States:
    """Encode the windows with `run`, which returns their token vectors one after another."""
    for group in by_length([len(window) for window in windows], tokens):
        rows = run([windows[i] for i in group])
        for index in group:
            yield index, rows[: len(windows[index])]
            rows = rows[len(windows[index]) :]


def embed(backend: Backend, windows: Sequence[Window]) -> Vectors:
    """Return the mean token vector of each window, in the order given."""
    means = {index: vectors.mean(0) for index, vectors in backend(windows)}
    return np.array([means[index] for index in range(len(windows))])


def distance(vectors: Vectors, reference: Vectors) -> float:
    """Return the mean error, as a share of how far the reference's vectors lie from their mean."""
    spread = np.linalg.norm(reference - reference.mean(0), axis=1)
    return float(np.linalg.norm(vectors - reference, axis=1).mean() / spread.mean())
