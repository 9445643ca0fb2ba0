"""These tests prune a small random encoder, and train it."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tactful.encoder import packed
from tactful.encoder.backends import batches
from tactful.encoder.backends.torch_fp32 import load_model
from tactful.encoder.model_files import locate
from tactful_training.encoder import checkpoints, distillation, pruning
from tactful_training.encoder.distillation import DistillationPlan
from tactful_training.encoder.unlabelled import Batches, Loss
from tests.support import KIND, ORDINARY, RUDE

PLAN = DistillationPlan(heads=1, neurons=24, pruning_batches=2, steps=40, rows=2, rate=2e-3)
SCORER = np.random.default_rng(0).normal(0, 0.2, (33, 2)).astype("f")


@pytest.fixture
def teacher(small_encoder):
    model = load_model(locate(str(small_encoder))).requires_grad_(False)
    model.pooler = None
    for weights in model.encoder.parameters():
        weights *= 8 if weights.ndim == 2 else 1  # Random layers do next to nothing.
    return model


@pytest.fixture(scope="module")
def windows(small):
    return small.encoder.split.all(KIND + RUDE + ORDINARY)


@pytest.fixture
def draw(teacher, windows):
    return Batches(windows, teacher.device, 0).draw


def pruned(teacher, draw, heads, neurons):
    loss = Loss(teacher, SCORER, np.ones(2), draw(4))
    return pruning.prune(teacher, loss, [draw(4), draw(4)], heads, neurons)


def states(model, windows):
    ids, mask = map(torch.from_numpy, batches.pad(windows))
    return model(ids, mask).last_hidden_state[mask.bool()]


def error(student, teacher, windows):
    return (states(student, windows) - states(teacher, windows)).square().mean().item()


def test_a_window_in_a_row_is_read_as_it_is_alone(teacher, windows, draw):
    batch = draw(2)
    for ids, places, row in zip(batch.ids, batch.positions, batch.states(teacher), strict=True):
        starts = (places == 0).nonzero()[1:, 0]
        assert len(starts) > 1
        for window, read in zip(ids.tensor_split(starts), row.tensor_split(starts), strict=True):
            assert (window[0], window[-1]) == (windows[0][0], windows[0][-1])
            alone = teacher(input_ids=window[None]).last_hidden_state[0]
            assert (read - alone).square().mean() < 0.005  # Some processors use bf16.


def test_pruning_removes_what_is_idle_or_repeated_and_loses_nothing(teacher, windows, draw):
    whole = states(teacher, windows)
    for layer in teacher.encoder.layer:
        layer.attention.output.dense.weight[:, :16] = 0
        layer.intermediate.dense.weight[32:] = layer.intermediate.dense.weight[:32]
    assert (states(teacher, windows) - whole).square().mean() > 0.1
    student = pruned(teacher, draw, heads=1, neurons=32)
    assert error(student, teacher, windows) < 0.002
    assert error(pruned(teacher, draw, heads=1, neurons=16), teacher, windows) > 0.02


def test_a_pruned_encoder_is_saved_and_loaded_in_its_shape(teacher, windows, draw, small, tmp_path):
    student = pruned(teacher, draw, heads=1, neurons=24)
    weights = {name: value.numpy() for name, value in student.state_dict().items()}
    files = packed.save(
        tmp_path, student.config.to_dict(), weights, small.encoder.files.tokenizer()
    )
    assert packed.attention_shape(files.config) == (1, 16)
    assert error(load_model(files), student, windows) < 0.002


def test_training_brings_the_student_nearer_and_a_break_loses_no_step(
    teacher, windows, tmp_path, monkeypatch
):
    def distil(plan, name, on_step):
        arguments = teacher, SCORER, np.ones(2), windows, plan, tmp_path / name
        return distillation.distil(*arguments, on_step)

    monkeypatch.setattr(checkpoints, "CHECKPOINT_S", 0)
    with pytest.raises(ZeroDivisionError):
        distil(PLAN, "trained", lambda step, _: 1 / (4 - step))
    monkeypatch.undo()
    steps = []
    student = distil(PLAN, "trained", lambda step, _: steps.append(step))
    assert steps == list(range(4, PLAN.steps + 1))
    assert [layer.output.dense.weight.shape for layer in student.encoder.layer] == [(32, 24)] * 3
    untrained = distil(replace(PLAN, steps=0), "untrained", None)
    assert error(student, teacher, windows) < 0.95 * error(untrained, teacher, windows)
