"""Undoing a community's past: versions, rollback, retraction and erasure."""

import time
from datetime import UTC, datetime
from typing import Annotated, Self

from fastapi import Query
from pydantic import BaseModel, Field, model_validator
from pydantic_core import PydanticCustomError

from tactful.store import undo
from tactful_service.routes.common import ADMIN, MODERATE, Community, ThisReplica, router
from tactful_service.wire.schemas import Body, Name, OwnKey

api = router("undo")


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


Moment = Annotated[datetime, Field(strict=False, description="Without a zone: UTC.")]


class VersionOut(BaseModel):
    version: int
    created_at: datetime
    feedback_seen: int
    rebuilt: bool


class VersionsOut(BaseModel):
    versions: list[VersionOut]


class _UndoIn(Body):
    tell_site: bool = Field(False, description="Send a reversal for each comment that changes.")
    dry_run: bool = False


class RollbackIn(_UndoIn):
    version: int


class RetractionIn(_UndoIn):
    key: Name | None = Field(None, description="A key's id, or admin, local, import or silence.")
    since: Moment | None = None
    until: Moment | None = None


class ErasureIn(Body):
    decision_id: Name | None = None
    id: OwnKey = Field(None, description="The site's own: the comment with all its edits.")
    author: OwnKey = None

    @model_validator(mode="after")
    def _one(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise PydanticCustomError("one_of", "takes one of decision_id, id and author")
        return self

    def which(self) -> tuple[str, str]:
        [(name, value)] = self.model_dump(exclude_none=True).items()
        return {"decision_id": "id", "id": "external_id"}.get(name, name), value


class Affected(BaseModel):
    decisions: int


@api.get("/versions", dependencies=MODERATE)
def versions(
    replica: ThisReplica,
    community: Community,
    before: datetime | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> VersionsOut:
    """The model's versions, newest first."""
    found = replica.steward.versions(community, _seconds(before) if before else time.time(), limit)
    return VersionsOut(versions=[VersionOut(**vars(each)) for each in found])


@api.post("/rollback", dependencies=ADMIN)
def rollback(body: RollbackIn, replica: ThisReplica, community: Community) -> Affected:
    """Make a new version from the feedback that stood at an old one."""
    what = undo.rollback(replica.steward.community(community), body.version)
    return Affected(decisions=replica.steward.undo(what, body.tell_site, body.dry_run))


@api.post("/retractions", dependencies=ADMIN)
def retract(body: RetractionIn, replica: ThisReplica, community: Community) -> Affected:
    """Take back all feedback of one key, of a period, or of one key in a period."""
    since, until = (_seconds(moment) if moment else None for moment in (body.since, body.until))
    what = undo.retraction(community, body.key, since, until)
    return Affected(decisions=replica.steward.undo(what, body.tell_site, body.dry_run))


@api.post("/erasures", dependencies=ADMIN)
def erase(body: ErasureIn, replica: ThisReplica, community: Community) -> Affected:
    """Delete a comment, or all of an author's, with features and feedback. It cannot be undone."""
    return Affected(decisions=replica.steward.erase(community, *body.which()))
