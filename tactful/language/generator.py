"""A causal language model that answers about comments, with and without an adapter.

The adapter acts from the answer's first token on. So a prompt is read once, with no gradient, and
its keys and values serve the prior, the policy and every step of training.
"""

import inspect
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from tactful.encoder.backends.torch_fp32 import load_model
from tactful.encoder.fingerprints import fingerprint
from tactful.encoder.model_files import locate
from tactful.errors import TactfulError
from tactful.language import prompt
from tactful.language.blocks import blocks_of
from tactful.language.row_adapter import RANK, SwitchedLora

Array = NDArray[Any]


@dataclass(frozen=True)
class Past:
    """What some rows have read."""

    cache: list[tuple[Tensor, Tensor]]  # keys and values, by layer
    mask: Tensor  # 0 for padding
    hidden: Tensor  # of the tokens read last

    def rows(self, index: Tensor) -> "Past":
        cache = [(keys[index], values[index]) for keys, values in self.cache]
        return Past(cache, self.mask[index], self.hidden[index])


class Speaker:
    def __init__(self, name: str, max_tokens: int, max_reason: int, device: str) -> None:
        files = locate(name)
        model = (
            load_model(files, transformers.AutoModelForCausalLM).requires_grad_(False).to(device)
        )
        self._body, self._head = model.base_model, model.get_output_embeddings()
        named = inspect.signature(self._body.forward).parameters
        self._cache_name = "cache" if "cache" in named else "past_key_values"  # by its version
        self.prompt = own = prompt.Prompt(files, len(self._head.weight), max_tokens)
        fixed = len([*own.before, *own.after, *own.opening, *own.cue])
        if fixed + max_tokens + max_reason > getattr(model.config, "max_position_embeddings", 1e9):
            raise TactfulError(f"{name} cannot read so many tokens: lower TACTFUL_MAX_TOKENS")
        blocks = self._body.get_submodule(blocks_of(self._body))
        self._lora = SwitchedLora(blocks[len(blocks) // 3 :])
        self._device, self.max_reason, self.words = device, max_reason, own.words
        self._group = 32 if device == "cuda" else 8
        self.width = self._head.weight.shape[1] + 1
        self.initial = functional.pad(self._lora.initial, (0, self.width)).to(device)
        self.ends = torch.tensor(own.ends, device=device)
        self._barred = torch.tensor(~own.allowed, device=device)
        wording = own.before, own.after, own.opening, own.cue, own.verdicts
        self.fingerprint = fingerprint(files.digest, wording, RANK, max_tokens, max_reason)
        with torch.no_grad():
            nothing = torch.zeros(1, 0, dtype=torch.long, device=device)
            self._before = self.feed(Past([], nothing, nothing), *self.padded([own.before]))
        if not self._before.cache:
            raise TactfulError(f"{name} is not a causal language model")

    def padded(self, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """On the left: the tokens, and their mask."""
        size = max(map(len, rows))
        ids = torch.tensor(
            [[-1] * (size - len(row)) + list(row) for row in rows], device=self._device
        )
        return ids.clamp(min=0), (ids >= 0).long()

    def feed(
        self,
        past: Past,
        tokens: Tensor,
        real: Tensor,
        adapter: Tensor | None = None,
        rows: Tensor | None = None,
    ) -> Past:
        cache, mask = transformers.DynamicCache(), torch.cat([past.mask, real], 1)
        layers: list[Any] = cache.layers
        for layer, (keys, values) in enumerate(past.cache):
            cache.update(keys[:, :, :0], values[:, :, :0], layer)
            layers[layer].keys, layers[layer].values = keys, values  # without a copy
        places = (mask.cumsum(1) - 1)[:, -tokens.shape[1] :]
        with self._lora.using(None if adapter is None else adapter[: -self.width], rows):
            output = self._body(
                tokens,
                attention_mask=mask,
                position_ids=places,
                use_cache=True,
                **{self._cache_name: cache},
            )
        return Past([(each.keys, each.values) for each in layers], mask, output.last_hidden_state)

    def tokens(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self._head(hidden).masked_fill(self._barred, -math.inf)
        return logits.log_softmax(-1)

    def verdicts(self, hidden: Tensor, summary: Tensor, adapter: Tensor | None) -> Tensor:
        """On the output layer the adapter has rank 1: it moves one verdict against the other.

        It reads the comment's summary, since the state after a drawn reason is mostly chance.
        """
        logits: Tensor = self._head(hidden)[:, self.prompt.verdicts]
        if adapter is not None:
            shift = summary @ adapter[-self.width :]
            logits = logits + shift[:, None] * logits.new_tensor([1, 0])
        return logits.log_softmax(-1)

    def groups(self, contexts: Sequence[Array]) -> Iterator[list[int]]:
        order = sorted(range(len(contexts)), key=lambda i: len(contexts[i]))
        return (order[start : start + self._group] for start in range(0, len(order), self._group))

    def listen(self, contexts: Sequence[Array]) -> Past:
        start = self._before.rows(torch.zeros(len(contexts), dtype=torch.long))
        heard = self.feed(
            start, *self.padded([[*c.tolist(), *self.prompt.after] for c in contexts])
        )
        return replace(heard, hidden=heard.hidden[:, -1:])

    def summary(self, heard: Past) -> Tensor:
        """Of the comment alone, and a constant."""
        return functional.pad(functional.normalize(heard.hidden[:, -1]), (0, 1), value=1)

    def speak(self, heard: Past, each: int, adapter: Tensor) -> "Speech":
        return Speech(self, heard, each, adapter)

    def score(self, heard: Past, reasons: Sequence[Array], adapter: Tensor | None) -> Tensor:
        opening, cue = self.prompt.opening, self.prompt.cue
        tokens, real = self.padded([[*opening, *reason.tolist(), *cue] for reason in reasons])
        hidden = self.feed(heard, tokens, real, adapter).hidden
        said = real.cumsum(1) > len(opening)
        said[:, -len(cue) :] = False
        row, place = said.nonzero().T
        each = self.tokens(hidden[row, place - 1]).gather(1, tokens[row, place, None])[:, 0]
        whole = each.new_zeros(len(reasons)).index_add(0, row, each)
        return whole[:, None] + self.verdicts(hidden[:, -1], self.summary(heard), adapter)


class Speech:
    """Each answer has two rows that say the same: the first half has the adapter."""

    def __init__(self, speaker: Speaker, heard: Past, each: int, adapter: Tensor) -> None:
        owners = torch.arange(len(heard.mask)).repeat_interleave(each)
        self._speaker, self._adapter, self._past = speaker, adapter, heard.rows(owners.repeat(2))
        self._summary = speaker.summary(heard)[owners]
        self._adapted = adapter.new_tensor([1, 0]).repeat_interleave(len(owners))
        self._unread = speaker.padded([speaker.prompt.opening] * len(self._adapted))

    def _read(self, tokens: Tensor, real: Tensor) -> Tensor:
        self._past = self._speaker.feed(self._past, tokens, real, self._adapter, self._adapted)
        return self._past.hidden[:, -1]

    def next(self) -> Tensor:
        return torch.stack(self._speaker.tokens(self._read(*self._unread)).chunk(2))

    def say(self, tokens: Tensor, going: Tensor) -> None:
        self._unread = tokens.repeat(2)[:, None], going.repeat(2)[:, None].long()

    def verdicts(self) -> Tensor:
        cue = self._speaker.padded([self._speaker.prompt.cue] * len(self._adapted))
        hidden = self._read(*(torch.cat(pair, 1) for pair in zip(self._unread, cue, strict=True)))
        halves = zip(hidden.chunk(2), (self._adapter, None), strict=True)
        return torch.stack([self._speaker.verdicts(h, self._summary, own) for h, own in halves])
