"""Measure what a batch of 32 costs each policy that fine-tunes."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tactful import policies
from tactful.bandit.policy import Choice, Outcome
from tactful.labelled import Labelled
from tactful.settings import Settings
from tactful_replay.bench import markdown
from tactful_replay.runs import BATCH, REWARDS
from tactful_replay.tasks import read

ROUNDS = 3


class TimedPolicy:
    """What plays a policy on rewards alone, and times its decisions and its updates."""

    def __init__(self, name: str, data: Labelled, learns: bool = True) -> None:
        self._policy = policies.load(Settings(policy=name))
        self._data, self._learns = data, learns
        self.snapshot = self._policy.prior()
        self.seconds: list[tuple[float, float]] = []  # to decide and to update, by step

    def step(self, rows: Sequence[int], rng: np.random.Generator) -> list[Choice]:
        started = time.perf_counter()
        contexts = self._policy.read([self._data.texts[row] for row in rows])
        choices = self.snapshot.act(contexts, rng.spawn(len(rows)), REWARDS)
        decided = time.perf_counter()
        if self._learns:
            batch = []
            for choice, row in zip(choices, rows, strict=True):
                toxic = self._data.toxic[row] if choice.action == "publish" else None
                batch.append(Outcome(choice.trace, choice.action, REWARDS, toxic))
            self.snapshot, _ = self.snapshot.update(batch)
        self.seconds.append((decided - started, time.perf_counter() - decided))
        return choices


def run(file: Path) -> None:
    data = read(file, at_least=BATCH * ROUNDS)
    markdown.header("policy", "deciding", "update", "snapshot")
    for name in policies.PAPER:
        policy = TimedPolicy(name, data)
        for start in range(0, BATCH * ROUNDS, BATCH):
            policy.step(range(start, start + BATCH), np.random.default_rng(start))
        size = sum(array.nbytes for array in policy.snapshot.tensors().values()) / 1e6
        medians = (f"{seconds:.1f} s" for seconds in np.median(policy.seconds, 0))
        markdown.row(f"`{name}`", *medians, f"{size:.0f} MB")
        del policy  # before the next language model is loaded
