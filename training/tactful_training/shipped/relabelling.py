"""Predict our own label for the public comments that have none.

The sources disagree on what is bad, and each is silent on most kinds. A small network learns, from
the comments that we did label, what each source's labels mean under our policy. It also weighs two
teachers that make unlike mistakes: the runs of tokens and, in English, the model of 0.2.0.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from tactful.bandit.policy import Array
from tactful.bandit.posterior import sigmoid
from tactful.bandit.scores import NAMES
from tactful.encoder.frozen import Encoder
from tactful_training.shipped.rows import OUTPUTS, Row, Targets
from tactful_training.shipped.sources import SOURCES

PREDICTED = ("harm", "frown", *NAMES)
HIDDEN, EPOCHS, BATCH, RATE = 96, 10, 256, 4e-3
OURS = 0.8  # the weight of our own label's harm, against the predicted one
LEAST_LABELLED = 100
COMPLAINT, COMPLAINT_OFFSET = -1, 1.5  # that output of 0.2.0, and what undoes its everyday rate

_SOURCES = {source.name: number for number, source in enumerate(SOURCES)}


def english_logits(teacher: Encoder, rows: Sequence[Row]) -> Array:
    """Return the teacher's logits for each row's first window, or zeros in another language."""
    logits = np.zeros((len(rows), teacher.adapter.score_count))
    english = np.flatnonzero([row.language == "en" for row in rows])
    for start in range(0, len(english), 1024):
        places = english[start : start + 1024]
        windows = [teacher.split.opening(rows[place].text) for place in places]
        logits[places] = [part.scores for part in teacher.parts(windows)]
    return logits


def _evidence(rows: Sequence[Row], logits: Array) -> torch.Tensor:
    given = np.array([row.vector for row in rows])
    source = np.eye(len(SOURCES), dtype="f")[[_SOURCES[row.source] for row in rows]]
    label = np.nan_to_num(given[:, [OUTPUTS.index("toxicity")]])
    about = [(row.language == "en", np.log(len(row.text)) - 4) for row in rows]
    columns = [np.nan_to_num(given), np.isnan(given), source, source * label, about]
    return torch.tensor(np.hstack([*columns, np.arcsinh(logits) / 2]), dtype=torch.float32)


def _predict(rows: Sequence[Row], logits: Array, ours: Sequence[Targets | None]) -> Array:
    """Return each row's `PREDICTED`. `logits` are the teachers', and `ours` the labels."""
    X = _evidence(rows, logits)
    labelled = X[[targets is not None for targets in ours]]
    Y = torch.tensor([[targets[name] for name in PREDICTED] for targets in ours if targets])
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(X.shape[1], HIDDEN), nn.GELU(), nn.Linear(HIDDEN, Y.shape[1]))
    adam = torch.optim.AdamW(network.parameters(), RATE, weight_decay=0.05)
    batches = [b for _ in range(EPOCHS) for b in torch.randperm(len(Y)).split(BATCH)]
    schedule = torch.optim.lr_scheduler.LinearLR(adam, 1, 0, len(batches))
    for batch in batches:
        nn.functional.binary_cross_entropy_with_logits(
            network(labelled[batch]), Y[batch]
        ).backward()
        adam.step()
        adam.zero_grad()
        schedule.step()
    return np.asarray(network(X).sigmoid().detach())


def relabelled(
    rows: Sequence[Row], english: Array, grams: Array, ours: Sequence[Targets | None]
) -> list[Row]:
    """Return the rows with our labels, or else the predicted ones, and the teacher's tone.

    A source of which we labelled too few keeps its own targets.
    """
    predicted = _predict(rows, np.hstack([english, grams]), ours)
    labelled = Counter(row.source for row, targets in zip(rows, ours, strict=True) if targets)
    complaints = sigmoid(english[:, COMPLAINT] + COMPLAINT_OFFSET).tolist()
    made = []
    for row, guess, own, complaint in zip(rows, predicted, ours, complaints, strict=True):
        targets = dict(zip(PREDICTED, guess.tolist(), strict=True))
        if own:
            targets = own | {"harm": OURS * own["harm"] + (1 - OURS) * targets["harm"]}
        elif labelled[row.source] < LEAST_LABELLED:
            targets = {}
        tone = {"complaint": complaint} if row.language == "en" else {}
        made.append(replace(row, targets={**tone, **row.targets, **targets}))
    return made
