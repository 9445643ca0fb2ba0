"""Models that describe the adviser's work, and a trial of some guidelines."""

from datetime import date, datetime

from pydantic import BaseModel, Field

from tactful.moderation.advising.questions import Verdict
from tactful_service.schemas.site import Body, CategoryOut, Guidelines, Name


class Week(BaseModel):
    since: date = Field(description="Its Monday, in UTC.")
    calls: int
    failures: int
    tokens_in: int
    tokens_out: int
    judged: int = Field(description="Its answers on comments that people have labelled.")
    agreed: int


class AdviserOut(BaseModel):
    configured: bool = Field(description="The operator has set the address of a server.")
    model: str
    judged: int = Field(description="Its newest answers that people's labels have checked.")
    error: float = Field(description="The estimated share of its answers that are wrong.")
    trusted: bool = Field(description="False: it is wrong too often to teach or to act.")
    outdated: int = Field(description="Answers that stand, and that earlier guidelines led to.")
    outdated_until: datetime | None = Field(description="Retract `adviser` until this time.")
    weeks: list[Week] = Field(description="Those with any call, newest first.")


class AdviserTrialIn(Body):
    decision_id: Name
    guidelines: Guidelines = Field(None, description="Unset: the community's.")


class AdviserTrialOut(BaseModel):
    verdict: Verdict
    category: CategoryOut = None
    reason: str
