"""Split a language model into a frozen part and a part that is fine-tuned.

The frozen part reads each text once. The features of a text are those of its last token, and a
constant for the head's bias.
"""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from tactful.bandit.policy import Array
from tactful.encoder import windowing
from tactful.encoder.backends.batches import by_length
from tactful.encoder.backends.torch_fp32 import load_model
from tactful.encoder.fingerprints import fingerprint
from tactful.encoder.model_files import locate
from tactful.errors import TactfulError
from tactful.language.blocks import Stack, blocks_of

Tune = Literal["all", "head"] | int  # what is fine-tuned; a number counts the top blocks

SCRATCH, GPT2 = "scratch", "openai-community/gpt2"
_HALF_MAX = 65504


class LanguageModel:
    """An implementation of `tactful.bandit.neural.network.Backbone` on a Hugging Face model.

    A context holds the token ids if all weights train, and otherwise the frozen part's output.
    """

    def __init__(
        self, name: str, tune: Tune, max_tokens: int, standardise: bool, device: str
    ) -> None:
        files = locate(GPT2 if name == SCRATCH else name)
        if name == SCRATCH:
            model = _untrained(files.config["vocab_size"])
        else:
            model = load_model(files, attn_implementation="eager")
        if model.config.is_encoder_decoder:
            model = model.get_encoder()
        model.config.use_cache = False
        self._model = model.requires_grad_(False).to(device)
        self._blocks = blocks_of(model)
        depth = len(model.get_submodule(self._blocks))
        if isinstance(tune, int) and tune > depth:
            raise TactfulError(f"TACTFUL_TUNE is {tune}, and {name} has {depth} blocks")

        limit = min(max_tokens, getattr(model.config, "max_position_embeddings", max_tokens))
        self._tokenizer = files.tokenizer()
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(limit)
        self._tokenizer.encode_special_tokens = True
        self._tune, self._standardise, self.device = tune, standardise, device
        self._top = tune if isinstance(tune, int) else None
        self._group_tokens = 16384 if device == "cuda" else 512
        self._threads = threading.local()
        self.fingerprint = fingerprint(files.digest, name == SCRATCH, tune, limit)
        self.initial = self._trained_weights()
        self.width = len(self._centre_and_spread[0]) + 1

    @torch.no_grad()
    def read(self, texts: Sequence[str]) -> list[Array]:
        """Return the context of each text. Activations are kept in half precision."""
        ids = self._ids(texts)
        if self._tune == "all":
            return ids
        contexts = {}
        for group in self.groups(ids):
            rows = [ids[i] for i in group]
            if isinstance(self._tune, int):
                hidden = self._stack(None).entering(-self._tune, rows)
            else:
                hidden = list(self._stack(None).last_token({}, rows)[:, None])
            for i, activations in zip(group, hidden, strict=True):
                contexts[i] = activations.clamp(-_HALF_MAX, _HALF_MAX).half().cpu().numpy()
        return [contexts[i] for i in range(len(ids))]

    def groups(self, contexts: Sequence[Array]) -> Iterator[list[int]]:
        return by_length(list(map(len, contexts)), self._group_tokens)

    def features(
        self,
        weights: dict[str, Tensor],
        contexts: Sequence[Array],
        dropout: Callable[[Tensor], Tensor] | None = None,
    ) -> Tensor:
        """Return one row of features for each context.

        `dropout` acts wherever the fine-tuned part has dropout. If only the head trains, it acts on
        the head's input.
        """
        with _Dropout(dropout) if dropout and self._tune != "head" else contextlib.nullcontext():
            x = self._last_token(weights, contexts)
        centre, spread = self._centre_and_spread
        x = (x - centre) / spread
        if dropout and self._tune == "head":
            x = dropout(x)
        # Centred features share no direction, so the bias needs an input of their whole length.
        return nn.functional.pad(x, (0, 1), value=math.sqrt(x.shape[1]) if self._standardise else 1)

    def _last_token(self, weights: dict[str, Tensor], contexts: Sequence[Array]) -> Tensor:
        if self._tune == "head":
            return torch.from_numpy(np.concatenate(contexts)).to(self.device).float()
        return self._stack(self._top).last_token(weights, contexts)

    def _ids(self, texts: Sequence[str]) -> list[Array]:
        return [np.array(self._tokenizer.encode(t.strip()).ids or [0], np.int32) for t in texts]

    def _stack(self, top: int | None) -> Stack:
        """Return this thread's own stack, since a call swaps weights and hooks into the modules."""
        stacks: dict[int | None, Stack] = vars(self._threads).setdefault("stacks", {})
        if top not in stacks:
            stacks[top] = Stack(self._model, self._blocks, top)
        return stacks[top]

    @cached_property
    def _centre_and_spread(self) -> tuple[Tensor, Tensor]:
        """The features' means and standard deviations, or 0 and 1 if left unscaled."""
        texts = windowing.calibration()
        # Without standardisation only the features' shape is needed, so two texts are enough.
        contexts = self.read(texts if self._standardise else texts[:2])
        with torch.no_grad():
            groups = ([contexts[i] for i in group] for group in self.groups(contexts))
            x = torch.cat([self._last_token({}, group) for group in groups])
        if self._standardise:
            return x.mean(0), x.std(0) + 1e-6
        return torch.zeros_like(x[0]), torch.ones_like(x[0])

    def _trained_weights(self) -> dict[str, Tensor]:
        """Return the weights to fine-tune, without any that the features do not depend on.

        This also checks that the split model computes the same features as the whole one.
        """
        if self._tune == "head":
            return {}
        sample = ["Cut in two, does this model still compute the same?"]
        model = self._stack(self._top).model
        weights = {name: w.detach().requires_grad_() for name, w in model.named_parameters()}
        with torch.enable_grad():
            x = self._last_token(weights, self.read(sample))
        ids = torch.from_numpy(self._ids(sample)[0]).long().to(self.device)
        whole = self._model(input_ids=ids[None]).last_hidden_state[:, -1]
        if (x - whole).norm() > 0.01 * whole.norm():
            raise TactfulError("this model's top blocks cannot run alone: tune `all` or `head`")
        gradients = torch.autograd.grad(x.sum(), list(weights.values()), allow_unused=True)
        return {
            name: weight.detach()
            for (name, weight), gradient in zip(weights.items(), gradients, strict=True)
            if gradient is not None
        }


class _Dropout(TorchFunctionMode):
    """A mode that replaces every dropout in the current thread.

    Torch's own dropout draws from one generator that all threads share.
    """

    def __init__(self, drop: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self._drop = drop

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._drop(args[0]) if func is nn.functional.dropout else func(*args, **kwargs or {})


def _untrained(vocabulary: int) -> Any:
    """Return the paper's small transformer (appendix D.4), which is the same in every process."""
    from transformers import GPT2Config, GPT2Model

    config = GPT2Config(vocab_size=vocabulary, n_layer=2, n_embd=128, n_head=4)
    config._attn_implementation = "eager"
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return GPT2Model(config).eval()
