"""Fine-tune an encoder into an adapter, for a prior or for a tuning."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tactful.encoder.adapter import Adapter, Example, Recipe
from tactful.encoder.backends.batches import pad
from tactful.encoder.windowing import Window
from tactful.process import machine

VERSION = 1  # raise it when the same examples would give another adapter
RANK = 16
BATCH = 24
ANCHORED = 3  # rows of each batch that also pass through the encoder with its initial adapter

AnyExample = TypeVar("AnyExample", bound=Example)


class _LowRank(nn.Module):
    def __init__(self, layer: nn.Linear, generator: torch.Generator) -> None:
        super().__init__()
        down = torch.randn(RANK, layer.in_features, generator=generator)
        self.down = nn.Parameter(down / math.sqrt(3 * layer.in_features))
        self.up = nn.Parameter(torch.zeros(layer.out_features, RANK))
        self.override: tuple[Tensor, Tensor] | None = None  # stands in for `down` and `up`
        layer.register_forward_hook(lambda _, inputs, output: output + self(inputs[0]))

    def forward(self, x: Tensor) -> Tensor:
        down, up = self.override or (self.down, self.up)
        return functional.linear(functional.linear(x, down), up)


class _Trainable(nn.Module):
    """The encoder's own weights stay frozen. The scorer works on standardised token vectors."""

    def __init__(self, model: Any, start: Adapter, sample: Sequence[Example], seed: int) -> None:
        super().__init__()
        self.model = model.requires_grad_(False)
        generator = torch.Generator().manual_seed(seed)
        self.in_bf16 = has_bf16(model.device)
        model.set_attn_implementation("eager")  # on short rows, its backward pass is the faster
        self.layers = {
            name: _LowRank(module, generator).to(model.device)
            for name, module in model.named_modules()
            if isinstance(module, nn.Linear) and not name.startswith("pooler")
        }
        self.factors = nn.ModuleList(self.layers.values())
        for name, values in start.factors.items():
            layer, _, part = name.rpartition(".")
            getattr(self.layers[layer], part).data = self._tensor(values)
        self.initial = [(f.down.data.clone(), f.up.data.clone()) for f in self.layers.values()]

        with torch.no_grad():
            states, real = self.states([example.window for example in sample])
        self.centre, self.spread = states[real].mean(0), states[real].std(0) + 1e-6
        self.pooled_spread = mean_vectors(states, real).std(0, correction=0) + 1e-6
        self.weight = nn.Parameter(states.new_zeros(states.shape[-1], len(sample[0].targets)))
        self.bias = nn.Parameter(self.weight[0].detach() - real.sum(1).float().log().mean())
        kept = start.score_count
        scorer = self._tensor(start.scorer)
        self.weight.data[:, :kept] = scorer[:-1] * self.spread[:, None]
        self.bias.data[:kept] = scorer[-1] + self.centre @ scorer[:-1]
        if kept:  # most rules are close to abuse, the first score, so new ones start half-way to it
            self.weight.data[:, kept:] = self.weight.data[:, :1] / 2
            self.bias.data[kept:] = (self.bias.data[kept:] + self.bias.data[0]) / 2

    def _tensor(self, values: Any) -> Tensor:
        return torch.tensor(np.asarray(values), dtype=torch.float32, device=self.model.device)

    def states(self, windows: Sequence[Window]) -> tuple[Tensor, Tensor]:
        ids, mask = (torch.from_numpy(array).to(self.model.device) for array in pad(windows))
        with torch.autocast(ids.device.type, torch.bfloat16, enabled=self.in_bf16):
            states = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        return states.float(), mask.bool()

    def loss(self, batch: Sequence[Example], anchor: float) -> Tensor:
        windows = [example.window for example in batch]
        states, real = self.states(windows)
        by_token = (states - self.centre) / self.spread @ self.weight + self.bias
        logits = by_token.masked_fill(~real[..., None], -math.inf).logsumexp(1)
        targets = self._tensor([example.targets for example in batch])
        known = ~targets.isnan()
        log_loss = functional.binary_cross_entropy_with_logits(
            logits[known], targets[known], reduction="sum"
        )
        if not anchor:
            return log_loss / BATCH
        moved = mean_vectors(states, real)[:ANCHORED] - self._initial_vectors(windows[:ANCHORED])
        return log_loss / BATCH + anchor * (moved / self.pooled_spread).square().mean()

    @torch.no_grad()
    def _initial_vectors(self, windows: Sequence[Window]) -> Tensor:
        for layer, initial in zip(self.layers.values(), self.initial, strict=True):
            layer.override = initial
        pooled = mean_vectors(*self.states(windows))
        for layer in self.layers.values():
            layer.override = None
        return pooled

    @torch.no_grad()
    def adapter(self) -> Adapter:
        factors = {
            f"{name}.{part}": values.half().cpu().numpy()
            for name, layer in self.layers.items()
            for part, values in layer.named_parameters()
        }
        weight = self.weight / self.spread[:, None]
        scorer = torch.vstack([weight, self.bias - self.centre @ weight])
        return Adapter(factors, scorer.cpu().numpy())


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return machine.has_bf16()


def mean_vectors(states: Tensor, real: Tensor) -> Tensor:
    return (states * real[..., None]).sum(1) / real.sum(1, keepdim=True)


def shuffled_batches(
    examples: Sequence[AnyExample], rng: np.random.Generator, size: int = BATCH
) -> list[list[AnyExample]]:
    """Return shuffled batches, each of about one length so that little is padding."""
    lengths = np.array([len(example.window) for example in examples])
    order = np.argsort(lengths + 2 * rng.random(len(lengths)))
    groups = np.array_split(order, math.ceil(len(order) / size))
    return [[examples[i] for i in rng.permutation(groups[n])] for n in rng.permutation(len(groups))]


def tune(
    model: Any,
    start: Adapter,
    examples: Sequence[Example],
    recipe: Recipe,
    on_step: Callable[[int, int], None],
) -> Adapter:
    """Return an adapter that is trained on the examples, beginning from `start`.

    Targets beyond the scores of `start` get new scores. `model` is changed, and cannot be reused.
    """
    rng = np.random.default_rng(recipe.seed)
    sample = [examples[i] for i in rng.permutation(len(examples))[:128]]
    trainable = _Trainable(model, start, sample, recipe.seed)
    batches = [batch for _ in range(recipe.epochs) for batch in shuffled_batches(examples, rng)]
    trained = [parameter for parameter in trainable.parameters() if parameter.requires_grad]
    adam = torch.optim.Adam(trained, recipe.learning_rate, betas=(0.9, 0.99), fused=True)
    total = len(batches)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        adam, lambda step: min((step + 1) / (0.05 * total + 1), 1 - step / total)
    )
    for step, batch in enumerate(batches, 1):
        trainable.loss(batch, recipe.anchor).backward()
        nn.utils.clip_grad_norm_(trained, 2.0)
        adam.step()
        adam.zero_grad()
        schedule.step()
        on_step(step, total)
    return trainable.adapter()
