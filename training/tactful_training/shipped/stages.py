"""Train the encoder in stages, and prune it after the first."""

import math
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import numpy as np

from tactful.encoder.fingerprints import fingerprint
from tactful.encoder.windowing import WINDOW_TOKENS, Splitter
from tactful_training.encoder import distillation, full_tuning
from tactful_training.encoder.distillation import DistillationPlan
from tactful_training.encoder.full_tuning import GroupedExample, Network, Outputs, Stage
from tactful_training.shipped.mixtures import Mixture
from tactful_training.shipped.real_comments import RealComments
from tactful_training.shipped.rows import OUTPUTS, Row
from tactful_training.shipped.sources import GROUPS

_WEIGHTS = {
    "harm": 2.0,
    "toxicity": 1.5,
    "frown": 1.5,
    "profanity": 0.5,
    "slur": 0.3,
    "sexism": 0.5,
}
LOSS = Outputs(
    weights=[_WEIGHTS.get(name, 1.0) for name in OUTPUTS],
    offset=OUTPUTS.index("toxicity"),
    groups=len(GROUPS) + 1,
)
STAGES = (
    (
        Stage(1.6e-4, 9e-5, anchor=0.4, seed=1),
        Mixture(1.1, labelled=1, written=0.5, other_languages=1, rude_words=1, generated=2000),
    ),
    (
        Stage(2e-4, 1e-4, anchor=0.15, seed=2, kept=0.5),
        Mixture(1.3, labelled=1, written=1, other_languages=1.5, rude_words=2, generated=3000),
    ),
    (
        Stage(1.6e-4, 6e-5, anchor=0.25, seed=3, kept=0.5),
        Mixture(1.4, labelled=1, written=1, other_languages=1.2, rude_words=1.5, generated=3000),
    ),
)
STUDENT = DistillationPlan(heads=8, neurons=1024, pruning_batches=30, steps=300, rows=16, rate=2e-4)

OnStep = Callable[[int, int], None]


def examples(rows: Sequence[Row], split: Splitter) -> list[GroupedExample]:
    """Return the rows that fit in one window, and that say whether they are bad."""
    every = (
        GroupedExample(split.whole(split.words(row.text)), row.vector, GROUPS.get(row.source, 0))
        for row in rows
        if row.targets.keys() & {"harm", "toxicity"}
    )
    return [each for each in every if 2 < len(each.window) <= WINDOW_TOKENS + 2]


def train(
    model: Any, split: Splitter, real: RealComments, scale: float, folder: Path, on_step: OnStep
) -> Network:
    """Train on the share `scale` of each stage's rows.

    Each stage has a checkpoint in `folder`, under a name that depends on all that led to it.
    """
    network, key = None, fingerprint(model.config.to_dict(), astuple(LOSS))
    for number, (stage, mixture) in enumerate(STAGES):
        drawn = examples(real.mixed(mixture.times(scale), stage.seed), split)
        network = network or Network(model, drawn[:: max(1, len(drawn) // 256)], LOSS)
        key = fingerprint(key, astuple(stage), drawn)
        full_tuning.train(network, drawn, stage, folder / f"{key}.safetensors", on_step)
        if number == 0:
            key = fingerprint(key, astuple(STUDENT))
            prune(network, drawn, scale, folder / f"{key}.safetensors", on_step)
    assert network
    return network


def prune(
    network: Network,
    drawn: Sequence[GroupedExample],
    scale: float,
    checkpoint: Path,
    on_step: OnStep,
) -> None:
    """Put a narrower encoder in the network. It follows each output as the loss weighs that."""
    config = network.model.config
    plan = replace(
        STUDENT,
        pruning_batches=math.ceil(scale * STUDENT.pruning_batches),
        heads=min(STUDENT.heads, config.num_attention_heads),
        neurons=min(STUDENT.neurons, config.intermediate_size),
        steps=math.ceil(scale * STUDENT.steps),
    )
    windows, importance = [each.window for each in drawn], np.array(LOSS.weights)
    student = distillation.distil(
        network.model, network.scorer(), importance, windows, plan, checkpoint, on_step
    )
    network.replace(student)
