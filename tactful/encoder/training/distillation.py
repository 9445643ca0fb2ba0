"""This module trains a small BERT encoder, the student, to give a larger one's token vectors.

The student keeps the teacher's width and vocabulary, so the teacher's scorer works on it too. No
labels are needed. Words are swapped at random, so that it also learns those that the texts lack.
"""

import copy
import itertools
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tactful.bandit.policy import Array
from tactful.encoder.training import checkpoints
from tactful.encoder.training.fine_tuning import has_bf16
from tactful.encoder.windowing import WINDOW_TOKENS, Window

ROW_TOKENS = 160
LONG_SHARE = 0.12  # Most comments are short, so this share of long windows is made from them.
NEIGHBOURS = 48  # A swapped word becomes one of so many that are nearest to it, or any word.
MOST_NEAR, MOST_ANY = 0.4, 0.08  # These are the largest shares of a row that get each swap.
POOLED_WEIGHT, SCORES_WEIGHT, TOKEN_SCORES_WEIGHT = 2.0, 2.0, 1.0


@dataclass(frozen=True)
class Plan:
    layers: int
    inner: int  # the width of each feed-forward layer
    steps: int
    rows: int  # in a batch
    rate: float
    seed: int = 0
    muon: bool = True
    words: float = 1.0


@dataclass(frozen=True)
class Batch:
    """Each row holds several windows end to end, which do not attend to each other."""

    ids: Tensor
    positions: Tensor
    together: Tensor  # for each pair of a row's tokens, whether they are in the same window

    def states(self, model: Any) -> Tensor:
        device = self.ids.device
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device)):
            output = model(
                input_ids=self.ids,
                attention_mask=self.together[:, None],
                token_type_ids=torch.zeros_like(self.ids),
                position_ids=self.positions,
            )
        states: Tensor = output.last_hidden_state
        return states.float()


class Batches:
    """This draws batches on the device that holds `words`, the teacher's word embeddings."""

    def __init__(self, windows: Sequence[Window], words: Tensor, seed: int) -> None:
        self._device = words.device
        self._open, self._close = windows[0][0], windows[0][-1]
        ids = np.fromiter(itertools.chain.from_iterable(_with_long(windows, seed)), np.int64)
        self._ids = torch.from_numpy(ids).to(self._device)
        self._starts = (self._ids == self._open).nonzero()[:, 0]
        self._generator = torch.Generator(self._device).manual_seed(seed)
        unit = nn.functional.normalize(words.detach() - words.detach().mean(0))
        nearest = [(some @ unit.T).topk(NEIGHBOURS).indices for some in unit.split(1024)]
        self._near = torch.cat(nearest)

    def draw(self, rows: int) -> Batch:
        places = torch.arange(ROW_TOKENS, device=self._device)
        starts = self._starts[self._below(len(self._starts), rows, 1)]
        ids = self._ids[(starts + places) % len(self._ids)]
        ids[:, -1] = self._close  # The row's last window is cut short.
        opens = ids == self._open
        window = opens.cumsum(1)
        positions = places - (opens * places).cummax(1).values
        return Batch(self._swapped(ids), positions, window[:, :, None] == window[:, None])

    def _swapped(self, ids: Tensor) -> Tensor:
        strength = self._uniform(len(ids), 1) * 2 - 1  # Half of the rows stay as they are.
        chance = self._uniform(*ids.shape)
        new = ids.where(
            chance > MOST_NEAR * strength, self._near[ids, self._below(NEIGHBOURS, *ids.shape)]
        )
        new = new.where(chance > MOST_ANY * strength, self._below(len(self._near), *ids.shape))
        return ids.where(self._is_special(ids) | self._is_special(new), new)

    def _is_special(self, ids: Tensor) -> Tensor:
        return (ids == self._open) | (ids == self._close)

    def _uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._generator, device=self._device)

    def _below(self, limit: int, *shape: int) -> Tensor:
        return torch.randint(limit, shape, generator=self._generator, device=self._device)


def _with_long(windows: Sequence[Window], seed: int) -> list[Window]:
    """Return the windows and some long ones, each joined from several, in random order."""
    rng, every = random.Random(seed), list(windows)
    for first in rng.sample(windows, round(LONG_SHARE * len(windows))):
        joined, least = first[:-1], rng.randint(WINDOW_TOKENS // 2, WINDOW_TOKENS)
        while len(joined) < least:
            joined += rng.choice(windows)[1:-1]
        every.append([*joined[: WINDOW_TOKENS + 1], first[-1]])
    rng.shuffle(every)
    return every


class Loss:
    """This measures a student's distance from the teacher, in all that is read from an encoder.

    That is each token's vector and logits, and each window's mean vector and scores.
    """

    def __init__(self, teacher: Any, scorer: Array, importance: Array, sample: Batch) -> None:
        """Take the scales from the sample. `importance` has a weight for each score."""
        self._teacher = teacher
        states = sample.states(teacher)
        self._scorer = states.new_tensor(scorer)
        self._importance = states.new_tensor(importance / importance.sum())
        together = sample.together.float()
        self._spread = states.std((0, 1))
        self._pooled_spread = (together @ states / together.sum(2, keepdim=True)).std((0, 1))

    def __call__(self, student: Any, batch: Batch) -> Tensor:
        given, wanted = batch.states(student), batch.states(self._teacher)
        together = batch.together.float()
        lengths = together.sum(2, keepdim=True)
        logits = [each @ self._scorer[:-1] + self._scorer[-1] for each in (given, wanted)]
        scores = [(together @ each.clamp(-40, 40).exp()).log() for each in logits]
        # Every token holds its window's figures, so a short window needs more weight for each.
        weights = lengths.rsqrt() / lengths.rsqrt().mean()
        error = given - wanted
        return (
            (error / self._spread).square().mean()
            + POOLED_WEIGHT
            * (weights * (together @ error / lengths / self._pooled_spread).square()).mean()
            + SCORES_WEIGHT * (weights[..., 0] * self._apart(*scores)).mean()
            + TOKEN_SCORES_WEIGHT * self._apart(*logits).mean()
        )

    def _apart(self, given: Tensor, wanted: Tensor) -> Tensor:
        """Compare logits so that an error counts most near 0, where decisions change."""
        return (given.asinh() - wanted.asinh()).square() @ self._importance


@torch.no_grad()
def cut(teacher: Any, plan: Plan, sample: Batch) -> Any:
    """Return an untrained student: evenly spaced layers, each with its most active neurons."""
    student = copy.deepcopy(teacher)
    student.config.num_hidden_layers, student.config.intermediate_size = plan.layers, plan.inner
    activity: dict[nn.Module, Tensor] = {}

    def record(module: nn.Module, _: object, output: Tensor) -> None:
        activity[module] = output.float().std((0, 1))

    layers = student.encoder.layer
    hooks = [layer.intermediate.register_forward_hook(record) for layer in layers]
    student.config.num_hidden_layers = len(layers)
    sample.states(student)
    student.config.num_hidden_layers = plan.layers
    for layer, hook in zip(layers, hooks, strict=True):
        hook.remove()
        inner, outer = layer.intermediate.dense, layer.output.dense
        kept = (activity[layer.intermediate] * outer.weight.norm(dim=0)).topk(plan.inner).indices
        inner.weight, inner.bias = nn.Parameter(inner.weight[kept]), nn.Parameter(inner.bias[kept])
        outer.weight = nn.Parameter(outer.weight[:, kept])
    spaced = np.linspace(0, len(layers) - 1, plan.layers).round().astype(int)
    student.encoder.layer = nn.ModuleList(layers[index] for index in spaced)
    return student.requires_grad_(True)


def distil(
    teacher: Any,
    scorer: Array,
    importance: Array,
    windows: Sequence[Window],
    plan: Plan,
    checkpoint: Path,
    on_step: Callable[[int, int], None],
) -> Any:
    """Return the trained student, going on from the checkpoint if there is one."""
    teacher.requires_grad_(False)
    batches = Batches(windows, teacher.embeddings.word_embeddings.weight, plan.seed)
    sample = batches.draw(plan.rows)
    student, loss = cut(teacher, plan, sample), Loss(teacher, scorer, importance, sample)
    matrices = [each for each in student.encoder.parameters() if each.ndim == 2]
    words = student.embeddings.word_embeddings.weight
    others = [e for e in student.parameters() if all(e is not m for m in [*matrices, words])]
    optimisers = (
        torch.optim.Muon(matrices, weight_decay=0.01, adjust_lr_fn="match_rms_adamw")
        if plan.muon
        else torch.optim.AdamW(matrices, betas=(0.9, 0.99), fused=True),
        torch.optim.Adam(
            [{"params": others}, {"params": [words], "times": plan.words}],
            betas=(0.9, 0.99),
            fused=True,
        ),
    )
    for step, warm in checkpoints.steps(student, plan.steps, checkpoint):
        loss(student, batches.draw(plan.rows)).backward()
        nn.utils.clip_grad_norm_(student.parameters(), 1.0)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = (
                    plan.rate * warm * (1 - (step - 1) / plan.steps) * group.get("times", 1)
                )
            optimiser.step()
            optimiser.zero_grad()
        on_step(step, plan.steps)
    return student
