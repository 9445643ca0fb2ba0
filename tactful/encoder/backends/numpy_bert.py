"""Run BERT in NumPy, slowly, so that the int8 graph can be built without torch."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tactful.bandit.policy import Array
from tactful.encoder import packed
from tactful.encoder.windowing import Window


def _gelu(x: Array) -> Array:
    """NumPy has no erf, so this takes formula 7.1.26 of Abramowitz and Stegun, good to 1.5e-7."""
    t = 1 / (1 + 0.3275911 / math.sqrt(2) * np.abs(x))
    series = (((1.061405429 * t - 1.453152027) * t + 1.421413741) * t - 0.284496736) * t
    tail = (series + 0.254829592) * t * np.exp(-x * x / 2) / 2
    return np.asarray(np.maximum(x, 0) - np.abs(x) * tail)


def _softmax(x: Array) -> Array:
    odds = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


class Bert:
    """An encoder that takes many windows end to end, and records what each linear layer sees."""

    def __init__(self, config: Any, weights: Mapping[str, Array]) -> None:
        self._config, self._weights = config, weights
        self.inputs: dict[str, Array] = {}

    def __call__(self, windows: list[Window]) -> list[Array]:
        """Return the token vectors of each window."""
        tables = {
            name: self._weights[f"embeddings.{name}_embeddings.weight"]
            for name in ("word", "position", "token_type")
        }
        positions = np.concatenate([np.arange(len(window)) for window in windows])
        x = tables["word"][np.concatenate(windows)] + tables["position"][positions]
        x = self._norm(x + tables["token_type"][0], "embeddings")
        starts = np.cumsum([len(window) for window in windows])[:-1]
        for layer in range(self._config.num_hidden_layers):
            module = f"encoder.layer.{layer}"
            y = self._attention(x, starts, f"{module}.attention.self")
            x = self._add_norm(x, y, f"{module}.attention.output")
            y = self._linear(x, f"{module}.intermediate.dense")
            x = self._add_norm(x, _gelu(y), f"{module}.output")
        return np.split(x, starts)

    def _attention(self, x: Array, starts: Array, module: str) -> Array:
        shape = len(x), *packed.attention_shape(vars(self._config))
        parts = (self._linear(x, f"{module}.{part}") for part in ("query", "key", "value"))
        by_window = (np.split(part.reshape(shape).swapaxes(0, 1), starts, 1) for part in parts)
        mixed = [
            _softmax(q @ k.swapaxes(1, 2) / math.sqrt(q.shape[-1])) @ v
            for q, k, v in zip(*by_window, strict=True)
        ]
        return np.concatenate(mixed, 1).swapaxes(0, 1).reshape(len(x), -1)

    def _linear(self, x: Array, module: str) -> Array:
        self.inputs[module] = x
        return np.asarray(x @ self._weights[f"{module}.weight"].T + self._weights[f"{module}.bias"])

    def _add_norm(self, x: Array, y: Array, module: str) -> Array:
        return self._norm(x + self._linear(y, f"{module}.dense"), module)

    def _norm(self, x: Array, module: str) -> Array:
        scale, shift = (self._weights[f"{module}.LayerNorm.{part}"] for part in ("weight", "bias"))
        spread = np.sqrt(x.var(1, keepdims=True) + self._config.layer_norm_eps)
        return np.asarray((x - x.mean(1, keepdims=True)) / spread * scale + shift)
