"""Plots as SVG, for the console and for reports. The macro in `chart.html` draws them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

LEFT, RIGHT, TOP, BOTTOM = 48, 392, 10, 150

Ticks = Sequence[tuple[float, str]]


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    note: str
    interval: tuple[float, float] | None = None
    label: str = ""  # It stands beside the point.


@dataclass(frozen=True)
class Series:
    points: Sequence[Point]
    name: str = ""
    is_joined: bool = False
    is_reference: bool = False  # It is drawn in grey, as what the other is set against.
    bar_width: float | None = None


@dataclass(frozen=True)
class Chart:
    """Its positions are those on the drawing."""

    title: str
    series: Sequence[Series]
    x_ticks: Ticks
    y_ticks: Ticks
    x_title: str


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def short(count: float) -> str:
    if count >= 1e6:
        return f"{count / 1e6:g}M"
    return f"{count / 1e3:g}k" if count >= 1e3 else f"{count:g}"


def ticks(highest: float, worded: Callable[[float], str]) -> Ticks:
    """Return up to six round numbers, from 0 to at least `highest`, which is above 0."""
    power = 10.0 ** math.floor(math.log10(highest / 5))
    step = next(power * n for n in (1, 2, 5, 10) if 5 * power * n >= highest * (1 - 1e-9))
    levels = (n * step for n in range(math.ceil(highest / step - 1e-9) + 1))
    return [(level, worded(level)) for level in levels]


def chart(
    title: str,
    series: Sequence[Series],
    worded: Callable[[float], str],
    x_ticks: Ticks,
    x_end: float | None = None,
    x_title: str = "",
) -> Chart:
    """Place some series. Both axes start at 0, and x ends at `x_end` or at its last tick."""
    tops = (p.interval[1] if p.interval else p.y for each in series for p in each.points)
    y_ticks = ticks(max([*tops, 0.04 if worded is percent else 4]), worded)
    x_scale, y_scale = (RIGHT - LEFT) / (x_end or x_ticks[-1][0]), (BOTTOM - TOP) / y_ticks[-1][0]

    def x(value: float) -> float:
        return round(LEFT + value * x_scale, 1)

    def y(value: float) -> float:
        return round(BOTTOM - max(0, value) * y_scale, 1)

    def placed(point: Point) -> Point:
        interval = (y(point.interval[0]), y(point.interval[1])) if point.interval else None
        return Point(x(point.x), y(point.y), point.note, interval, point.label)

    drawn = []
    for each in series:
        width = round(each.bar_width * x_scale, 1) if each.bar_width else None
        drawn.append(replace(each, points=list(map(placed, each.points)), bar_width=width))
    along, up = [(x(at), word) for at, word in x_ticks], [(y(at), word) for at, word in y_ticks]
    return Chart(title, drawn, along, up, x_title)
