"""Alerts and warnings, as `GET /alerts` and `GET /warnings` show them."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from tactful.store.queries import floods, guard
from tactful.store.warnings import KINDS


class AlertOut(BaseModel):
    kind: Literal["flood", "shift", "withholding"]
    message: str
    key: str = Field(description="Whose labels did the most. Empty where no label did it.")
    since: datetime
    labels: int = Field(description="That key's.")
    surprising: int = Field(description="Those that the model had given under 25%.")
    undone: int = Field(0, description="Labels that the key has undone.")
    withheld_before: float | None = Field(None, description="A share of the recent comments.")
    withheld: float | None = None
    rollback_to: int | None = Field(None, description="The version before the labels that did it.")
    givers: list[guard.KeyTally] = Field([], description="All who gave those labels.")
    decision_ids: list[str] = Field([], description="Some of the decisions that they are on.")

    @classmethod
    def of(cls, alert: floods.Flood | guard.Alert, message: str) -> Self:
        if isinstance(alert, floods.Flood):
            return cls(kind="flood", message=message, **vars(alert))
        first = alert.givers[0] if alert.givers else guard.KeyTally("", 0, 0, 0)
        return cls(
            message=message,
            key=first.key,
            labels=first.toxic + first.ok,
            surprising=first.surprising,
            withheld_before=alert.before,
            withheld=alert.after,
            decision_ids=list(alert.examples),
            **vars(alert),
        )


class WarningOut(BaseModel):
    kind: str = Field(description=f"One of: {', '.join(KINDS)}.")
    message: str
    decision_ids: list[str] = Field([], description="A raid's or dogpile's, without a label.")


class WarningsOut(BaseModel):
    warnings: list[WarningOut]
