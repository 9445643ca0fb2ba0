"""Apply a LoRA adapter for one call at a time, and to chosen rows of a batch."""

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
    """Hooks in every linear layer of some blocks, which add the adapter in use.

    An adapter is one flat vector, which holds each layer's down and up projection in turn. The
    model's weights never change, so threads share the model.
    """

    def __init__(self, blocks: nn.Module) -> None:
        layers = [m for m in blocks.modules() if isinstance(m, nn.Linear | Conv1D)]
        source = torch.Generator().manual_seed(0)
        parts = []
        for n, layer in enumerate(layers):
            # GPT-2's Conv1D is a linear layer that stores its weight transposed.
            outputs, inputs = (layer.weight.T if isinstance(layer, Conv1D) else layer.weight).shape
            down = torch.randn(inputs * RANK, generator=source) / inputs**0.5
            parts += [down, torch.zeros(RANK * outputs)]
            layer.register_forward_hook(functools.partial(self._add, n))
        self._sizes = [len(part) for part in parts]
        self.initial = torch.cat(parts)
        self._call = threading.local()

    @contextlib.contextmanager
    def using(self, adapter: Tensor | None, rows: Tensor | None = None) -> Iterator[None]:
        """Apply an adapter, or none, to this thread's forward passes inside the `with` block.

        `rows` is 1 for the rows that it acts on and 0 for the others. By default it acts on all.
        """
        self._call.parts = None if adapter is None else adapter.split(self._sizes)
        self._call.rows = 1 if rows is None else rows[:, None, None]
        try:
            yield
        finally:
            self._call.parts = None

    def _add(self, n: int, _: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        if (parts := getattr(self._call, "parts", None)) is None:
            return output
        down, up = parts[2 * n].view(-1, RANK), parts[2 * n + 1].view(RANK, -1)
        changed: Tensor = output + (inputs[0] @ down * self._call.rows) @ up
        return changed
