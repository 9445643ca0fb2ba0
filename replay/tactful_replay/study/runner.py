"""Play the runs that the records lack, and show the progress and the time left."""

import itertools
import statistics
import time
from collections.abc import Sequence
from datetime import timedelta

from tactful.process.messages import messages, progress_bar
from tactful_replay import results, runs
from tactful_replay.local import local_players
from tactful_replay.study.arms import Arm
from tactful_replay.study.records import RunLog


def play(name: str, arms: Sequence[Arm], records: RunLog, deadline: float) -> bool:
    """Play the arms' missing runs, and return whether all are done.

    No run begins after `deadline`, which is a value of `time.monotonic`.
    """
    # Go task by task, to load each model once. Within a task go seed by seed, so that an
    # interrupted study has paired runs.
    distinct = {arm.key: arm for arm in arms}.values()
    todo = [
        (arm, seed)
        for _, group in itertools.groupby(distinct, lambda a: (a.task.name, a.base.language_model))
        for seed, arm in sorted(((s, a) for a in group for s in a.seeds), key=lambda each: each[0])
        if not records.has(arm, seed)
    ]
    with progress_bar() as progress:
        bar = progress.add_task(name, total=sum(arm.steps for arm, _ in todo))
        for done, (arm, seed) in enumerate(todo, 1):
            started = time.monotonic()
            if started >= deadline:
                return False
            what = f"{name}: {arm.policy} on {arm.task.name}, seed {seed}"
            progress.update(bar, description=what)
            batches = runs.stream(len(arm.task.data.texts), seed, arm.steps, arm.batch)
            with local_players(arm.settings) as players:
                player = players.new(seed)
                steps = runs.play(player, arm.task.data, batches, lambda _: progress.advance(bar))
            run = runs.Run(seed, None, steps)
            records.add(arm, run, time.monotonic() - started)
            regret = results.estimate([run], results.regret).mean
            left = _time_left(todo[done:], arm, records)
            messages.print(f"[{done}/{len(todo)}] {what}: regret {regret:.3f}; about {left} left")
    return True


def _time_left(todo: Sequence[tuple[Arm, int]], last: Arm, records: RunLog) -> timedelta:
    """Estimate each run from its arm's finished runs, or else from those of the last arm."""
    arms = {arm.key: arm for arm, _ in todo}
    pace = {
        key: statistics.median(records.seconds(arm) or records.seconds(last))
        for key, arm in arms.items()
    }
    return timedelta(seconds=round(sum(pace[arm.key] for arm, _ in todo)))
