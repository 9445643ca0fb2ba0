"""Conduct a study: search for hyperparameters, play the arms and report."""

import math
import time
from pathlib import Path

from tactful.process.messages import messages
from tactful_replay import results
from tactful_replay.study import hyperparameters, report, runner
from tactful_replay.study.design import Design
from tactful_replay.study.records import RunLog

_GO_ON = "the time is up; the same command goes on from here"


def conduct(design: Design, out: Path, minutes: float | None) -> None:
    out.mkdir(parents=True, exist_ok=True)
    records = RunLog(out / "records.jsonl")
    deadline = math.inf if minutes is None else time.monotonic() + 60 * minutes

    searched = design.searched()
    trials = [(arm.changed(**p), p) for arm in searched for p in hyperparameters.candidates(arm)]
    if not runner.play("search", [arm for arm, _ in trials], records, deadline):
        messages.print(_GO_ON)
        return
    chosen = {arm.policy: hyperparameters.choose(arm, records) for arm in searched}
    for policy, point in chosen.items():
        messages.print(f"{policy}: chose {point}")

    parts = design.parts(chosen)
    if not all(runner.play(name, arms, records, deadline) for name, arms in parts.items()):
        messages.print(_GO_ON)
    scored = [
        {
            "arm": arm,
            "point": point,
            "regret": results.estimate(records.runs(arm), results.regret),
            "chosen": point == chosen[arm.policy],
        }
        for arm, point in trials
    ]
    print(report.write(parts, scored, records, out))
