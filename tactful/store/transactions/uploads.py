"""Store files that are uploaded for import, and the work that is asked on each.

They are in the database, since the replica that takes a file is not the worker that reads it.
"""

import secrets
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import sqlalchemy as sa

from tactful.bandit.worth import DAY_S
from tactful.errors import Conflict, NotFound
from tactful.store.db.database import Database
from tactful.store.db.tables import upload_parts as parts
from tactful.store.db.tables import uploads as table
from tactful.store.queries import communities

State = Literal["uploading", "queued", "running", "read", "imported", "erased"]
Task = Literal["preview", "report", "import"]

PART_BYTES, MAX_PARTS = 2 * 2**20, 128
_HAS_A_TASK = table.c.state.in_(["queued", "running"])
_ERASED = (
    "A member's data was erased, and this file may have had some of it, so it was deleted too. "
    "Upload it again, without that member's comments"
)


@dataclass(frozen=True)
class Upload:
    id: str
    community: str
    name: str
    created_at: float
    updated_at: float
    state: State = "uploading"
    task: Task | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    progress: float = 0
    error: str | None = None
    preview: Mapping[str, Any] | None = None
    counts: Mapping[str, int] | None = None
    report: str | None = None  # a whole page of HTML


_COLUMNS = [table.c[each.name] for each in fields(Upload)]


def begin(connection: sa.Connection, community: str, name: str, replace: bool = True) -> Upload:
    """Start a community's upload, in place of its earlier one."""
    communities.create(connection, community)
    communities.lock(connection, community)
    if (earlier := find(connection, community)) and earlier.state in ("queued", "running"):
        raise Conflict(f"the file {earlier.name!r} is still being read; wait, or discard it")
    if earlier and earlier.state == "read" and not replace:
        raise Conflict(f"meanwhile, somebody has uploaded {earlier.name!r}; import or discard it")
    discard(connection, community)
    upload = Upload(secrets.token_hex(16), community, name, time.time(), time.time())
    connection.execute(table.insert(), vars(upload))
    return upload


def find(connection: sa.Connection, community: str) -> Upload | None:
    row = connection.execute(sa.select(*_COLUMNS).where(table.c.community == community)).first()
    return Upload(*row) if row else None


def get(connection: sa.Connection, community: str, id: str) -> Upload:
    if (upload := find(connection, community)) and upload.id == id:
        return upload
    raise NotFound(f"there is no upload {id!r}; it may have been replaced by another")


def add_part(connection: sa.Connection, community: str, id: str, number: int, data: bytes) -> None:
    communities.lock(connection, community)
    state = get(connection, community, id).state
    if state == "erased":
        raise Conflict(_ERASED)
    if state != "uploading":
        raise Conflict("this file has been read already, so it takes no further part")
    connection.execute(parts.delete().filter_by(upload=id, number=number))
    row = {"upload": id, "number": number, "community": community, "data": data}
    connection.execute(parts.insert(), row)


def ask(
    connection: sa.Connection, community: str, id: str, task: Task, options: Mapping[str, Any]
) -> Upload:
    """Queue a task. Asking again for one that is under way or imported changes nothing."""
    communities.lock(connection, community)
    upload = get(connection, community, id)
    if upload.state == "erased":
        raise Conflict(_ERASED)
    if upload.state in ("queued", "running", "imported"):
        if (upload.task, upload.options) == (task, options):
            return upload
        raise Conflict(f"this file is {'imported' if upload.state == 'imported' else 'being read'}")
    numbers = sorted(connection.scalars(sa.select(parts.c.number).filter_by(upload=id)))
    if numbers != list(range(len(numbers))):
        raise Conflict("a part of the file is missing; upload it again")
    changes = {"state": "queued", "task": task, "options": options, "progress": 0, "error": None}
    if task == "preview":
        changes |= {"preview": None, "report": None}
    connection.execute(table.update().filter_by(id=id).values(changes))
    return get(connection, community, id)


def with_tasks(connection: sa.Connection) -> list[Upload]:
    """Return the uploads whose task waits or is under way, oldest first."""
    query = sa.select(*_COLUMNS).where(_HAS_A_TASK).order_by(table.c.updated_at)
    return [Upload(*row) for row in connection.execute(query)]


def advance(connection: sa.Connection, id: str, **values: Any) -> Upload | None:
    """Update an upload that has a task. Return None if it was discarded, or the task is done."""
    update = table.update().where(table.c.id == id, _HAS_A_TASK)
    update = update.values(updated_at=time.time(), **values).returning(*_COLUMNS)
    upload = next((Upload(*row) for row in connection.execute(update).all()), None)
    if upload and upload.state == "imported":
        connection.execute(parts.delete().filter_by(upload=id))
    return upload


def content(database: Database, id: str) -> Iterator[bytes]:
    for number in range(MAX_PARTS):
        with database.read() as connection:
            data = connection.scalar(sa.select(parts.c.data).filter_by(upload=id, number=number))
        if data is None:
            return
        yield data


def discard(connection: sa.Connection, community: str, id: str | None = None) -> None:
    """Delete a community's upload. With an id, it must be that one."""
    if id:
        communities.hold(connection, community)
        found = find(connection, community)
        if found and found.id != id:
            raise Conflict(f"nothing was discarded: somebody has since uploaded {found.name!r}")
    for each in (parts, table):
        connection.execute(each.delete().filter_by(community=community))


def erase_contents(connection: sa.Connection, communities: Collection[str]) -> None:
    """Delete the uploads' files and previews, which may have an erased author's words."""
    theirs = table.update().where(table.c.community.in_(communities))
    connection.execute(theirs.values(preview=None, report=None))
    unfinished = theirs.where(table.c.state != "imported")
    connection.execute(unfinished.values(state="erased", error=_ERASED, updated_at=time.time()))
    connection.execute(parts.delete().where(parts.c.community.in_(communities)))


def expire(database: Database) -> int:
    """Delete the uploads that have lain for a day, and return how many."""
    query = sa.select(table.c.community).where(table.c.updated_at < time.time() - DAY_S)
    with database.read() as connection:
        names = connection.scalars(query).all()
    for name in names:
        with database.write() as connection:
            discard(connection, name)
        database.scrub()
    return len(names)
