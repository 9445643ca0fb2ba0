"""Train all the weights of a BERT encoder, with a scorer of its tokens."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tactful.bandit.policy import Array
from tactful.encoder.adapter import Example
from tactful.encoder.backends.batches import pad
from tactful.encoder.fine_tuning import has_bf16, mean_vectors, shuffled_batches
from tactful_training.encoder import checkpoints

BATCH = 48
ANCHORED = 6  # rows of each batch that also pass through the encoder as it was
SCORER_RATE, WORDS_RATE, OFFSET_RATE = 6, 5, 60  # multiples of the learning rate


@dataclass(frozen=True)
class GroupedExample(Example):
    """The examples of a group share a bar for what is bad. That of group 0 is the model's own."""

    group: int = 0


@dataclass(frozen=True)
class Outputs:
    weights: Sequence[float]  # in the loss
    offset: int  # the output for which each group has its own bar
    groups: int


@dataclass(frozen=True)
class Stage:
    """One pass over some examples, in which the learning rate falls in a line."""

    first_rate: float
    last_rate: float
    anchor: float  # the penalty for moving a window's vector, which keeps it general
    seed: int = 0
    # The share of the pass's change that is kept. Weights half way between two passes do better on
    # unfamiliar comments than either (Wortsman et al. 2022).
    kept: float = 1


class Network(nn.Module):
    """An encoder in training. Its scorer works on standardised token vectors."""

    centre: Tensor
    spread: Tensor
    pooled_spread: Tensor

    def __init__(self, model: Any, sample: Sequence[Example], outputs: Outputs) -> None:
        super().__init__()
        model.set_attn_implementation("eager")  # on short rows, its backward pass is the faster
        model.pooler = None
        self._original = [copy.deepcopy(model).requires_grad_(False)]  # a list is not a submodule
        self.model, self._outputs = model, outputs
        model.embeddings.word_embeddings.sparse = True
        self._in_bf16 = has_bf16(model.device)
        with torch.no_grad():
            states, real = self._states(model, sample)
        self.register_buffer("centre", states[real].mean(0))
        self.register_buffer("spread", states[real].std(0) + 1e-6)
        self.register_buffer("pooled_spread", mean_vectors(states, real).std(0) + 1e-6)
        self.weight = nn.Parameter(states.new_zeros(states.shape[-1], len(sample[0].targets)))
        self.bias = nn.Parameter(self.weight[0].detach() - real.sum(1).float().log().mean() - 2)
        self.offsets = nn.Parameter(states.new_zeros(outputs.groups))

    def replace(self, model: Any) -> None:
        """Go on with a smaller encoder that gives the same vectors."""
        self.model = model.requires_grad_()

    def _states(self, model: Any, batch: Sequence[Example]) -> tuple[Tensor, Tensor]:
        padded = pad([example.window for example in batch])
        ids, mask = (torch.from_numpy(array).to(model.device) for array in padded)
        with torch.autocast(ids.device.type, torch.bfloat16, enabled=self._in_bf16):
            states = model(input_ids=ids, attention_mask=mask).last_hidden_state
        return states.float(), mask.bool()

    def loss(self, batch: Sequence[GroupedExample], anchor: float) -> Tensor:
        states, real = self._states(self.model, batch)
        by_token = (states - self.centre) / self.spread @ self.weight + self.bias
        logits = by_token.masked_fill(~real[..., None], -math.inf).logsumexp(1)
        targets = logits.new_tensor([example.targets for example in batch])
        groups = torch.tensor([example.group for example in batch], device=logits.device)
        offsets = torch.zeros_like(logits)
        offsets[:, self._outputs.offset] = self.offsets[groups] * (groups > 0)
        weights = ~targets.isnan() * logits.new_tensor(self._outputs.weights)
        log_loss = functional.binary_cross_entropy_with_logits(
            logits + offsets, targets.nan_to_num(), weights, reduction="sum"
        )
        with torch.no_grad():
            before = mean_vectors(*self._states(self._original[0], batch[:ANCHORED]))
        moved = (mean_vectors(states, real)[:ANCHORED] - before) / self.pooled_spread
        return log_loss / BATCH + anchor * moved.square().mean()

    @torch.no_grad()
    def scorer(self) -> Array:
        """Return the scorer as `Adapter` holds it."""
        weight = self.weight / self.spread[:, None]
        return torch.vstack([weight, self.bias - self.centre @ weight]).cpu().numpy()

    def weights(self) -> dict[str, Array]:
        return {name: value.cpu().numpy() for name, value in self.model.state_dict().items()}


def train(
    network: Network,
    examples: Sequence[GroupedExample],
    stage: Stage,
    checkpoint: Path,
    on_step: Callable[[int, int], None],
) -> None:
    """Train the network for one stage, going on from the checkpoint if there is one."""
    batches = shuffled_batches(examples, np.random.default_rng(stage.seed), BATCH)
    total = len(batches)
    start = [each.detach().clone() for each in network.parameters()]
    words = network.model.embeddings.word_embeddings.weight
    layers = [each for each in network.model.parameters() if each is not words]
    scorer = [network.weight, network.bias]
    groups = [{"params": layers, "times": 1}, {"params": scorer, "times": SCORER_RATE}]
    groups.append({"params": [network.offsets], "times": OFFSET_RATE})
    optimisers = (
        torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True),
        torch.optim.SparseAdam([{"params": [words], "times": WORDS_RATE}], betas=(0.5, 0.99)),
    )
    for step, warm in checkpoints.steps(network, total, checkpoint):
        rate = warm * (stage.first_rate + (stage.last_rate - stage.first_rate) * step / total)
        network.loss(batches[step - 1], stage.anchor).backward()
        nn.utils.clip_grad_norm_([*layers, *scorer], 4.0)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * group["times"]
            optimiser.step()
            optimiser.zero_grad()
        on_step(step, total)
    for weights, before in zip(network.parameters(), start, strict=True):
        weights.data.lerp_(before, 1 - stage.kept)
