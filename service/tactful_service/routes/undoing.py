"""Routes that list a model's versions, and undo the past by rollback, retraction or erasure."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Self

from fastapi import Query
from pydantic import BaseModel, Field, model_validator
from pydantic_core import PydanticCustomError

from tactful.store.queries import communities
from tactful.store.transactions import undo
from tactful_service.auth.callers import Caller
from tactful_service.operations import administration, moderation
from tactful_service.operations.administration import Extent, seconds
from tactful_service.replica import Replica
from tactful_service.routes.common import (
    ADMIN,
    MODERATE,
    Community,
    Limit,
    NamedCommunity,
    ThisCaller,
    ThisReplica,
    needs,
    router,
)
from tactful_service.schemas.records import UnsentOut
from tactful_service.schemas.settings import VersionOut, VersionsOut
from tactful_service.schemas.site import Body, Name, OwnKey

api = router("undo")


Moment = Annotated[datetime, Field(strict=False, description="Without a zone: UTC.")]


class _CountableIn(Body):
    dry_run: bool = Field(False, description="Only count.")


class _UndoIn(_CountableIn):
    tell_site: bool = Field(True, description="Send a reversal wherever the site knows otherwise.")


class _WideIn(_CountableIn):
    all_communities: bool = Field(False, description="All that the key is for.")

    def extent(self, replica: Replica, caller: Caller, named: str | None) -> Extent:
        community = caller.community(named) if named or not self.all_communities else ""
        if not self.all_communities:
            replica.read(communities.get, community)  # This fails if there is no such community.
        return Extent(community, caller.key.communities, self.all_communities)


class RollbackIn(_UndoIn):
    version: int


class RetractionIn(_UndoIn, _WideIn):
    key: Name | None = Field(
        None, description="A key's id, or admin, local, import, adviser or silence."
    )
    since: Moment | None = None
    until: Moment | None = None


class ErasureIn(_WideIn):
    decision_id: Name | None = None
    id: OwnKey = Field(None, description="The site's own: the comment with all its edits.")
    author: OwnKey = Field(None, description="Their comments, and their reports of others.")

    @model_validator(mode="after")
    def _one(self) -> Self:
        if len(self._named()) != 1:
            raise PydanticCustomError("one_of", "takes one of decision_id, id and author")
        return self

    def _named(self) -> dict[str, str]:
        by_column = {"id": self.decision_id, "external_id": self.id, "author": self.author}
        return {column: value for column, value in by_column.items() if value is not None}

    def which(self) -> tuple[str, str]:
        """Return the column and the value that select the decisions to erase."""
        return self._named().popitem()


class Affected(BaseModel):
    decisions: int = Field(description="Of an undo: those on which other feedback now stands.")


class AffectedWithin(Affected):
    """The answer counts what was affected. A field with nothing to report is left out."""

    reports: int | None = Field(None, description="Those that the erased author had made.")
    communities: dict[str, int] | None = Field(
        None, description="With `all_communities`: the decisions in each."
    )
    not_covered: dict[str, int] | None = Field(
        None, description="The decisions and reports that are left in the key's other communities."
    )

    @classmethod
    def of(cls, extent: Extent, decisions: Counter[str], reports: Counter[str]) -> Self:
        left = {name: n for name, n in (decisions + reports).items() if not extent.covers(name)}
        return cls(
            decisions=sum(n for name, n in decisions.items() if extent.covers(name)),
            reports=sum(n for name, n in reports.items() if extent.covers(name)) or None,
            communities=dict(decisions) if extent.everywhere else None,
            not_covered=left or None,
        )


@api.get("/versions", dependencies=MODERATE)
def versions(
    replica: ThisReplica,
    community: Community,
    before: datetime | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> VersionsOut:
    """List the model's versions, newest first."""
    found = replica.read(administration.model_versions, community, before, limit)
    return VersionsOut(versions=[VersionOut(**vars(each)) for each in found])


@api.post("/rollback", dependencies=ADMIN)
def rollback(
    body: RollbackIn, replica: ThisReplica, community: Community, caller: ThisCaller
) -> Affected:
    """Make a new version from the feedback that stood at an old one."""
    what = undo.rollback(replica.read(communities.get, community), body.version)
    changed = undo.carry_out(replica.database, what, body.tell_site, body.dry_run, caller.key.id)
    return Affected(decisions=changed)


@api.post("/retractions", dependencies=ADMIN, response_model_exclude_none=True)
def retract(
    body: RetractionIn, replica: ThisReplica, caller: ThisCaller, community: NamedCommunity
) -> AffectedWithin:
    """Take back all feedback and undos of one key, of a period, or of one key in a period."""
    extent = body.extent(replica, caller, community)
    since, until = (seconds(moment) if moment else None for moment in (body.since, body.until))
    what = undo.retraction(extent.community, body.key, since, until)
    changed = administration.retract(
        replica, what, extent, body.tell_site, body.dry_run, caller.key.id
    )
    return AffectedWithin.of(extent, changed, Counter())


@api.post("/erasures", dependencies=needs("erase"), response_model_exclude_none=True)
def erase(
    body: ErasureIn, replica: ThisReplica, caller: ThisCaller, community: NamedCommunity
) -> AffectedWithin:
    """Delete a comment, or all of an author's, with features and feedback. It cannot be undone."""
    extent = body.extent(replica, caller, community)
    found = administration.erase(replica, extent, *body.which(), body.dry_run)
    return AffectedWithin.of(extent, *found)


@api.get("/reversals/unsent", dependencies=MODERATE)
def unsent(replica: ThisReplica, community: Community, limit: Limit = 50) -> UnsentOut:
    """List the comments on which the site has not heard what stands, sent or not."""
    return replica.read(moderation.unheard, community, limit)


@api.post("/reversals/unsent", dependencies=ADMIN)
def send(replica: ThisReplica, community: Community) -> Affected:
    """Make a reversal for each of those comments that has none, also in shadow mode."""
    return Affected(decisions=moderation.send_unsent(replica, community))
