"""Train the English encoder in two stages, and prune it to half its cost."""

import math
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import torch

from tactful.cleaning import Reader
from tactful.encoder import packed
from tactful.encoder.adapter import Adapter, Example
from tactful.encoder.backends.torch_fp32 import load_model
from tactful.encoder.fingerprints import fingerprint
from tactful.encoder.model_files import ModelFiles
from tactful.encoder.windowing import WINDOW_TOKENS, Splitter
from tactful.prior.file import layers_of
from tactful.process import machine
from tactful.settings import Settings
from tactful_training.encoder import distillation, full_tuning
from tactful_training.encoder.full_tuning import Network, Stage
from tactful_training.shipped.mixtures import Data
from tactful_training.shipped.rows import OUTPUTS, Row
from tactful_training.shipped.start import WEIGHTS

# Each stage has its share of the public quotas, its repeats of the written comments, and its number
# of generated sentences. The first teaches abuse broadly, and the second what an everyday site is.
STAGES = (
    (Stage(first_rate=2e-4, last_rate=6e-5, anchor=1.0, seed=1), 1.0, 0, 5000),
    (Stage(first_rate=1.3e-4, last_rate=1e-5, anchor=1.0, seed=2), 0.25, 1.8, 2000),
)
STUDENT = distillation.DistillationPlan(
    heads=6, neurons=704, pruning_batches=40, steps=2200, rows=16, rate=3e-4
)
# The student follows these scores most closely: those that a new community weighs, and the tone.
IMPORTANCE = WEIGHTS | {"complaint": 3.0}


def examples(rows: Sequence[Row], split: Splitter) -> list[Example]:
    """Return the rows that fit in one window."""
    every = (Example(split.whole(split.words(row.text)), row.vector) for row in rows)
    return [each for each in every if 2 < len(each.window) <= WINDOW_TOKENS + 2]


def train(
    settings: Settings,
    base: ModelFiles,
    reader: Reader,
    data: Data,
    scale: float,
    on_step: Callable[[int, int], None],
) -> tuple[ModelFiles, Adapter]:
    """Write the trained encoder into the cache, and return it with its scorer.

    `scale` is the share of the rows to train on. Each stage has a checkpoint in the cache, under a
    name that depends on all that led to it.
    """
    torch.set_num_threads(settings.threads or machine.cores())
    tokenizer = packed.with_isolated_unknowns(base.tokenizer())
    split = Splitter(tokenizer, reader)
    model = load_model(base, num_hidden_layers=layers_of(base)).to(machine.device(settings.device))
    network, key = None, base.digest
    for stage, share, repeats, generated in STAGES:
        rows = data.draw(scale * share, scale * repeats, round(scale * generated), stage.seed)
        drawn = examples(rows, split)
        network = network or Network(model, drawn[:: max(1, len(drawn) // 256)])
        key = fingerprint(key, astuple(stage), drawn)
        checkpoint = settings.cache_dir / "training" / f"{key}.safetensors"
        full_tuning.train(network, drawn, stage, checkpoint, on_step)
    assert network
    files = ModelFiles(settings.cache_dir / "training" / key)
    if files.missing:
        packed.save(files.folder, model.config.to_dict(), network.weights(), tokenizer)
    return files, Adapter({}, network.scorer())


def distil(
    settings: Settings,
    teacher: ModelFiles,
    adapter: Adapter,
    reader: Reader,
    data: Data,
    scale: float,
    out: Path,
    on_step: Callable[[int, int], None],
) -> ModelFiles:
    """Write the small encoder into the folder `out`, and return it. The adapter fits it too.

    `scale` is the share of the texts and of the batches.
    """
    tokenizer = teacher.tokenizer()
    windows = Splitter(tokenizer, reader).all(data.unlabelled(scale, STUDENT.seed))
    plan = replace(
        STUDENT,
        pruning_batches=math.ceil(scale * STUDENT.pruning_batches),
        heads=min(STUDENT.heads, teacher.config["num_attention_heads"]),
        neurons=min(STUDENT.neurons, teacher.config["intermediate_size"]),
        steps=math.ceil(scale * STUDENT.steps),
    )
    key = fingerprint(teacher.digest, adapter.digest, astuple(plan), windows)
    checkpoint = settings.cache_dir / "training" / f"{key}.safetensors"
    model = load_model(teacher).to(machine.device(settings.device))
    importance = np.array([1 + IMPORTANCE.get(name, 0) for name in OUTPUTS])
    student = distillation.distil(
        model, adapter.scorer, importance, windows, plan, checkpoint, on_step
    )
    weights = {name: value.cpu().numpy() for name, value in student.state_dict().items()}
    return packed.save(out, student.config.to_dict(), weights, tokenizer)
