"""The plots of the dashboard, and of the weeks."""

from collections.abc import Callable, Sequence
from datetime import date

from tactful import charts
from tactful.bandit.estimates import Share
from tactful.charts import Chart, Point, Series
from tactful.phrases import counted
from tactful.store.views.progress import Week
from tactful.store.views.stats import Figures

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


def of(days: Sequence[Figures]) -> list[Chart]:
    return [_daily(days, *each) for each in _PLOTS]


def _daily(days: Sequence[Figures], title: str, measure: Measure, is_count: bool) -> Chart:
    points = []
    for place, day in enumerate(days):
        value = measure(day)
        if isinstance(value, Share):
            audits = counted(value.audits, "audit")
            note = (
                f"{day.day}: {value.value:.0%} ({value.low:.0%} to {value.high:.0%}), from {audits}"
            )
            points.append(Point(place + 0.5, value.value, note, (value.low, value.high)))
        elif value is not None:
            shown = f"{value:,.0f}" if is_count else f"{value:.0%}"
            points.append(Point(place + 0.5, value, f"{day.day}: {shown}"))
    series = Series(points, bar_width=0.8 if is_count else None)
    worded = charts.short if is_count else charts.percent
    return charts.chart(title, [series], worded, _dates([d.day for d in days]), len(days))


def _dates(days: Sequence[date]) -> charts.Ticks:
    dated = range(len(days) - 1, -1, len(days) // -5)
    return [(place + 0.5, f"{days[place].day} {days[place]:%b}") for place in dated]


def of_weeks(newest_first: Sequence[Week]) -> list[Chart]:
    weeks = newest_first[::-1]
    dates = _dates([week.since for week in weeks])

    def per_thousand(field: str) -> list[Point]:
        rates = {
            n: 1000 * getattr(w, field) / w.comments for n, w in enumerate(weeks) if w.comments
        }
        return [Point(n + 0.5, rate, f"{weeks[n].since}: {rate:.1f}") for n, rate in rates.items()]

    def plot(field: str, title: str) -> Chart:
        untaught = Series(per_thousand(f"{field}_untaught"), "the most with no labels", True, True)
        series = untaught, Series(per_thousand(field), "as it was", is_joined=True)
        return charts.chart(title, series, charts.short, dates, len(weeks), "the week from")

    return [
        plot("removed", "Bad comments that people had to remove, of 1,000"),
        plot("restored", "Good comments that people had to publish, of 1,000"),
    ]
