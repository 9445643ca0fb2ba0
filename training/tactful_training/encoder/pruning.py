"""Make a BERT encoder narrower, by removing attention heads and feed-forward neurons.

Each sublayer loses those that the others can best make up for (Optimal Brain Surgeon, Hassibi and
Stork 1993, on whole heads and neurons as in ZipLM, Kurtic et al. 2023). Its output weights are then
solved by least squares, so that they also correct the errors of the sublayers before it.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from tactful.encoder import packed
from tactful_training.encoder.unlabelled import Batch, Loss

RIDGE = 3e-3  # as a share of the inputs' mean variance


@dataclass(frozen=True)
class _Sublayer:
    """One layer's attention, or its feed-forward network."""

    layer: Any
    is_attention: bool

    @property
    def inputs(self) -> list[nn.Linear]:
        heads = self.layer.attention.self
        feed_forward = [self.layer.intermediate.dense]
        return [heads.query, heads.key, heads.value] if self.is_attention else feed_forward

    @property
    def output(self) -> Any:
        return self.layer.attention.output if self.is_attention else self.layer.output

    @property
    def unit(self) -> int:
        """Return how many activations a head or a neuron has."""
        return int(self.layer.attention.self.attention_head_size) if self.is_attention else 1

    def activations(self, x: Tensor, batch: Batch) -> Any:
        if self.is_attention:
            return self.layer.attention.self(x, attention_mask=batch.together[:, None])[0]
        return self.layer.intermediate(x)


def _sublayers(model: Any) -> list[_Sublayer]:
    return [_Sublayer(layer, kind) for layer in model.encoder.layer for kind in (True, False)]


@torch.no_grad()
def prune(teacher: Any, loss: Loss, batches: Sequence[Batch], heads: int, neurons: int) -> Any:
    """Return a copy of the encoder with so many heads and neurons in each layer."""
    student = copy.deepcopy(teacher)
    student.config.update({packed.HEADS: heads, "intermediate_size": neurons})
    wanted = given = [batch.embedded(teacher) for batch in batches]
    sensitivities = _sensitivities(teacher, loss, batches)
    for old, new, G in zip(_sublayers(teacher), _sublayers(student), sensitivities, strict=True):
        before = list(map(old.activations, wanted, batches))
        sums = [x + old.output.dense(each) for x, each in zip(wanted, before, strict=True)]
        count = heads if old.is_attention else neurons
        kept = _kept(old.output.dense.weight, _covariance(_rows(before)), G, old.unit, count)
        for linear in new.inputs:
            linear.weight.data, linear.bias.data = linear.weight[kept], linear.bias[kept]
            linear.out_features = len(kept)
        after = list(map(new.activations, given, batches))
        _refit(new.output.dense, kept, _rows(after), _rows(sums) - _rows(given))
        wanted, given = list(map(old.output.LayerNorm, sums)), list(map(new.output, after, given))
    return student


@torch.enable_grad()
def _sensitivities(model: Any, loss: Loss, batches: Sequence[Batch]) -> Tensor:
    """Return a matrix G for each sublayer, such that an error e in its output costs about e·G·e."""
    matrices = []
    for batch in batches:
        x, outputs = batch.embedded(model).requires_grad_(), []
        for sublayer in _sublayers(model):
            outputs.append(sublayer.output.dense(sublayer.activations(x, batch)))
            x = sublayer.output.LayerNorm(x + outputs[-1])
        probe = torch.stack([(v * batch.noise(v)).sum() for v in loss.views(x, batch)]).sum()
        gradients = torch.stack(torch.autograd.grad(probe, outputs)).flatten(1, 2)
        matrices.append(gradients.mT @ gradients)
    return torch.stack(matrices).mean(0)


def _kept(W: Tensor, covariance: Tensor, G: Tensor, unit: int, count: int) -> Tensor:
    """Remove the cheapest head or neuron until `count` are left, and return their columns of W."""
    inverse = covariance.inverse().float()
    values, vectors = torch.linalg.eigh(G)
    W = (vectors * values.clamp(0).sqrt()).T @ W
    columns = torch.arange(len(inverse), device=W.device).view(-1, unit)
    while len(columns) > count:
        blocks, weights = inverse[columns[:, :, None], columns[:, None]], W.T[columns]
        cheapest = int((weights * (blocks.inverse() @ weights)).sum((1, 2)).argmin())
        gone = columns[cheapest]
        replacement = blocks[cheapest].inverse() @ inverse[gone]
        W.addmm_(W[:, gone], replacement, alpha=-1)
        inverse.addmm_(inverse[:, gone], replacement, alpha=-1)
        columns = torch.cat([columns[:cheapest], columns[cheapest + 1 :]])
    return columns.flatten()


def _refit(linear: nn.Linear, kept: Tensor, X: Tensor, Y: Tensor) -> None:
    """Make the layer give Y from X, by a ridge regression that starts at its kept columns."""
    W, centred = linear.weight[:, kept], X - X.mean(0)
    missing = centred.T @ (Y - X @ W.T) / len(X)
    W = W + torch.linalg.solve(_covariance(X), missing.double()).float().T
    linear.weight.data, linear.bias.data = W, Y.mean(0) - W @ X.mean(0)
    linear.in_features = len(kept)


def _covariance(X: Tensor) -> Tensor:
    covariance = X.T.cov().double()
    covariance.diagonal().add_(RIDGE * covariance.diagonal().mean())
    return covariance


def _rows(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat(list(tensors)).flatten(0, 1)
