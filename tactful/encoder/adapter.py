"""An adapter adds low-rank changes to an encoder's weights, and a scorer of its tokens."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tactful.bandit.policy import Array


@dataclass(frozen=True)
class Example:
    window: list[int]
    targets: Sequence[float]  # a probability for each score; NaN where it is not known


@dataclass(frozen=True)
class Recipe:
    epochs: int = 1
    learning_rate: float = 1e-3
    anchor: float = 3.0  # the penalty for moving a window's vector, which keeps it general
    seed: int = 0


@dataclass(frozen=True)
class Adapter:
    """A linear layer's weight W becomes W + up @ down (LoRA, Hu et al. 2021)."""

    factors: Mapping[str, Array]  # "<layer>.up" and "<layer>.down"
    scorer: Array  # a column for each score; the last row is the bias

    @property
    def score_count(self) -> int:
        return int(self.scorer.shape[1])

    def changes(self) -> Iterator[tuple[str, Array]]:
        """Yield the name of each adapted layer, and the matrix to add to its weight."""
        for name, up in self.factors.items():
            if (layer := name.removesuffix(".up")) != name:
                yield layer, up.astype("f") @ self.factors[f"{layer}.down"].astype("f")

    def logits(self, states: Array) -> Array:
        """Return a logit of each score for each token vector. Their odds sum to a window's."""
        return np.asarray(states @ self.scorer[:-1] + self.scorer[-1])

    def tensors(self) -> dict[str, Array]:
        factors = {f"factors.{name}": array for name, array in self.factors.items()}
        return factors | {"scorer": np.ascontiguousarray(self.scorer)}

    @classmethod
    def none(cls, width: int) -> "Adapter":
        """Return an adapter that changes no weight and has no score."""
        return cls({}, np.zeros((width + 1, 0), np.float32))

    @classmethod
    def of(cls, tensors: Mapping[str, Array]) -> "Adapter":
        """Return the adapter that `tensors` wrote, and ignore any other tensors."""
        names = [name for name in tensors if name.startswith("factors.")]
        return cls({n.removeprefix("factors."): tensors[n] for n in names}, tensors["scorer"])

    @cached_property
    def digest(self) -> str:
        total = hashlib.sha256()
        for name, array in sorted(self.tensors().items()):
            total.update(name.encode() + array.tobytes())
        return total.hexdigest()
