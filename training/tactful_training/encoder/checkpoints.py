"""A checkpoint holds a network's weights and its step, so that a long training can go on."""

import time
from collections.abc import Iterator
from pathlib import Path

import safetensors.torch
import torch
from torch import nn

CHECKPOINT_S = 120


def steps(network: nn.Module, total: int, checkpoint: Path) -> Iterator[tuple[int, float]]:
    """Yield each step that is left, with the share of the learning rate that warming up allows.

    The network starts from the checkpoint if there is one, and is saved to it between steps. The
    optimiser's averages start afresh after a break, so the warm-up does too.
    """
    done, saved_at = _resume(network, checkpoint), time.monotonic()
    for step in range(done + 1, total + 1):
        yield step, min(1, (step - done) / (0.03 * total + 1))
        if step == total or time.monotonic() > saved_at + CHECKPOINT_S:
            _save(network, step, checkpoint)
            saved_at = time.monotonic()


def _resume(network: nn.Module, checkpoint: Path) -> int:
    """Load the checkpoint, if there is one, and return the number of steps that are done."""
    if not checkpoint.exists():
        return 0
    tensors = safetensors.torch.load_file(checkpoint)
    step = int(tensors.pop("step"))
    network.load_state_dict(tensors)
    return step


def _save(network: nn.Module, step: int, checkpoint: Path) -> None:
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    partial = checkpoint.with_suffix(".partial")
    safetensors.torch.save_file(network.state_dict() | {"step": torch.tensor(step)}, partial)
    partial.replace(checkpoint)
