"""What tuning adds to an encoder: low-rank changes to its weights, and a scorer of its tokens."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Example:
    window: list[int]
    targets: Sequence[float]  # a probability for each score; NaN where it is not known


@dataclass(frozen=True)
class Recipe:
    epochs: int = 1
    learning_rate: float = 1e-3
    anchor: float = 3.0  # the pull of a window's vector to where it was, which keeps it general
    seed: int = 0


@dataclass(frozen=True)
class Adapter:
    """A linear layer's weight W becomes W + up @ down (LoRA, Hu et al. 2021)."""

    factors: Mapping[str, Array]  # "<layer>.up" and "<layer>.down"
    scorer: Array  # a column for each score; the last row is the bias

    def changes(self) -> Iterator[tuple[str, Array]]:
        for name, up in self.factors.items():
            if (layer := name.removesuffix(".up")) != name:
                yield layer, up.astype("f") @ self.factors[f"{layer}.down"].astype("f")

    def logits(self, states: Array) -> Array:
        """For each token vector, a logit of each score. Their odds add up to those of a window."""
        return np.asarray(states @ self.scorer[:-1] + self.scorer[-1])

    def tensors(self) -> dict[str, Array]:
        factors = {f"factors.{name}": array for name, array in self.factors.items()}
        return factors | {"scorer": np.ascontiguousarray(self.scorer)}

    @classmethod
    def none(cls, width: int) -> "Adapter":
        return cls({}, np.zeros((width + 1, 0), np.float32))

    @classmethod
    def of(cls, tensors: Mapping[str, Array]) -> "Adapter":
        ours = {
            n.removeprefix("factors."): a for n, a in tensors.items() if n.startswith("factors.")
        }
        return cls(ours, tensors["scorer"])

    @cached_property
    def digest(self) -> str:
        total = hashlib.sha256()
        for name, array in sorted(self.tensors().items()):
            total.update(name.encode() + array.tobytes())
        return total.hexdigest()
