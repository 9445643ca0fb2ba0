"""The transparency report: what was done in a period, by whom and why."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import Self, get_args

from pydantic import BaseModel, Field

from tactful.store.queries.transparency import Event, Wait


class Restriction(BaseModel):
    category: str = Field(description="One of the scores, or `other`.")
    ground: str = Field(description="model, rule, precedent, adviser, moderator or site.")
    automated: bool
    comments: int


class Handling(BaseModel):
    waited_as: Wait
    comments: int
    median_s: int | None
    nine_in_ten_s: int | None

    @classmethod
    def of(cls, wait: Wait, counts: Counter[Event]) -> Self:
        times = sorted((e.seconds, n) for e, n in counts.items() if e[1:3] == ("handled", wait))
        total = sum(n for _, n in times)

        def quantile(share: float) -> int | None:
            seen = 0
            return next((round(s) for s, n in times if (seen := seen + n) >= share * total), None)

        return cls(
            waited_as=wait, comments=total, median_s=quantile(0.5), nine_in_ten_s=quantile(0.9)
        )


class TransparencyReport(BaseModel):
    community: str
    since: date
    until: date = Field(description="Both days are included, in UTC.")
    comments: int
    withheld_automatically: int
    removed_by_people: int
    restored_by_people: int
    undone: int = Field(description="Removals and restorations that were taken back.")
    reports: int
    appeals: int
    appeals_granted: int
    appeals_refused: int
    reversals: int = Field(description="Changes of action that the site was told of.")
    restrictions: list[Restriction]
    handling: list[Handling]

    @classmethod
    def of(cls, counts: Counter[Event], **period: object) -> Self:
        totals: Counter[str] = Counter()
        restrictions = []
        for event, count in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])):
            totals[event.measure] += count
            if event.measure in ("withheld", "removed"):
                kind = {"category": event.category or "other", "ground": event.ground}
                automated = event.measure == "withheld"
                restrictions.append(kind | {"automated": automated, "comments": count})
        figures = {field: totals[measure] for field, measure in _TOTALS.items()}
        handling = [Handling.of(wait, counts) for wait in get_args(Wait)]
        return cls.model_validate(
            period | figures | {"restrictions": restrictions, "handling": handling}
        )

    def rows(self) -> Iterator[list[object]]:
        """Yield the report as a table with a title row. No cell has anybody's words."""
        yield ["since", "until", "measure", "category", "ground", "automated", "value"]
        period = [self.since, self.until]
        for field in ("comments", *_TOTALS):
            yield [*period, field, "", "", "", getattr(self, field)]
        for each in self.restrictions:
            automated = "yes" if each.automated else "no"
            yield [*period, "restricted", each.category, each.ground, automated, each.comments]
        for handled in self.handling:
            for field in ("comments", "median_s", "nine_in_ten_s"):
                measure = f"handled_{handled.waited_as}_{field}"
                yield [*period, measure, "", "", "", getattr(handled, field)]


_TOTALS = {
    "withheld_automatically": "withheld",
    "removed_by_people": "removed",
    "restored_by_people": "restored",
    "undone": "undone",
    "reports": "reports",
    "appeals": "appeals",
    "appeals_granted": "granted",
    "appeals_refused": "refused",
    "reversals": "reversals",
}
