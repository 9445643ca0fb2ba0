"""Run a transformer up to one of its blocks, or from that block on."""

import contextlib
import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from tactful.bandit.policy import Array
from tactful.errors import TactfulError


def blocks_of(model: Any) -> str:
    """Return the name of the submodule that lists the model's transformer blocks."""
    for name, module in model.named_modules():
        if isinstance(module, nn.ModuleList) and len(module):
            return str(name)
    raise TactfulError(f"found no transformer blocks in {type(model).__name__}")


class _Entered(Exception):
    """An exception that ends a forward pass at a block's input, and carries that input."""


class Stack:
    """A copy of a model's modules that shares its weights.

    It keeps all the blocks, or only the `top` last ones. Rows are padded on the right, so that no
    model needs position ids.
    """

    def __init__(self, model: Any, blocks: str, top: int | None) -> None:
        # With the tensors already in its memo, deepcopy copies the modules and shares the weights.
        shared = {id(tensor): tensor for tensor in [*model.parameters(), *model.buffers()]}
        self.model = copy.deepcopy(model, shared)
        self._blocks: Any = self.model.get_submodule(blocks)
        self._top = top
        if top:
            del self._blocks[:-top]

    def last_token(self, weights: dict[str, Tensor], rows: Sequence[Array]) -> Tensor:
        """Return each row's final hidden state at its last token, with `weights` swapped in.

        A row holds token ids, or the activations that enter the top blocks if only those are kept.
        """
        padded, mask = self._pad(rows)
        last = torch.arange(len(rows), device=mask.device), mask.sum(1) - 1
        with contextlib.ExitStack() as hooks:
            if self._top:
                # The rows replace the first block's input. The embeddings only shape the masks.
                add_hook = self._blocks[0].register_forward_pre_hook
                hooks.enter_context(add_hook(lambda _, x: (padded, *x[1:])))
            if isinstance(mlp := getattr(self._blocks[-1], "mlp", None), nn.Module):
                # No other token reads the last MLP's output, so it runs on the last token alone.
                # The residual connection broadcasts the result.
                hooks.enter_context(mlp.register_forward_pre_hook(lambda _, x: x[0][last][:, None]))
            inputs = {"input_ids": mask if self._top else padded, "attention_mask": mask}
            output = torch.func.functional_call(self.model, weights, kwargs=inputs)
        hidden: Tensor = output.last_hidden_state[last]
        return hidden

    def entering(self, block: int, rows: Sequence[Array]) -> list[Tensor]:
        """Return each row's activations at the input of the given block."""

        def stop(_: nn.Module, x: tuple[Tensor, ...]) -> None:
            raise _Entered(x[0])

        ids, mask = self._pad(rows)
        try:
            with self._blocks[block].register_forward_pre_hook(stop):
                self.model(input_ids=ids, attention_mask=mask)
        except _Entered as entered:
            return [hidden[: len(row)] for hidden, row in zip(entered.args[0], rows, strict=True)]
        raise TactfulError("this model skips its blocks: tune `all` or `head`")

    def _pad(self, rows: Sequence[Array]) -> tuple[Tensor, Tensor]:
        """Return the rows padded to one length, and their attention mask."""
        dtype = torch.long if rows[0].ndim == 1 else torch.float32
        padded = pad_sequence([torch.tensor(row, dtype=dtype) for row in rows], batch_first=True)
        mask = torch.arange(padded.shape[1]) < torch.tensor(list(map(len, rows)))[:, None]
        return padded.to(self.model.device), mask.long().to(self.model.device)
