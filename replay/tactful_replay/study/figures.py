"""Draw the paper's figures. Each takes runs by panel and by label."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tactful.policies import NAMES
from tactful_replay import plots, results
from tactful_replay.runs import Run

Panel = Mapping[str, Sequence[Run]]
Panels = Mapping[str, Panel]


def _color(label: str, position: int) -> str:
    return f"C{NAMES.index(label) if label in NAMES else len(NAMES) + position}"


def _grid(panels: Panels, figure: Figure) -> Iterator[tuple[Axes, str, Panel]]:
    columns = min(2, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure.set_size_inches(max(7, 5.2 * columns), 3.3 * rows + 0.4)
    for i, (title, panel) in enumerate(panels.items(), 1):
        yield figure.add_subplot(rows, columns, i), title, panel


def _best_constant(panel: Panel) -> tuple[Sequence[Run], results.Measure]:
    runs = max(panel.values(), key=len)
    return runs, min(results.CONSTANTS.values(), key=lambda m: results.estimate(runs, m).mean)


def curves(panels: Panels) -> Figure:
    """Draw the average regret so far, by step."""
    figure = Figure(layout="constrained")
    for axes, title, panel in _grid(panels, figure):
        for i, (label, runs) in enumerate(panel.items()):
            plots.band(axes, results.curves(runs, results.regret), label, _color(label, i))
        constant = results.curves(*_best_constant(panel)).mean(0, keepdims=True)
        plots.band(axes, constant, "best constant action", "black", ":")
        plots.tidy(axes, title, "average regret so far")
    lines = {x.get_label(): x for axes in figure.axes for x in axes.lines}
    figure.legend(handles=lines.values(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def final(panels: Panels) -> Figure:
    """Draw each run's final regret, with the mean and its standard error."""
    figure = Figure(layout="constrained")
    for axes, title, panel in _grid(panels, figure):
        for i, (label, runs) in enumerate(panel.items()):
            regrets = results.curves(runs, results.regret)[:, -1]
            spread = np.linspace(-0.2, 0.2, len(regrets) + 2)[1:-1]
            axes.scatter(i + spread, regrets, s=10, color=_color(label, i), alpha=0.6)
            error = results.stderr(regrets)
            axes.errorbar(i, regrets.mean(), error, fmt="_", color="black", ms=22, capsize=4)
        axes.axhline(results.estimate(*_best_constant(panel)).mean, color="black", ls=":")
        plots.tidy(axes, title, "final regret")
        axes.set_xticks(range(len(panel)), list(panel))
        axes.set(xlabel="", xlim=(-0.5, len(panel) - 0.5))
    return figure


def ratios(panels: Panels) -> Figure:
    """Draw the share of the comments that each run has published so far, by step."""
    labels = list(dict.fromkeys(label for panel in panels.values() for label in panel))
    size = max(5, 1.8 * len(labels)), 1.7 * len(panels) + 0.8
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(len(panels), len(labels), sharex=True, sharey=True, squeeze=False)
    for row, (task, panel) in zip(grid, panels.items(), strict=True):
        for i, (axes, label) in enumerate(zip(row, labels, strict=True)):
            for run in panel.get(label, []):
                [ratio] = results.curves([run], results.published)
                steps = range(1, len(ratio) + 1)
                axes.plot(steps, ratio, color=_color(label, i), lw=0.8, alpha=0.6)
            plots.tidy(axes, label if row[0] is grid[0, 0] else "", "")
            axes.set_ylabel(task, parse_math=False)
            axes.set_ylim(-0.03, 1.03)
            axes.label_outer()
    figure.supylabel("share published so far")
    return figure
