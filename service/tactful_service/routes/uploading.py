"""Routes that take a file of past moderation in parts, and have a worker read or import it."""

import asyncio
from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Path, Request
from pydantic import BaseModel, Field

from tactful.errors import Invalid, NotFound
from tactful.store.transactions import uploads
from tactful.store.transactions.uploads import MAX_PARTS, PART_BYTES, State, Task
from tactful_service.http.bodies import BytesRoute
from tactful_service.routes.common import ADMIN, Changing, Community, Id, ThisReplica, router
from tactful_service.schemas.site import Body, Label, Name

api = router("import")
parts = router("import", route_class=BytesRoute)

_Values = Annotated[list[Name], Field(max_length=100)] | None


class UploadIn(Body):
    name: Name
    replace: bool = Field(True, description="False: a file that waits to be imported is a 409.")


class TaskIn(Body):
    """The other fields are the flags of `tactful import`."""

    task: Task
    text_column: Name | None = None
    label_column: Name | None = None
    threshold: float | None = Field(None, allow_inf_nan=False)
    toxic_value: _Values = None
    ok_value: _Values = None
    encoding: Name | None = None
    label: Label | None = None
    confirmed: bool = Field(False, description="Import it even if its labels look wrong.")


class UploadOut(BaseModel):
    id: str
    name: str
    state: State
    task: Task | None
    progress: float
    error: str | None
    preview: Mapping[str, Any] | None
    counts: Mapping[str, int] | None


@api.post("/uploads", status_code=201, dependencies=ADMIN)
def begin(body: UploadIn, community: Community, changing: Changing) -> UploadOut:
    """Begin an upload, in place of the community's last one."""
    with changing() as connection:
        upload = uploads.begin(connection, community, body.name, body.replace)
    return UploadOut(**vars(upload))


@parts.put("/uploads/{id}/parts/{number}", status_code=204, dependencies=ADMIN)
async def add_part(
    id: Id,
    number: Annotated[int, Path(ge=0, lt=MAX_PARTS)],
    request: Request,
    replica: ThisReplica,
    community: Community,
) -> None:
    """Store up to 2 MiB of the file, which are the whole body. Parts are numbered from 0."""
    if len(data := await request.body()) > PART_BYTES:
        raise Invalid(f"a part has at most {PART_BYTES:,} bytes")
    await asyncio.to_thread(replica.write, uploads.add_part, community, id, number, data)


@api.post("/uploads/{id}/tasks", status_code=202, dependencies=ADMIN)
def ask(id: Id, body: TaskIn, replica: ThisReplica, community: Community) -> UploadOut:
    """Have the file previewed, reported on, or imported."""
    options = body.model_dump(exclude={"task"})
    return UploadOut(**vars(replica.write(uploads.ask, community, id, body.task, options)))


@api.get("/uploads", dependencies=ADMIN)
def current(replica: ThisReplica, community: Community) -> UploadOut:
    """Return the community's upload, and how far its task has come."""
    upload = replica.read(uploads.find, community)
    if upload:
        return UploadOut(**vars(upload))
    raise NotFound("this community has no upload")


@api.delete("/uploads", status_code=204, dependencies=ADMIN)
def discard(replica: ThisReplica, community: Community, upload: Name | None = None) -> None:
    """Delete the upload, and stop its task. If its id is not `upload`, that is a 409."""
    replica.write(uploads.discard, community, upload)
    replica.database.scrub()
