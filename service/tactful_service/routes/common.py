"""Dependencies that give routes the replica, the caller, its scopes and its community."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import date
from typing import Annotated, Any, Literal, cast

import sqlalchemy as sa
from fastapi import APIRouter, Depends, Path, Query, Request, params
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BeforeValidator

from tactful.bandit.rewards import Action
from tactful.errors import Invalid
from tactful.store.queries import decisions
from tactful.store.queries.keys import Scope
from tactful.store.views.search import Search
from tactful_service.auth.callers import Caller
from tactful_service.http import problems
from tactful_service.http.bodies import JsonRoute
from tactful_service.replica import Replica
from tactful_service.schemas.site import About, CommunityName, Name, community_of


async def _replica(request: Request) -> Replica:
    return cast(Replica, request.app.state.replica)


async def _caller(request: Request) -> Caller:
    return cast(Caller, request.scope["caller"])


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
Transaction = Callable[[], AbstractContextManager[sa.Connection]]


async def _changing(replica: ThisReplica, caller: ThisCaller, community: Community) -> Transaction:
    return functools.partial(replica.community_limit.changing, caller, community)


# This opens a transaction that first creates the request's community, if it is new.
Changing = Annotated[Transaction, Depends(_changing)]
ALL_COMMUNITIES = params.Depends(_all_communities)


class _Finder:
    """A finder turns the way in which a request names a comment into its decision's id."""

    def __init__(self, replica: Replica, caller: Caller, named: str | None) -> None:
        self._replica, self._caller, self._named = replica, caller, named

    def __call__(self, about: About) -> str:
        if about.id is None:
            return about.decision_id
        community = community_of(self._caller, about.community, self._named)
        return self._replica.read(decisions.current_id, community, about.id)


async def _finder(replica: ThisReplica, caller: ThisCaller, named: NamedCommunity) -> _Finder:
    return _Finder(replica, caller, named)


Find = Annotated[_Finder, Depends(_finder)]


def needs(*scopes: Scope) -> list[params.Depends]:
    """Return the dependencies of a route that needs a key with any one of these scopes."""

    async def check(caller: ThisCaller) -> None:
        caller.need(*scopes)

    return [params.Depends(check)]


MODERATE, ADMIN = needs("moderate"), needs("admin")
OPERATOR = [*ADMIN, ALL_COMMUNITIES]


def router(
    tag: str,
    errors: dict[int | str, dict[str, Any]] = problems.DOCUMENTED,
    route_class: type[APIRoute] = JsonRoute,
) -> APIRouter:
    # `Admission` checks the key. This only describes it, so that /docs offers to send one.
    key = Depends(HTTPBearer(auto_error=False))
    return APIRouter(route_class=route_class, responses=errors, dependencies=[key], tags=[tag])


Limit = Annotated[int, Query(ge=1, le=200)]
Id = Annotated[Name, Path()]
Words = Annotated[str, Query(max_length=256, pattern=r"^[^\x00]*$")]
Days = Annotated[int, Query(ge=1, le=366)]
_OR_BLANK = BeforeValidator(lambda value: value or None)  # A form sends "" for an unset field.
Day = Annotated[date | None, _OR_BLANK]


async def _search(
    q: Words = "",
    action: Annotated[Action | None, _OR_BLANK] = None,
    label: Annotated[Literal["ok", "toxic", "none"] | None, _OR_BLANK] = None,
    before: Annotated[float | None, Query(allow_inf_nan=False)] = None,
    limit: Limit = 50,
    reported: bool = False,
    author: Name | None = None,
) -> Search:
    return Search(q, action, label, before, limit, reported, author)


Asked = Annotated[Search, Depends(_search)]
