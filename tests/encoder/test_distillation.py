import numpy as np
import pytest
import torch

from tactful.encoder.backends import batches
from tactful.encoder.backends.torch_fp32 import load_model
from tactful.encoder.model_files import locate
from tactful.encoder.training import checkpoints, distillation
from tactful.encoder.training.distillation import Batches, Plan
from tests.support import KIND, ORDINARY, RUDE

PLAN = Plan(layers=2, inner=24, steps=40, rows=2, rate=3e-3)
SCORER = np.random.default_rng(0).normal(0, 0.2, (33, 2)).astype("f")


@pytest.fixture
def teacher(small_encoder):
    model = load_model(locate(str(small_encoder))).requires_grad_(False)
    for name, weights in model.encoder.named_parameters():
        weights *= 5 if "dense.weight" in name else 1  # Random layers do next to nothing.
    return model


@pytest.fixture(scope="module")
def windows(small):
    return small.encoder.split.all(KIND + RUDE + ORDINARY)


def test_a_window_in_a_row_is_read_as_it_is_alone(teacher, windows):
    batch = Batches(windows, teacher.embeddings.word_embeddings.weight, 0).draw(2)
    for ids, places, states in zip(batch.ids, batch.positions, batch.states(teacher), strict=True):
        starts = (places == 0).nonzero()[1:, 0]
        assert len(starts) > 1
        for window, read in zip(ids.tensor_split(starts), states.tensor_split(starts), strict=True):
            assert (window[0], window[-1]) == (windows[0][0], windows[0][-1])
            alone = teacher(input_ids=window[None]).last_hidden_state[0]
            np.testing.assert_allclose(read, alone, atol=0.15)  # Some processors use bf16.


def test_the_student_comes_nearer_to_the_teacher_and_a_break_loses_no_step(
    teacher, windows, tmp_path, monkeypatch
):
    def error(student):
        ids, mask = map(torch.from_numpy, batches.pad(windows))
        given, wanted = (model(ids, mask).last_hidden_state for model in (student, teacher))
        return (given - wanted)[mask.bool()].square().mean().item()

    def distil(on_step):
        arguments = teacher, SCORER, np.ones(2), windows, PLAN, tmp_path / "checkpoint"
        return distillation.distil(*arguments, on_step)

    monkeypatch.setattr(checkpoints, "CHECKPOINT_S", 0)
    with pytest.raises(ZeroDivisionError):
        distil(lambda step, _: 1 / (4 - step))
    monkeypatch.undo()
    steps = []
    student = distil(lambda step, _: steps.append(step))
    assert steps == list(range(4, PLAN.steps + 1))
    assert [layer.output.dense.weight.shape for layer in student.encoder.layer] == [(32, 24)] * 2
    sample = Batches(windows, teacher.embeddings.word_embeddings.weight, 0).draw(2)
    assert error(student) < 0.8 * error(distillation.cut(teacher, PLAN, sample))
