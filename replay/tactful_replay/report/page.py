"""Write the findings on a file as one self-contained HTML page."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from tactful import charts
from tactful.charts import Chart, Point, Series
from tactful_replay.report.playthrough import shown

CROWDED = 0.05  # Of two points that are this close, only one has its label.


def write(name: str, found: Mapping[str, Any], out: Path) -> None:
    drawers = {"curve": _curve, "calibration": _calibration, "trade_off": _trade_off}
    plots = {key: draw(found[key]) for key, draw in drawers.items()}
    loaders = [jinja2.PackageLoader(package, ".") for package in (__package__, charts.__name__)]
    templates = jinja2.Environment(loader=jinja2.ChoiceLoader(loaders), autoescape=True)
    page = templates.get_template("page.html").render(found, name=name, plots=plots, shown=shown)
    out.write_text(page, encoding="utf-8", errors="replace")


def _curve(steps: Sequence[Any]) -> Chart:
    def points(key: str) -> list[Point]:
        costs = [(step["labels"], step[key]["cost"], step[key]["cost_stderr"]) for step in steps]
        return [Point(x, y, f"{x}: {y:.1f}", (y - error, y + error)) for x, y, error in costs]

    prior = Series(points("prior"), "no labels", is_joined=True, is_reference=True)
    series = prior, Series(points("learned"), "learning", is_joined=True)
    along = charts.ticks(steps[-1]["labels"], charts.short)
    title = "Cost of mistakes in 100 comments"
    return charts.chart(title, series, charts.short, along, x_title="labels learned")


def _calibration(bins: Sequence[Any]) -> Chart:
    shares = [(each["risk"], each["toxic"]) for each in bins]
    points = [Point(x, y["value"], shown(y), (y["low"], y["high"])) for x, y in shares]
    diagonal = Series([Point(0, 0, ""), Point(1, 1, "")], is_joined=True, is_reference=True)
    along = charts.ticks(1, charts.percent)
    return charts.chart(
        "Found toxic", [diagonal, Series(points)], charts.percent, along, x_title="risk"
    )


def _trade_off(rows: Sequence[Any]) -> Chart:
    points: list[Point] = []
    for row in rows:
        if row["good_withheld"] and row["toxic_published"]:
            x, y = row["good_withheld"]["value"], row["toxic_published"]["value"]
            label = f"N = {row['toxic_cost']:g}"
            is_crowded = any(p.label and math.dist((x, y), (p.x, p.y)) < CROWDED for p in points)
            points.append(Point(x, y, label, label="" if is_crowded else label))
    along = charts.ticks(1.15 * max([0.04, *(point.x for point in points)]), charts.percent)
    series, title = [Series(points, is_joined=True)], "Of the toxic, published"
    return charts.chart(title, series, charts.percent, along, x_title="of the good, withheld")
