"""What a batch of 32 costs each fine-tuning policy. Settings come from the environment.

.venv/bin/python benchmarks/updates.py DIR/offensive.csv
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np

from tactful import labelled, policies
from tactful.bandit.policy import Outcome
from tactful.bandit.rewards import Rewards
from tactful.settings import Settings

BATCH, ROUNDS = 32, 3


def measure(name: str, data: labelled.Labelled) -> str:
    policy, rewards = policies.load(Settings(policy=name)), Rewards()
    snapshot, deciding, updating = policy.prior(), [], []
    for start in range(0, BATCH * ROUNDS, BATCH):
        texts, labels = data.texts[start : start + BATCH], data.toxic[start : start + BATCH]
        began = time.perf_counter()
        choices = snapshot.act(
            policy.read(texts), np.random.default_rng(start).spawn(BATCH), rewards
        )
        decided = time.perf_counter()
        batch = [
            Outcome(c.trace, c.action, rewards, toxic if c.action == "publish" else None)
            for c, toxic in zip(choices, labels, strict=True)
        ]
        snapshot, _ = snapshot.update(batch)
        deciding.append(decided - began)
        updating.append(time.perf_counter() - decided)
    size = sum(array.nbytes for array in snapshot.tensors().values()) / 1e6
    decide, update = statistics.median(deciding), statistics.median(updating)
    return f"| `{name}` | {decide:.1f} s | {update:.1f} s | {size:.0f} MB |"


if __name__ == "__main__":
    comments = labelled.read(Path(sys.argv[1]))
    print("| policy | deciding | update | snapshot |\n|---|---|---|---|")
    for policy_name in policies.PAPER:
        print(measure(policy_name, comments), flush=True)
