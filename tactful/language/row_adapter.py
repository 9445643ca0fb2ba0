"""A LoRA adapter that is given with each call, and acts on some rows of a batch only."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

RANK = 4


class SwitchedLora:
    """An adapter is one flat vector. The model never changes, so threads share it."""

    def __init__(self, blocks: nn.Module) -> None:
        layers = [m for m in blocks.modules() if isinstance(m, nn.Linear | Conv1D)]
        source, parts = torch.Generator().manual_seed(0), []
        for n, layer in enumerate(layers):
            outputs, inputs = layer.weight.shape[:: -1 if isinstance(layer, Conv1D) else 1]
            down = torch.randn(inputs * RANK, generator=source) / inputs**0.5
            parts += [down, torch.zeros(RANK * outputs)]
            layer.register_forward_hook(functools.partial(self._add, n))
        self._sizes, self.initial = [len(part) for part in parts], torch.cat(parts)
        self._call = threading.local()

    @contextlib.contextmanager
    def using(self, adapter: Tensor | None, rows: Tensor | None = None) -> Iterator[None]:
        """`rows` is 1 for those that it acts on, and 0 for the others."""
        self._call.parts = None if adapter is None else adapter.split(self._sizes)
        self._call.rows = 1 if rows is None else rows[:, None, None]
        try:
            yield
        finally:
            self._call.parts = None

    def _add(self, n: int, _: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        if (parts := getattr(self._call, "parts", None)) is None:
            return output
        low = inputs[0] @ parts[2 * n].view(-1, RANK) * self._call.rows
        changed: Tensor = output + low @ parts[2 * n + 1].view(RANK, -1)
        return changed
