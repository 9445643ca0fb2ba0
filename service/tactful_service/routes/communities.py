"""Routes that list, create and delete communities."""

from typing import Annotated

from fastapi import Path, Query, Response

from tactful.store.transactions import creators
from tactful_service.operations import administration
from tactful_service.routes.common import ADMIN, ThisCaller, ThisReplica, Words, router
from tactful_service.schemas.settings import CommunitiesOut, CommunityBody, DeletedOut
from tactful_service.schemas.site import CommunityName

api = router("settings")


@api.get("/communities")
def communities(replica: ThisReplica, caller: ThisCaller, q: Words = "") -> CommunitiesOut:
    """List the communities that the key is for. `q` is a part of the name, in any case."""
    names = replica.read(administration.community_names, caller.key.communities, q)
    return CommunitiesOut(communities=names)


@api.post(
    "/communities",
    status_code=201,
    dependencies=ADMIN,
    responses={200: {"model": CommunityBody, "description": "It exists already."}},
)
def create(
    body: CommunityBody, response: Response, replica: ThisReplica, caller: ThisCaller
) -> CommunityBody:
    """Create a community. One that exists is left as it is."""
    name = caller.community(body.name.strip())
    if not replica.write(creators.create, [name], caller.key.id, replica.community_limit.most):
        response.status_code = 200
    return CommunityBody(name=name)


@api.delete("/communities/{name:path}", dependencies=ADMIN)
def delete(
    name: Annotated[CommunityName, Path()],
    replica: ThisReplica,
    caller: ThisCaller,
    dry_run: Annotated[bool, Query(description="Only count.")] = False,
) -> DeletedOut:
    """Erase a community with its comments, labels, model, rules and settings, for good."""
    count = administration.delete_community(replica, caller.community(name), dry_run)
    return DeletedOut(decisions=count)
