"""Draw regret curves."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tactful.bandit.policy import Array
from tactful_replay import results
from tactful_replay.runs import Run

WINDOW = 10  # steps
_COLORS = ("tab:red", "tab:gray")  # of the constant actions


def band(axes: Axes, curves: Array, label: str, color: str, style: str = "-") -> None:
    """Draw the mean of the runs' curves, in a band of one standard error."""
    steps = np.arange(1, curves.shape[1] + 1)
    mean, error = curves.mean(0), results.stderr(curves)
    axes.plot(steps, mean, style, label=label, color=color, marker="o" if len(steps) == 1 else "")
    axes.fill_between(steps, mean - error, mean + error, color=color, alpha=0.15, linewidth=0)


def tidy(axes: Axes, title: str, ylabel: str = "regret per comment") -> None:
    """Give the axes their title, their labels and the style of all the figures."""
    axes.set_title(title, parse_math=False)
    axes.set(xlabel="step", ylabel=ylabel)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def regret(task: str, policy: str, runs: Sequence[Run], path: Path) -> None:
    """Save a figure of the regret by step, beside that of the two constant actions."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    titles = {None: "Average so far", WINDOW: f"Last {WINDOW} steps"}
    for axes, (window, title) in zip(panels, titles.items(), strict=True):
        band(axes, results.curves(runs, results.regret, window), policy, "tab:blue")
        for (name, measure), color in zip(results.CONSTANTS.items(), _COLORS, strict=True):
            band(axes, results.curves(runs, measure, window), name, color, "--")
        tidy(axes, title)
    panels[0].set_ylim(bottom=0)
    panels[0].legend(loc="lower left", frameon=False)
    seeds = f"mean of {len(runs)} seeds ± standard error" if len(runs) > 1 else "one seed"
    figure.suptitle(f"{task}: {seeds}; lower is better", parse_math=False)
    figure.savefig(path, dpi=120)
