"""List a study's arms: the search, the main comparison and three ablations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tactful import policies
from tactful.settings import Settings
from tactful_replay.study import hyperparameters
from tactful_replay.study.arms import Arm, Task

ABLATIONS = ("dropout", "scratch", "size")
DROPOUT_RATES = (0.05, 0.1, 0.2, 0.4)


@dataclass(frozen=True)
class Design:
    settings: Settings
    policies: Sequence[str]
    tasks: Sequence[Task]
    seeds: int
    steps: int
    batch: int
    tuning_seeds: int  # of the hyperparameter search
    tuning_steps: int  # of the hyperparameter search
    ablations: Sequence[str]
    scratch_seeds: int
    sizes: Sequence[str]

    def _task(self, name: str) -> Task:
        """Return the named task, which the paper used, or the first if the study lacks it."""
        return next((task for task in self.tasks if task.name == name), self.tasks[0])

    def _arm(self, policy: str, task: Task) -> Arm:
        arm = Arm(task, self.settings, self.steps, self.batch, range(self.seeds))
        return arm.changed(policy=policy)

    def searched(self) -> list[Arm]:
        """Return an arm for each policy that has a grid of hyperparameters to search."""
        seeds = range(hyperparameters.FIRST_SEED, hyperparameters.FIRST_SEED + self.tuning_seeds)
        arms = [self._arm(policy, self._task("toxic")) for policy in self.policies]
        arms = [replace(arm, seeds=seeds, steps=self.tuning_steps) for arm in arms]
        return [arm for arm in arms if arm.seeds and hyperparameters.candidates(arm)]

    def parts(self, chosen: Mapping[str, Mapping[str, Any]]) -> dict[str, list[Arm]]:
        """Return the arms of the comparison and each ablation, with the chosen hyperparameters."""

        def arm(policy: str, task: Task, **changes: Any) -> Arm:
            return self._arm(policy, task).changed(**chosen.get(policy, {}), **changes)

        # The paper trains its larger model for 5 epochs.
        shorter = {"epochs": self.settings.epochs or 5} if self.settings.preset == "paper" else {}
        seeds = range(self.scratch_seeds)
        ablations = {
            "dropout": [arm("dropout", self._task("toxic"), dropout=p) for p in DROPOUT_RATES],
            "scratch": [
                replace(arm("greedy", task, language_model="scratch", tune="all"), seeds=seeds)
                for task in self.tasks
            ],
            "size": [
                arm(policy, self._task("hate"), language_model=model, **shorter)
                for model in self.sizes
                for policy in self.policies
                if policy in policies.PAPER
            ],
        }
        main = [arm(policy, task) for task in self.tasks for policy in self.policies]
        return {"main": main} | {name: ablations[name] for name in self.ablations}
