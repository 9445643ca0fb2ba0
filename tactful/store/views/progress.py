"""Say whether a community's moderation is getting better, week by week."""

import math
import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, date, datetime

import sqlalchemy as sa

from tactful.bandit.worth import DAY_S
from tactful.phrases import counted, duration
from tactful.store.queries import tallies, transparency
from tactful.store.queries.tallies import Day
from tactful.store.queries.transparency import Event

WEEKS, EARLIER = 12, 4  # the weeks that are listed, and those that the last is set against
Z = 1.96


@dataclass(frozen=True)
class Week:
    """Seven days, in UTC. A label counts in the week of its comment."""

    since: date
    comments: int
    removed: int  # Tactful published these, and people had to remove them.
    restored: int  # It withheld or held these, and people had to publish them.
    removed_untaught: int  # At most so many would have been, had the model had no labels.
    restored_untaught: int
    handled: int  # the urgent, held, reported and appealed comments that people dealt with
    median_wait_s: int | None


@dataclass(frozen=True)
class Progress:
    summary: list[str]
    weeks: list[Week]  # The newest is first, and ends today.


def of(connection: sa.Connection, community: str) -> Progress:
    today = int(time.time() // DAY_S)
    days = tallies.since(connection, community, today - 7 * WEEKS + 1)
    weeks = []
    for last in range(today, min(days, default=today) - 1, -7):
        total = Day(*map(sum, zip(*(days.get(last - n, Day()) for n in range(7)), strict=True)))
        events = transparency.between(connection, community, last - 6, last)
        waits = Counter({e: count for e, count in events.items() if e.measure == "handled"})
        since = datetime.fromtimestamp((last - 6) * DAY_S, UTC).date()
        mended = total.removed, total.restored, total.removed_untaught, total.restored_untaught
        weeks.append(Week(since, total.decided, *mended, waits.total(), _median_s(waits)))
    return Progress(_summary(weeks[0], weeks[1 : 1 + EARLIER]), weeks)


def _median_s(waits: Counter[Event]) -> int | None:
    seen = 0
    for event in sorted(waits, key=lambda each: each.step):
        seen += waits[event]
        if 2 * seen >= waits.total():
            return round(event.seconds)
    return None


def _summary(week: Week, earlier: list[Week]) -> list[str]:
    if not week.comments:
        return ["No comment has come in the last 7 days."]
    before = sum(each.comments for each in earlier)
    removed = _trend(week.removed, week.comments, sum(w.removed for w in earlier), before)
    restored = _trend(week.restored, week.comments, sum(w.restored for w in earlier), before)
    said = [
        f"Of {counted(week.comments, 'comment')} in the last 7 days, people had to remove "
        f"{week.removed:,} that Tactful had published.{removed}",
        f"They had to publish {week.restored:,} that it had withheld or held.{restored}",
    ]
    if (week.removed_untaught, week.restored_untaught) == (week.removed, week.restored):
        said.append("Those counts would be the same if Tactful had learned nothing.")
    else:
        said.append(
            f"Had Tactful learned nothing, they would have had to remove up to "
            f"{week.removed_untaught:,}, and to publish up to {week.restored_untaught:,}."
        )
    if week.median_wait_s is not None:
        last = next((each.median_wait_s for each in earlier if each.median_wait_s), None)
        against = f" Before, that took {duration(last)}." if last else ""
        wait = duration(week.median_wait_s)
        said.append(f"Half of the comments that needed a person got one within {wait}.{against}")
    if not before:
        said.append("It is too early to compare weeks.")
    return said


def _trend(count: int, comments: int, count_before: int, comments_before: int) -> str:
    """Set a count against the earlier rate, by the score test for two Poisson rates."""
    if not comments_before:
        return ""
    both, share = count + count_before, comments / (comments + comments_before)
    excess, margin = count - both * share, Z * math.sqrt(both * share * (1 - share))
    usual = f"{count_before * comments / comments_before:,.0f}"
    verdict = "worse" if excess > 0 else "better"
    if abs(excess) <= margin:
        verdict = "no clear change"
    return f" That is {verdict}: at the earlier weeks' rate it would be {usual}."
