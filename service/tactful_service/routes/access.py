"""Keys."""

from datetime import datetime
from typing import Annotated

from fastapi import Path
from pydantic import BaseModel, Field

from tactful.store.keys import Scope
from tactful_service.routes.common import OPERATOR, ThisReplica, router
from tactful_service.routes.schemas import Body, CommunityName, Name

api = router("keys")


class KeyIn(Body):
    name: Name
    scopes: list[Scope] = Field(min_length=1)
    communities: list[CommunityName] | None = Field(None, min_length=1, description="Null: all.")
    per_minute: int | None = Field(
        None, ge=1, le=10**9, description="Requests, with a batch counted by its items."
    )


class KeyOut(BaseModel):
    id: str
    name: str
    scopes: list[Scope]
    communities: list[str] | None
    per_minute: int | None
    created_at: datetime
    revoked_at: datetime | None


class NewKey(KeyOut):
    secret: str = Field(description="It is shown this once.")


class KeysOut(BaseModel):
    keys: list[KeyOut]


@api.get("/keys", dependencies=OPERATOR)
def keys(replica: ThisReplica) -> KeysOut:
    """All but TACTFUL_ADMIN_KEY."""
    return KeysOut(keys=[KeyOut(**vars(key)) for key in replica.keyring.listed()])


@api.post("/keys", status_code=201, dependencies=OPERATOR)
def create_key(body: KeyIn, replica: ThisReplica) -> NewKey:
    """Other replicas take it up within a second."""
    key, secret = replica.keyring.create(body.name, body.scopes, body.communities, body.per_minute)
    return NewKey(secret=secret, **vars(key))


@api.delete("/keys/{id}", status_code=204, dependencies=OPERATOR)
def revoke_key(id: Annotated[Name, Path()], replica: ThisReplica) -> None:
    """Its console sessions end too. Its labels stay until they are retracted."""
    replica.keyring.revoke(id)
