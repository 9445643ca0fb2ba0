"""Models that describe the requests and answers about a community's rules."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator
from pydantic_core import PydanticCustomError

from tactful.errors import Invalid
from tactful.moderation.rules.definitions import Author, Domain, RuleList, Time, moment
from tactful.moderation.rules.lists import ListKind
from tactful.store.transactions.rules import RulesVersion
from tactful_service.schemas.records import Record
from tactful_service.schemas.site import Body, Name


class RulesIn(RuleList):
    """What `GET /rules` answers can be sent as it is."""

    replaces: int | None = Field(
        None, ge=0, description="The version that was read. If another has come since, it is a 409."
    )
    keep_examples: bool = Field(
        False, description="Earlier versions keep the examples that these rules lack."
    )
    version: int | None = Field(None, description="Not used.")
    changed_at: str | None = Field(None, description="Not used.")
    changed_by: str | None = Field(None, description="Not used.")
    summary: str | None = Field(None, description="Not used.")


class Change(BaseModel):
    version: int = Field(description="0: the community has never had rules.")
    changed_at: datetime | None
    changed_by: str | None = Field(description="The id of a key, `erasure` or `expiry`.")
    summary: str

    @classmethod
    def of(cls, stored: RulesVersion) -> Self:
        return cls(**vars(stored) | {"changed_at": stored.created_at, "changed_by": stored.key})


class RulesOut(Change):
    rules: list[dict[str, Any]]


class RuleChanges(BaseModel):
    versions: list[Change]


class RuleHits(BaseModel):
    name: str
    hits: int
    judged: int = Field(description="Those that a person has labelled.")
    overturned: int = Field(description="Those where the label went against the decision.")


class HitsOut(BaseModel):
    rules: list[RuleHits]


class RuleTrial(BaseModel):
    name: str
    caught: int = Field(0, description="Comments that it matched, and no earlier rule decided.")
    changed: int = Field(0, description="Those that would have had the other action.")
    approved: int = Field(0, description="Those that a person has labelled OK.")
    removed: int = Field(0, description="Those that a person has labelled toxic.")
    why_none: str | None = Field(None, description="Why it caught nothing, if it could have.")
    decision_ids: list[str] = Field(default_factory=list, description="All of them, newest first.")
    decisions: list[Record] = Field(default_factory=list, description="Some, the approved first.")


class RulesTrial(BaseModel):
    comments: int = Field(description="How many of the newest stored comments were tried.")
    complete: bool = Field(description="There are no older ones.")
    rules: list[RuleTrial]


class BanIn(Body):
    author: Author | None = None
    domain: Domain | None = None
    until: Time | None = Field(None, description="When it ends, in RFC 3339. Unset: never.")
    hours: float | None = Field(None, gt=0, le=10**5, description="In place of `until`.")

    def ends_at(self, now: float) -> float | None:
        if self.hours:
            return round(now + 3600 * self.hours)
        if self.until and moment(self.until) <= now:
            raise Invalid("until: is in the past")
        return moment(self.until) if self.until else None

    @model_validator(mode="after")
    def _one_of_the_two(self) -> Self:
        if (self.author is None) == (self.domain is None):
            raise PydanticCustomError("one_of", "takes either an author or a domain")
        if self.until and self.hours:
            raise PydanticCustomError("one_of", "takes either `until` or `hours`")
        return self


class LiftIn(Body):
    author: Author
    only_mutes: bool = Field(False, description="Leave any ban that has no end.")


class LockdownIn(Body):
    minutes: float = Field(60, ge=0, le=7 * 24 * 60, description="From now. 0 ends it.")


class StartersIn(Body):
    starters: list[Name] = Field(
        min_length=1, max_length=100, description="As the Rules page calls them."
    )


class BroadEntry(BaseModel):
    rule: str
    condition: Literal["words", "pattern", "domains"]
    entry: str
    approved: int = Field(0, description="Hits among the comments that a person labelled OK.")
    published: int = Field(0, description="Hits among the other published comments.")
    ordinary: int = Field(0, description="Hits among the built-in ordinary comments.")
    example: str


class RulesCheck(BaseModel):
    new_entries: int
    comments: int = Field(description="How many good comments they were tried on.")
    entries: list[BroadEntry] = Field(description="Those that hit any, the broadest first.")


class ListIn(Body):
    text: str
    condition: ListKind = "words"


class RulesFileIn(Body):
    name: Name
    content: str = Field(description="The file's bytes, in Base64.")
