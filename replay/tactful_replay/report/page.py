"""Write the findings on a file as one self-contained HTML page."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from tactful_replay.plots import tidy
from tactful_replay.report.playthrough import shown


def write(name: str, found: Mapping[str, Any], out: Path) -> None:
    pictures = {}
    drawers = {"curve": _curve, "calibration": _calibration, "trade_off": _trade_off}
    for key, draw in drawers.items():
        figure = Figure(figsize=(6.5, 3.6), layout="constrained")
        draw(figure.subplots(), found[key])
        png = io.BytesIO()
        figure.savefig(png, dpi=110)
        pictures[key] = base64.b64encode(png.getvalue()).decode()
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    page = templates.get_template("page.html").render(found, name=name, png=pictures, shown=shown)
    out.write_text(page, encoding="utf-8", errors="replace")


def _curve(axes: Axes, points: Sequence[Any]) -> None:
    x = [point["labels"] for point in points]
    lines = [("prior", "no labels", "tab:gray"), ("learned", "learning", "tab:blue")]
    for key, label, color in lines:
        y, error = ([point[key][each] for point in points] for each in ("cost", "cost_stderr"))
        axes.errorbar(x, y, error, marker="o", label=label, color=color, capsize=2)
    tidy(axes, "", "cost of mistakes in 100 comments")
    axes.set(xlabel="labels learned", xlim=(0, None), ylim=(0, None))
    axes.legend(frameon=False)


def _calibration(axes: Axes, bins: Sequence[Any]) -> None:
    x = [each["risk"] for each in bins]
    y, low, high = ([each["toxic"][part] for each in bins] for part in ("value", "low", "high"))
    axes.plot([0, 1], [0, 1], "--", color="tab:gray")
    axes.vlines(x, low, high, alpha=0.5)
    axes.plot(x, y, "o")
    _in_percent(axes, "risk", "found toxic")


def _trade_off(axes: Axes, rows: Sequence[Any]) -> None:
    rows = [row for row in rows if row["good_withheld"] and row["toxic_published"]]
    points = [(row["good_withheld"]["value"], row["toxic_published"]["value"]) for row in rows]
    axes.plot([x for x, _ in points], [y for _, y in points], "o-")
    for row, point in zip(rows, points, strict=True):
        axes.annotate(f"N = {row['toxic_cost']:g}", point, (6, 4), textcoords="offset points")
    axes.margins(0.12)
    _in_percent(axes, "of the good, withheld", "of the toxic, published")


def _in_percent(axes: Axes, xlabel: str, ylabel: str) -> None:
    tidy(axes, "", ylabel)
    axes.set(xlabel=xlabel, xlim=(0, None), ylim=(0, None))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
