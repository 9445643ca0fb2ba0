"""Run a causal language model that answers about comments, with or without an adapter.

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
from torch import Tensor
from torch.nn import functional

from tactful.bandit.policy import Array
from tactful.encoder.backends.torch_fp32 import load_model
from tactful.encoder.fingerprints import fingerprint
from tactful.encoder.model_files import locate
from tactful.errors import TactfulError
from tactful.language.blocks import blocks_of
from tactful.language.prompt import Prompt
from tactful.language.row_adapter import RANK, SwitchedLora


@dataclass(frozen=True)
class Past:
    """The key-value cache of what a batch of rows has read so far."""

    cache: list[tuple[Tensor, Tensor]]  # keys and values, by layer
    mask: Tensor  # 0 for padding
    hidden: Tensor  # the final hidden states of the tokens that were fed last

    def rows(self, index: Tensor) -> "Past":
        cache = [(keys[index], values[index]) for keys, values in self.cache]
        return Past(cache, self.mask[index], self.hidden[index])


class ModelSpeaker:
    """An implementation of `tactful.bandit.igw.decoding.Speaker` on a Hugging Face model.

    The LoRA adapter acts on the upper two thirds of the blocks.
    """

    def __init__(self, name: str, max_tokens: int, max_reason: int, device: str) -> None:
        files = locate(name)
        model = load_model(files, transformers.AutoModelForCausalLM)
        model = model.requires_grad_(False).to(device)
        self._body, self._output_layer = model.base_model, model.get_output_embeddings()
        vocabulary, hidden_size = self._output_layer.weight.shape
        # The name of the cache's argument depends on the version of transformers.
        parameters = inspect.signature(self._body.forward).parameters
        self._cache_name = "cache" if "cache" in parameters else "past_key_values"
        self.prompt = prompt = Prompt(files, vocabulary, max_tokens)
        fixed = len([*prompt.before, *prompt.after, *prompt.opening, *prompt.cue])
        if fixed + max_tokens + max_reason > getattr(model.config, "max_position_embeddings", 1e9):
            raise TactfulError(f"{name} cannot read so many tokens: lower TACTFUL_MAX_TOKENS")
        blocks = self._body.get_submodule(blocks_of(self._body))
        self._lora = SwitchedLora(blocks[len(blocks) // 3 :])
        self._device = device
        self.max_reason = max_reason
        self.words = prompt.words
        self._group_size = 32 if device == "cuda" else 8
        self.width = hidden_size + 1
        self.initial = functional.pad(self._lora.initial, (0, self.width)).to(device)
        self.ends = torch.tensor(prompt.ends, device=device)
        self._barred = torch.tensor(~prompt.allowed, device=device)
        wording = prompt.before, prompt.after, prompt.opening, prompt.cue, prompt.verdicts
        self.fingerprint = fingerprint(files.digest, wording, RANK, max_tokens, max_reason)
        with torch.no_grad():
            nothing = torch.zeros(1, 0, dtype=torch.long, device=device)
            self._before = self.feed(Past([], nothing, nothing), *self.padded([prompt.before]))
        if not self._before.cache:
            raise TactfulError(f"{name} is not a causal language model")

    def padded(self, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """Return the rows' tokens, padded on the left, and their attention mask."""
        size = max(map(len, rows))
        filled = [[-1] * (size - len(row)) + list(row) for row in rows]
        ids = torch.tensor(filled, device=self._device)
        return ids.clamp(min=0), (ids >= 0).long()

    def feed(
        self,
        past: Past,
        tokens: Tensor,
        real: Tensor,
        adapter: Tensor | None = None,
        rows: Tensor | None = None,
    ) -> Past:
        """Read `tokens` after `past`, and return the longer past.

        `real` is their attention mask. `rows` selects the rows that the adapter acts on.
        """
        mask = torch.cat([past.mask, real], 1)
        cache = transformers.DynamicCache()
        layers: list[Any] = cache.layers
        for layer, (keys, values) in enumerate(past.cache):
            # Create the layer empty and then assign to it, because `update` would copy.
            cache.update(keys[:, :, :0], values[:, :, :0], layer)
            layers[layer].keys, layers[layer].values = keys, values
        positions = (mask.cumsum(1) - 1)[:, -tokens.shape[1] :]
        with self._lora.using(None if adapter is None else adapter[: -self.width], rows):
            output = self._body(
                tokens,
                attention_mask=mask,
                position_ids=positions,
                use_cache=True,
                **{self._cache_name: cache},
            )
        return Past([(each.keys, each.values) for each in layers], mask, output.last_hidden_state)

    def tokens(self, hidden: Tensor) -> Tensor:
        """Return the next token's log-probabilities, among the tokens that a reason may have."""
        logits: Tensor = self._output_layer(hidden).masked_fill(self._barred, -math.inf)
        return logits.log_softmax(-1)

    def verdicts(self, hidden: Tensor, summary: Tensor, adapter: Tensor | None) -> Tensor:
        """Return the log-probabilities of the two generated verdicts.

        On the output layer the adapter has rank 1: it moves one of them against the other. It reads
        the comment's summary, since the state after a drawn reason is mostly noise.
        """
        logits: Tensor = self._output_layer(hidden)[:, self.prompt.verdicts]
        if adapter is not None:
            shift = summary @ adapter[-self.width :]
            logits = logits + shift[:, None] * logits.new_tensor([1, 0])
        return logits.log_softmax(-1)

    def groups(self, contexts: Sequence[Array]) -> Iterator[list[int]]:
        order = sorted(range(len(contexts)), key=lambda i: len(contexts[i]))
        return (order[i : i + self._group_size] for i in range(0, len(order), self._group_size))

    def listen(self, contexts: Sequence[Array]) -> Past:
        start = self._before.rows(torch.zeros(len(contexts), dtype=torch.long))
        rows = [[*context.tolist(), *self.prompt.after] for context in contexts]
        heard = self.feed(start, *self.padded(rows))
        return replace(heard, hidden=heard.hidden[:, -1:])

    def summary(self, heard: Past) -> Tensor:
        """Return the normalised hidden state at the end of each prompt, and then a constant 1."""
        return functional.pad(functional.normalize(heard.hidden[:, -1]), (0, 1), value=1)

    def speak(self, heard: Past, each: int, adapter: Tensor) -> "ModelSpeech":
        return ModelSpeech(self, heard, each, adapter)

    def score(self, heard: Past, reasons: Sequence[Array], adapter: Tensor | None) -> Tensor:
        opening, cue = self.prompt.opening, self.prompt.cue
        tokens, real = self.padded([[*opening, *reason.tolist(), *cue] for reason in reasons])
        hidden = self.feed(heard, tokens, real, adapter).hidden
        in_reason = real.cumsum(1) > len(opening)
        in_reason[:, -len(cue) :] = False
        row, column = in_reason.nonzero().T
        by_token = self.tokens(hidden[row, column - 1]).gather(1, tokens[row, column, None])[:, 0]
        by_reason = by_token.new_zeros(len(reasons)).index_add(0, row, by_token)
        return by_reason[:, None] + self.verdicts(hidden[:, -1], self.summary(heard), adapter)


class ModelSpeech:
    """An implementation of `tactful.bandit.igw.decoding.Speech`.

    Each answer has two rows with the same tokens. The first half of the rows runs with the adapter,
    and the second half without it.
    """

    def __init__(self, speaker: ModelSpeaker, heard: Past, each: int, adapter: Tensor) -> None:
        comments = torch.arange(len(heard.mask)).repeat_interleave(each)  # one for each answer
        self._speaker = speaker
        self._adapter = adapter
        self._past = heard.rows(comments.repeat(2))
        self._summary = speaker.summary(heard)[comments]
        self._adapted = adapter.new_tensor([1, 0]).repeat_interleave(len(comments))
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
        tokens, real = (torch.cat(pair, 1) for pair in zip(self._unread, cue, strict=True))
        adapted, frozen = self._read(tokens, real).chunk(2)
        pi = self._speaker.verdicts(adapted, self._summary, self._adapter)
        mu = self._speaker.verdicts(frozen, self._summary, None)
        return torch.stack([pi, mu])
