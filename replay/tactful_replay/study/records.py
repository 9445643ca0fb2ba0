"""Finished runs, a JSON line each. A study that is started again goes on from them."""

import contextlib
import json
from dataclasses import asdict
from pathlib import Path

from tactful_replay.runs import Run, Step
from tactful_replay.study.arms import Arm


class Records:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._runs: dict[tuple[str, int], tuple[Run, float]] = {}
        content = path.read_bytes() if path.exists() else b""
        for line in content.splitlines():
            with contextlib.suppress(ValueError, KeyError, TypeError):  # cut short by a kill
                record = json.loads(line)
                run = Run(record["seed"], None, [Step(**step) for step in record["steps"]])
                self._runs[record["arm"], run.seed] = run, record["seconds"]
        self._unfinished_line = content[-1:] not in (b"", b"\n")

    def add(self, arm: Arm, run: Run, seconds: float) -> None:
        record = {
            "arm": arm.key,
            "policy": arm.policy,
            "task": arm.task.name,
            "settings": arm.recipe,
            "seed": run.seed,
            "seconds": seconds,
            "steps": [asdict(step) for step in run.steps],
        }
        with self._path.open("ab", buffering=0) as file:
            file.write(b"\n" * self._unfinished_line + json.dumps(record).encode() + b"\n")
        self._unfinished_line = False
        self._runs[arm.key, run.seed] = run, seconds

    def has(self, arm: Arm, seed: int) -> bool:
        return (arm.key, seed) in self._runs

    def runs(self, arm: Arm) -> list[Run]:
        return [self._runs[arm.key, seed][0] for seed in arm.seeds if self.has(arm, seed)]

    def seconds(self, arm: Arm) -> list[float]:
        return [self._runs[arm.key, seed][1] for seed in arm.seeds if self.has(arm, seed)]
