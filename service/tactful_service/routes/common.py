"""What routes depend on: the replica, the caller, its scopes and its community."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, params
from fastapi.security import HTTPBearer

from tactful.errors import Invalid
from tactful.store.keys import Scope
from tactful_service.auth.callers import Caller
from tactful_service.http import problems
from tactful_service.http.bodies import JsonRoute
from tactful_service.replica import Replica
from tactful_service.schemas.site import CommunityName


async def _replica(request: Request) -> Replica:
    replica: Replica = request.app.state.replica
    return replica


async def _caller(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


ThisReplica = Annotated[Replica, Depends(_replica)]
ThisCaller = Annotated[Caller, Depends(_caller)]


async def _named_community(
    request: Request,
    community: Annotated[
        CommunityName | None, Query(description="Unset: the key's, or `default`.")
    ] = None,
) -> str | None:
    if len(set(request.query_params.getlist("community"))) > 1:
        raise Invalid("the query names more than one community")
    return community


NamedCommunity = Annotated[str | None, Depends(_named_community)]


async def _community(caller: ThisCaller, named: NamedCommunity) -> str:
    return caller.community(named)


async def _all_communities(caller: ThisCaller) -> None:
    caller.need_all_communities()


Community = Annotated[str, Depends(_community)]
ALL_COMMUNITIES = params.Depends(_all_communities)


def needs(*scopes: Scope) -> list[params.Depends]:
    """Any one of them."""

    async def check(caller: ThisCaller) -> None:
        caller.need(*scopes)

    return [params.Depends(check)]


MODERATE, ADMIN = needs("moderate"), needs("admin")
OPERATOR = [*ADMIN, ALL_COMMUNITIES]


def router(tag: str, errors: dict[int | str, dict[str, Any]] = problems.DOCUMENTED) -> APIRouter:
    # The gate checks the key. This only describes it, so that /docs offers to send one.
    key = Depends(HTTPBearer(auto_error=False))
    return APIRouter(route_class=JsonRoute, responses=errors, dependencies=[key], tags=[tag])
