"""A generating policy's learning curve and its times, beside its own untrained prior.

.venv/bin/python benchmarks/generating.py DIR/TASK.csv OUT_FOLDER SEED STEPS POLICY...

The prior plays the last quarter of the same stream. Finished runs in the folder are not repeated.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from tactful import labelled, policies
from tactful.bandit.policy import Outcome
from tactful.settings import Settings
from tactful_replay import plots, runs
from tactful_replay.runs import REWARDS

WINDOW = 8


def play(name: str, data: labelled.Labelled, batches: list[list[int]], learn: bool) -> list[dict]:
    policy, rng, steps = policies.load(Settings(policy=name)), np.random.default_rng(batches[0]), []
    snapshot = policy.prior()
    for rows in batches:
        started = time.perf_counter()
        choices = snapshot.act(policy.read([data.texts[n] for n in rows]), rng.spawn(32), REWARDS)
        decided, played = (
            time.perf_counter(),
            [(c, data.toxic[n]) for c, n in zip(choices, rows, strict=True)],
        )
        if learn:
            seen = [(c, toxic if c.action == "publish" else None) for c, toxic in played]
            snapshot, _ = snapshot.update([Outcome(c.trace, c.action, REWARDS, y) for c, y in seen])
        steps.append(
            {
                "regret": [REWARDS.regret(c.action, toxic) for c, toxic in played],
                "published": np.mean([c.action == "publish" for c in choices]),
                "seconds": [decided - started, time.perf_counter() - decided],
                "reasons": [c.reason for c in choices[:3]],
            }
        )
        print(
            name,
            len(steps),
            np.mean(steps[-1]["regret"]),
            *list(steps[-1].values())[1:],
            file=sys.stderr,
        )
    return steps


def main(file: str, folder: str, seed: str, count: str, *names: str) -> None:
    data, out, late = labelled.read(Path(file)), Path(folder), int(count) // 4
    batches = runs.stream(len(data.texts), int(seed), int(count), 32)
    out.mkdir(parents=True, exist_ok=True)

    def run(label: str, *how) -> list[dict]:
        if not (path := out / f"{label}.json").exists():
            path.write_text(json.dumps(play(*how)))
        return json.loads(path.read_text())

    found = {name: run(name, name, data, batches, True) for name in (*names, "laplace")}
    prior = np.array([s["regret"] for s in run("prior", "gibbs-igw", data, batches[-late:], False)])
    toxic = np.array([[data.toxic[n] for n in rows] for rows in batches[-late:]])
    levels = {
        "untrained": prior.mean(),
        "always publish": toxic.mean(),
        "always withhold": (~toxic).mean() / 2,
    }
    print("last quarter:", {name: round(float(level), 3) for name, level in levels.items()})
    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, steps in found.items():
        regret = np.array([step["regret"] for step in steps])
        lead, seconds = prior - regret[-late:], np.median([step["seconds"] for step in steps], 0)
        print(
            f"{name}: all {regret.mean():.3f}, last quarter {regret[-late:].mean():.3f}, lead "
            f" {lead.mean():.3f} ± {1.96 * lead.std() / lead.size**0.5:.3f}, {seconds} s"
        )
        curve = np.convolve(regret.mean(1), np.ones(WINDOW) / WINDOW, "valid")
        axes.plot(32 * np.arange(WINDOW, len(steps) + 1), curve, label=name)
    for (name, level), style in zip(levels.items(), ("--", ":", "-."), strict=True):
        axes.hlines(
            level, 32 * (len(batches) - late), 32 * len(batches), "black", style, label=name, lw=1
        )
    plots.tidy(axes, f"{Path(file).stem}: regret over the last {32 * WINDOW} comments")
    axes.set(xlabel="comments", ylim=(0, None))
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(out / "generating.png", dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
