"""Train a pruned encoder, the student, to give the token vectors of the whole one.

The student keeps the teacher's width and vocabulary, so the teacher's scorer works on it too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from tactful.bandit.policy import Array
from tactful.encoder.windowing import Window
from tactful_training.encoder import checkpoints, pruning
from tactful_training.encoder.unlabelled import Batch, Batches, Loss

DAMPING = 0.1  # as a share of the median variance of a layer's inputs


@dataclass(frozen=True)
class DistillationPlan:
    heads: int  # in each layer's attention
    neurons: int  # in each feed-forward layer
    pruning_batches: int
    steps: int
    rows: int  # in a batch
    rate: float
    seed: int = 0


class _Whitened(nn.Module):
    """What lets a linear layer learn as if its inputs were uncorrelated, in fewer steps."""

    start: Tensor
    basis: Tensor

    def __init__(self, weight: Tensor, inputs: Tensor) -> None:
        super().__init__()
        variances, axes = torch.linalg.eigh(inputs.T @ inputs)
        self.register_buffer("start", weight.detach().clone())
        scales = (variances.clamp(0) / variances.median() + DAMPING).rsqrt()
        self.register_buffer("basis", (axes * scales).T.contiguous())

    def forward(self, change: Tensor) -> Tensor:
        return self.start + change @ self.basis

    def right_inverse(self, weight: Tensor) -> Tensor:
        return torch.zeros_like(weight)


def _whiten(model: Any, sample: Batch) -> list[nn.Linear]:
    """Put `_Whitened` on each linear layer of the encoder, and return those layers."""
    seen: dict[nn.Module, Tensor] = {}
    linears = [each for each in model.encoder.modules() if isinstance(each, nn.Linear)]
    hooks = [
        linear.register_forward_pre_hook(lambda module, given: seen.update({module: given[0]}))
        for linear in linears
    ]
    sample.states(model)
    for linear, hook in zip(linears, hooks, strict=True):
        hook.remove()
        whitened = _Whitened(linear.weight, seen[linear].flatten(0, 1).float())
        parametrize.register_parametrization(linear, "weight", whitened)
    return linears


def distil(
    teacher: Any,
    scorer: Array,
    importance: Array,
    windows: Sequence[Window],
    plan: DistillationPlan,
    checkpoint: Path,
    on_step: Callable[[int, int], None],
) -> Any:
    """Return the trained student, going on from the checkpoint if there is one."""
    teacher.requires_grad_(False)
    batches = Batches(windows, teacher.device, plan.seed)
    sample = batches.draw(4 * plan.rows)
    loss = Loss(teacher, scorer, importance, sample)
    drawn = [batches.draw(plan.rows) for _ in range(plan.pruning_batches)]
    student = pruning.prune(teacher, loss, drawn, plan.heads, plan.neurons)
    linears = _whiten(student, sample)
    trained = list(student.encoder.requires_grad_().parameters())
    optimiser = torch.optim.Adam(trained, betas=(0.9, 0.99), fused=True)
    for step, warm in checkpoints.steps(student, plan.steps, checkpoint):
        loss(student, batches.draw(plan.rows, step)).backward()
        nn.utils.clip_grad_norm_(trained, 1.0)
        optimiser.param_groups[0]["lr"] = plan.rate * warm * (1 - (step - 1) / plan.steps)
        optimiser.step()
        optimiser.zero_grad()
        on_step(step, plan.steps)
    for linear in linears:
        parametrize.remove_parametrizations(linear, "weight")
    return student.requires_grad_(False)
