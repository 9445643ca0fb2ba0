"""An arm is one policy with fixed settings on one task. A study plays each arm on its seeds."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from tactful import policies
from tactful.labelled import Labelled
from tactful.policies import recipes
from tactful.process import machine
from tactful.settings import Settings


@dataclass(frozen=True)
class Task:
    name: str
    data: Labelled = field(repr=False)

    @classmethod
    def pooled(cls, name: str, data: Labelled, pool: int | None) -> "Task":
        """Keep a fixed random `pool` of the rows, so that seeds share their cached features."""
        if pool is None:
            return cls(name, data)
        rows = np.random.default_rng(0).permutation(len(data.texts))[:pool]
        return cls(name, Labelled([data.texts[i] for i in rows], [data.toxic[i] for i in rows], []))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.data.texts, self.data.toxic]).encode()).hexdigest()


@dataclass(frozen=True)
class Arm:
    task: Task
    base: Settings
    steps: int
    batch: int
    seeds: range

    def changed(self, **settings: Any) -> "Arm":
        return replace(self, base=self.base.model_copy(update=settings))

    @property
    def policy(self) -> str:
        return self.base.policy

    @cached_property
    def settings(self) -> Settings:
        return recipes.for_task(self.base, self.task.name)

    @cached_property
    def recipe(self) -> dict[str, Any]:
        """Return every setting that the arm's results depend on."""
        if self.policy in policies.GENERATING:
            return recipes.generating(self.settings)
        if self.policy not in policies.PAPER:
            model = policies.load(self.settings).fingerprint
            shown = {"profile", "encoder", "exploration", "risk_ceiling", "half_life", "gamma"}
            return self.settings.model_dump(include=shown, exclude_none=True) | {"model": model}
        resolved = recipes.resolve(self.settings, machine.device(self.settings.device))
        return {"language_model": self.base.language_model, **resolved}

    @cached_property
    def key(self) -> str:
        """Return the hash under which the arm's runs are recorded."""
        parts = [self.policy, self.recipe, self.task.digest, self.steps, self.batch]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
