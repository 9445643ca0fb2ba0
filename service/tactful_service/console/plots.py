"""Compute the geometry of the dashboard's plots. A template draws them as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tactful.bandit.estimates import Share
from tactful.store.views.stats import Figures

LEFT, RIGHT, TOP, BOTTOM = 48, 392, 10, 150

Measure = Callable[[Figures], float | Share | None]


def _share_published(day: Figures) -> float | None:
    return (day.published - day.removed + day.restored) / day.decisions if day.decisions else None


# Each entry has a plot's title, its measure, and whether that is a count.
_PLOTS: list[tuple[str, Measure, bool]] = [
    ("Comments decided", lambda day: day.decisions, True),
    ("Share published", _share_published, False),
    ("Bad, of the published", lambda day: day.toxic_published, False),
    ("Good, of the withheld", lambda day: day.clean_withheld, False),
    ("Learning: feedback in the model", lambda day: day.feedback_seen, True),
    ("Learning: wrong decisions", lambda day: day.wrong, False),
]


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    interval: tuple[float, float] | None
    note: str


@dataclass(frozen=True)
class Plot:
    title: str
    bar_width: float | None
    marks: list[Mark]
    y_ticks: list[tuple[float, str]]
    x_ticks: list[tuple[float, str]]


def of(days: Sequence[Figures]) -> list[Plot]:
    return [_plot(days, *each) for each in _PLOTS]


def _plot(days: Sequence[Figures], title: str, measure: Measure, is_count: bool) -> Plot:
    number_format = ",.0f" if is_count else ".0%"
    width = (RIGHT - LEFT) / len(days)
    values = {i: value for i, day in enumerate(days) if (value := measure(day)) is not None}
    highest = max((v.high if isinstance(v, Share) else v for v in values.values()), default=0)
    step = _step(max(highest, 4 if is_count else 0.04))
    steps = max(1, math.ceil(highest / step - 1e-9))

    def x(i: int) -> float:
        return round(LEFT + (i + 0.5) * width, 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / (step * steps), 1)

    def mark(i: int, v: float | Share) -> Mark:
        if not isinstance(v, Share):
            return Mark(x(i), y(v), None, f"{days[i].day}: {v:{number_format}}")
        note = f"{v.value:.0%} ({v.low:.0%} to {v.high:.0%}), from {v.audits} audits"
        return Mark(x(i), y(v.value), (y(v.low), y(v.high)), f"{days[i].day}: {note}")

    levels = [n * step for n in range(steps + 1)]
    dated = range(len(days) - 1, -1, -math.ceil(len(days) / 5))
    return Plot(
        title,
        bar_width=round(0.8 * width, 1) if is_count else None,
        marks=[mark(*each) for each in values.items()],
        y_ticks=[(y(level), _short(level) if is_count else f"{level:.0%}") for level in levels],
        x_ticks=[(x(i), f"{days[i].day.day} {days[i].day:%b}") for i in dated],
    )


def _step(highest: float) -> float:
    """Return a round distance between ticks, such that at most five steps reach `highest`."""
    power = 10.0 ** math.floor(math.log10(highest / 5))
    return next(power * n for n in (1, 2, 5, 10) if 5 * power * n >= highest * (1 - 1e-9))


def _short(count: float) -> str:
    if count >= 1e6:
        return f"{count / 1e6:g}M"
    return f"{count / 1e3:g}k" if count >= 1e3 else f"{count:g}"
