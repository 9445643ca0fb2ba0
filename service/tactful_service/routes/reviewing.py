"""Routes that serve the review queue, and take moderators' verdicts."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from fastapi import Query

from tactful.errors import Invalid, NotFound, TactfulError
from tactful.store.queries import decisions
from tactful.store.transactions import leases
from tactful.store.transactions import undo as undoing
from tactful.store.transactions.intake import Edited, Sender
from tactful.store.views import groups
from tactful.store.views import queue as waiting
from tactful.store.views.groups import AuthorRecord
from tactful.store.views.queue import View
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
    with replica.database.read() as connection:
        found = decisions.listed(connection, leased.ids)
        held_with = {each.id: groups.held_with(connection, each) for each in found}
    return schemas.LeasedOut(
        decisions=Records.of(found).decisions,
        with_others=leased.with_others,
        copies={
            id: {copy.id: copy.revision for copy in copies}
            for id, copies in held_with.items()
            if copies
        },
    )


@api.delete("/queue/leases", status_code=204, dependencies=MODERATE)
def release(replica: ThisReplica, community: Community, caller: ThisCaller) -> None:
    """Give the caller's comments back to the queue."""
    replica.write(leases.release, caller.person, community)


@api.post("/verdicts", status_code=202, dependencies=MODERATE)
def verdict(
    body: schemas.VerdictIn, replica: ThisReplica, caller: ThisCaller, find: Find
) -> schemas.VerdictOut:
    """Give a moderator's label. If it changes what the site should show, send a reversal."""
    sender = _acting(replica, caller)
    [receipt] = moderation.take_feedback(replica, [body.feedback(find(body))], sender)
    return schemas.VerdictOut.of(receipt)


@api.post("/verdicts/batch", status_code=202, dependencies=MODERATE)
def verdicts(
    body: schemas.VerdictsIn, replica: ThisReplica, caller: ThisCaller, find: Find
) -> schemas.VerdictsOut:
    """Give up to 256 verdicts. One that clashes, or whose comment is gone, leaves the rest."""
    replica.keyring.limits.charge(caller.key, len(body.verdicts) - 1)
    refused: dict[str, TactfulError] = {}
    items = [each.feedback(find(each)) for each in body.verdicts]
    receipts = moderation.take_feedback(replica, items, _acting(replica, caller, body.act), refused)
    return schemas.VerdictsOut(
        verdicts=list(map(schemas.VerdictOut.of, receipts)),
        refused={
            id: error.plain if caller.session else str(error) for id, error in refused.items()
        },
        edited={id: error.current_id for id, error in refused.items() if isinstance(error, Edited)},
    )


def _acting(replica: Replica, caller: Caller, act: str | None = None) -> Sender:
    sender = replica.keyring.moderator(caller)
    return replace(sender, person=caller.person, act=act or secrets.token_hex(8))


@api.get("/acts", dependencies=MODERATE)
def acts(replica: ThisReplica, community: Community, caller: ThisCaller) -> schemas.ActsOut:
    """List the caller's last acts that can be undone. An act is one verdict, or one batch."""
    return schemas.ActsOut(acts=replica.read(moderation.undoable, caller, community))


@api.delete("/acts/{id}", status_code=204, dependencies=MODERATE)
def undo_act(id: Id, replica: ThisReplica, community: Community, caller: ThisCaller) -> None:
    """Take back the caller's last act. It is a 409 if another has come since."""
    last_ids = undoing.act(replica.database, community, caller.person, caller.key.id, id)
    replica.bus.send_feedback(last_ids)


@api.post("/verdicts/undo", status_code=204, dependencies=MODERATE)
def undo(body: schemas.UndoIn, replica: ThisReplica, caller: ThisCaller) -> None:
    """Take back the caller's own feedback on a decision. An admin may name another's."""
    _undo(replica, caller, body)


@api.post("/verdicts/undo/batch", dependencies=MODERATE)
def undo_batch(
    body: schemas.UndosIn, replica: ThisReplica, caller: ThisCaller
) -> schemas.UndoneOut:
    """Take back up to 256 verdicts. One whose comment is gone leaves the rest."""
    replica.keyring.limits.charge(caller.key, len(body.verdicts) - 1)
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
