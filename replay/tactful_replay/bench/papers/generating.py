"""Draw a generating policy's learning curve, beside its own untrained prior.

The prior plays the last quarter of the same stream. Finished runs in the folder are not repeated.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tactful import policies
from tactful.errors import TactfulError
from tactful.labelled import Labelled
from tactful.process.messages import messages
from tactful_replay import plots, runs
from tactful_replay.bench.papers.updates import TimedPolicy
from tactful_replay.runs import BATCH, REWARDS
from tactful_replay.tasks import read

WINDOW = 8  # steps

Record = dict[str, Any]  # of one step, as it is saved


def play(name: str, data: Labelled, batches: list[list[int]], learns: bool) -> Iterator[Record]:
    policy, rng = TimedPolicy(name, data, learns), np.random.default_rng(batches[0])
    for number, rows in enumerate(batches, 1):
        choices = policy.step(rows, rng)
        toxic = [data.toxic[row] for row in rows]
        regret = [REWARDS.regret(c.action, y) for c, y in zip(choices, toxic, strict=True)]
        details = {
            "published": sum(c.action == "publish" for c in choices) / BATCH,
            "seconds": policy.seconds[-1],
            "reasons": [c.reason for c in choices[:3]],
        }
        messages.print(f"{name}, step {number}: regret {np.mean(regret):.3f}, {details}")
        yield {"regret": regret, **details}


def _saved(path: Path, steps: int, unplayed: Iterator[Record]) -> list[Record]:
    """Return the run that the file holds. If there is no file, play the run and save it."""
    if not path.exists():
        path.write_text(json.dumps(list(unplayed)))
    with suppress(ValueError, TypeError):
        if len(records := list(json.loads(path.read_text()))) == steps:
            return records
    raise TactfulError(f"{path} is not a run of {steps} steps: delete it, or give another folder")


def run(file: Path, out: Path, seed: int, steps: int, names: Sequence[str]) -> None:
    if steps < WINDOW:
        raise TactfulError(f"a learning curve takes {WINDOW} steps or more")
    for name in names:
        policies.check(name)
    data = read(file, at_least=steps * BATCH)
    batches = runs.stream(len(data.texts), seed, steps, BATCH)
    late = steps // 4
    out.mkdir(parents=True, exist_ok=True)
    played = {
        name: _saved(out / f"{name}.json", steps, play(name, data, batches, True))
        for name in (*names, "laplace")
    }
    untrained = _saved(out / "prior.json", late, play("gibbs-igw", data, batches[-late:], False))
    prior = np.array([step["regret"] for step in untrained])
    bad = np.array(data.toxic)[batches[-late:]].mean()
    levels = {"untrained": prior.mean(), "always publish": bad, "always withhold": (1 - bad) / 2}
    print("last quarter:", {name: round(float(level), 3) for name, level in levels.items()})
    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, records in played.items():
        regret = np.array([step["regret"] for step in records])
        seconds = np.median([step["seconds"] for step in records], 0)
        lead = prior - regret[-late:]
        print(
            f"{name}: all {regret.mean():.3f}, last quarter {regret[-late:].mean():.3f}, lead "
            f"{lead.mean():.3f} ± {1.96 * lead.std() / lead.size**0.5:.3f}, {seconds} s"
        )
        curve = np.convolve(regret.mean(1), np.ones(WINDOW) / WINDOW, "valid")
        axes.plot(BATCH * np.arange(WINDOW, steps + 1), curve, label=name)
    for (name, level), style in zip(levels.items(), ("k--", "k:", "k-."), strict=True):
        axes.plot([BATCH * (steps - late), BATCH * steps], [level] * 2, style, label=name, lw=1)
    plots.tidy(axes, f"{file.stem}: regret over the last {BATCH * WINDOW} comments")
    axes.set(xlabel="comments", ylim=(0, None))
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(out / "generating.png", dpi=110)
