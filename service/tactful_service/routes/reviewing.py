"""These routes serve the review queue, and take moderators' verdicts."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Query

from tactful.errors import Invalid, NotFound
from tactful.store.comments import decisions
from tactful.store.feedback import undo as undoing
from tactful.store.reviewing import groups, leases
from tactful.store.reviewing import queue as waiting
from tactful.store.reviewing.groups import AuthorRecord
from tactful.store.reviewing.queue import View
from tactful_service.auth.callers import Caller
from tactful_service.operations import moderation
from tactful_service.replica import Replica
from tactful_service.routes.common import (
    MODERATE,
    Community,
    Find,
    Id,
    Limit,
    ThisCaller,
    ThisReplica,
    router,
)
from tactful_service.schemas import reviewing as schemas
from tactful_service.schemas.records import Records
from tactful_service.schemas.site import Name

api = router("moderators")


@api.get("/queue", dependencies=MODERATE)
def queue(
    replica: ThisReplica, community: Community, limit: Limit = 25, view: View = "all"
) -> Records:
    """List the first comments of the queue, whoever holds their lease."""
    return Records.of(replica.read(waiting.queue, community, limit, view))


@api.get("/queue/counts", dependencies=MODERATE)
def counts(replica: ThisReplica, community: Community) -> dict[View, int]:
    """Count the comments that wait in each view, up to 1,000."""
    return replica.read(waiting.counts, community)


@api.post("/queue/leases", dependencies=MODERATE)
def lease(
    body: schemas.LeaseIn, replica: ThisReplica, community: Community, caller: ThisCaller
) -> schemas.LeasedOut:
    """Take comments that no colleague has, for two minutes. They replace the caller's others."""
    leased = moderation.lease(replica, caller, community, body.wanted())
    found = Records.of(replica.read(decisions.listed, leased.ids))
    return schemas.LeasedOut(decisions=found.decisions, with_others=leased.with_others)


@api.delete("/queue/leases", status_code=204, dependencies=MODERATE)
def release(replica: ThisReplica, community: Community, caller: ThisCaller) -> None:
    """Give the caller's comments back to the queue."""
    replica.write(leases.release, caller.person, community)


@api.post("/verdicts", status_code=202, dependencies=MODERATE)
def verdict(
    body: schemas.VerdictIn, replica: ThisReplica, caller: ThisCaller, find: Find
) -> schemas.VerdictOut:
    """Give a moderator's label. If it changes what the site should show, send a reversal."""
    giver = replica.keyring.moderator(caller)
    [receipt] = moderation.take_feedback(replica, [body.feedback(find(body))], giver)
    return schemas.VerdictOut.of(receipt)


@api.post("/verdicts/batch", status_code=202, dependencies=MODERATE)
def verdicts(
    body: schemas.VerdictsIn, replica: ThisReplica, caller: ThisCaller, find: Find
) -> schemas.VerdictsOut:
    """Give up to 256 verdicts. One that clashes, or whose comment is gone, leaves the rest."""
    replica.keyring.limits.owe(caller.key, len(body.verdicts) - 1)
    refused: dict[str, str] = {}
    items = [each.feedback(find(each)) for each in body.verdicts]
    receipts = moderation.take_feedback(replica, items, replica.keyring.moderator(caller), refused)
    return schemas.VerdictsOut(verdicts=list(map(schemas.VerdictOut.of, receipts)), refused=refused)


@api.post("/verdicts/undo", status_code=204, dependencies=MODERATE)
def undo(body: schemas.UndoIn, replica: ThisReplica, caller: ThisCaller) -> None:
    """Take back the caller's own feedback on a decision. An admin may name another's."""
    _undo(replica, caller, body)


@api.post("/verdicts/undo/batch", dependencies=MODERATE)
def undo_batch(
    body: schemas.UndosIn, replica: ThisReplica, caller: ThisCaller
) -> schemas.UndoneOut:
    """Take back up to 256 verdicts. One whose comment is gone leaves the rest."""
    replica.keyring.limits.owe(caller.key, len(body.verdicts) - 1)
    refused = {}
    for each in body.verdicts:
        try:
            _undo(replica, caller, each)
        except (Invalid, NotFound) as error:
            refused[each.decision_id] = str(error)
    ids: Sequence[str] = [e.decision_id for e in body.verdicts if e.decision_id not in refused]
    return schemas.UndoneOut(revisions=replica.read(decisions.revisions, ids), refused=refused)


def _undo(replica: Replica, caller: Caller, asked: schemas.UndoIn) -> None:
    key = caller.key
    with replica.database.write() as connection:
        locked = decisions.get(connection, asked.decision_id, key.communities, lock=True)
        last_ids = undoing.last(connection, locked, key.id, asked.revision, caller.may("admin"))
    replica.bus.send_feedback(last_ids)


@api.get("/decisions/{id}/copies", dependencies=MODERATE)
def copies(id: Id, replica: ThisReplica, caller: ThisCaller) -> schemas.GroupOut:
    """List a comment's near-copies that have no label, among the newest 20,000 comments."""
    decision = replica.read(decisions.get, id, caller.key.communities)
    return schemas.GroupOut(revisions=replica.read(moderation.near_copies, decision))


@api.get("/authors", dependencies=MODERATE)
def author(
    replica: ThisReplica, community: Community, name: Annotated[Name, Query()]
) -> AuthorRecord:
    """Count what became of an author's newest 200 comments."""
    return replica.read(groups.record_of, community, name)
