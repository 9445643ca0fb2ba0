"""Store each finished run as a JSON line, so that a study can resume."""

import contextlib
import json
from dataclasses import asdict
from pathlib import Path

from tactful_replay.runs import Run, Step
from tactful_replay.study.arms import Arm


class RunLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._runs: dict[tuple[str, int], tuple[Run, float]] = {}
        content = path.read_bytes() if path.exists() else b""
        for line in content.splitlines():
            with contextlib.suppress(ValueError, KeyError, TypeError):  # a line cut short
                record = json.loads(line)
                run = Run(record["seed"], None, [Step(**step) for step in record["steps"]])
                self._runs[record["arm"], run.seed] = run, record["seconds"]
        # If a killed process left its line unfinished, the next record must start a new one.
        self._prefix = b"\n" if content and not content.endswith(b"\n") else b""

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
            file.write(self._prefix + json.dumps(record).encode() + b"\n")
        self._prefix = b""
        self._runs[arm.key, run.seed] = run, seconds

    def has(self, arm: Arm, seed: int) -> bool:
        return (arm.key, seed) in self._runs

    def runs(self, arm: Arm) -> list[Run]:
        return [self._runs[arm.key, seed][0] for seed in arm.seeds if self.has(arm, seed)]

    def seconds(self, arm: Arm) -> list[float]:
        return [self._runs[arm.key, seed][1] for seed in arm.seeds if self.has(arm, seed)]
