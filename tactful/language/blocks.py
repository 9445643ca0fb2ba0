"""A transformer's blocks, and how to run the model up to one of them, or from there on."""

import contextlib
import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from tactful.encoder.adapter import Array
from tactful.errors import TactfulError


def blocks_of(model: Any) -> str:
    for name, module in model.named_modules():
        if isinstance(module, nn.ModuleList) and len(module):
            return str(name)
    raise TactfulError(f"found no transformer blocks in {type(model).__name__}")


class _Entered(Exception):
    """Ends a forward pass at a block's input."""


class Stack:
    """The model's modules again, over the same weights: all of them, or only the top blocks.

    Rows are padded on the right, where no model needs position ids.
    """

    def __init__(self, model: Any, blocks: str, top: int | None) -> None:
        shared = {id(each): each for each in [*model.parameters(), *model.buffers()]}
        self.model = copy.deepcopy(model, shared)
        self._blocks: Any = self.model.get_submodule(blocks)
        self._top = top
        if top:
            del self._blocks[:-top]

    def last_token(self, weights: dict[str, Tensor], rows: Sequence[Array]) -> Tensor:
        padded, mask = self._pad(rows)
        last = torch.arange(len(rows), device=mask.device), mask.sum(1) - 1
        with contextlib.ExitStack() as hooks:
            if self._top:  # the embeddings only give the masks their shape
                swap = self._blocks[0].register_forward_pre_hook
                hooks.enter_context(swap(lambda _, x: (padded, *x[1:])))
            if isinstance(mlp := getattr(self._blocks[-1], "mlp", None), nn.Module):
                # No later token reads it, so it runs on the last alone; the residual broadcasts.
                hooks.enter_context(mlp.register_forward_pre_hook(lambda _, x: x[0][last][:, None]))
            inputs = {"input_ids": mask if self._top else padded, "attention_mask": mask}
            output = torch.func.functional_call(self.model, weights, kwargs=inputs)
        hidden: Tensor = output.last_hidden_state[last]
        return hidden

    def entering(self, block: int, rows: Sequence[Array]) -> list[Tensor]:
        """Each row's activations where they enter that block."""

        def stop(_: nn.Module, x: tuple[Tensor, ...]) -> None:
            raise _Entered(x[0])

        ids, mask = self._pad(rows)
        try:
            with self._blocks[block].register_forward_pre_hook(stop):
                self.model(input_ids=ids, attention_mask=mask)
        except _Entered as entered:
            return [each[: len(row)] for each, row in zip(entered.args[0], rows, strict=True)]
        raise TactfulError("this model skips its blocks: tune `all` or `head`")

    def _pad(self, rows: Sequence[Array]) -> tuple[Tensor, Tensor]:
        kind = torch.long if rows[0].ndim == 1 else torch.float32
        padded = pad_sequence([torch.tensor(row, dtype=kind) for row in rows], batch_first=True)
        mask = torch.arange(padded.shape[1]) < torch.tensor(list(map(len, rows)))[:, None]
        return padded.to(self.model.device), mask.long().to(self.model.device)
