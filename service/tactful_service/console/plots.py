"""The geometry of the dashboard's plots. The template draws them as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tactful.bandit.estimates import Share
from tactful.store.comments.stats import Figures

LEFT, RIGHT, TOP, BOTTOM = 48, 392, 10, 150

Measure = Callable[[Figures], float | Share | None]

# The title, the measure, and whether it is a count.
_PLOTS: list[tuple[str, Measure, bool]] = [
    ("Comments decided", lambda day: day.decisions, True),
    (
        "Share published",
        lambda day: day.published / day.decisions if day.decisions else None,
        False,
    ),
    ("Toxic, of the published", lambda day: day.toxic_published, False),
    ("Clean, of the withheld", lambda day: day.clean_withheld, False),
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
    shape, width = ",.0f" if is_count else ".0%", (RIGHT - LEFT) / len(days)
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
            return Mark(x(i), y(v), None, f"{days[i].day}: {v:{shape}}")
        note = f"{v.value:.0%} ({v.low:.0%} to {v.high:.0%}), from {v.audits} audits"
        return Mark(x(i), y(v.value), (y(v.low), y(v.high)), f"{days[i].day}: {note}")

    labelled = range(len(days) - 1, -1, -math.ceil(len(days) / 5))
    return Plot(
        title,
        round(0.8 * width, 1) if is_count else None,
        [mark(*each) for each in values.items()],
        [
            (y(n * step), _short(n * step) if is_count else f"{n * step:.0%}")
            for n in range(steps + 1)
        ],
        [(x(i), f"{days[i].day.day} {days[i].day:%b}") for i in labelled],
    )


def _step(highest: float) -> float:
    """A round one, of which at most five reach the top."""
    power = 10.0 ** math.floor(math.log10(highest / 5))
    return next(power * n for n in (1, 2, 5, 10) if 5 * power * n >= highest * (1 - 1e-9))


def _short(count: float) -> str:
    return next(
        (f"{count / n:g}{s}" for n, s in ((1e6, "M"), (1e3, "k")) if count >= n), f"{count:g}"
    )
