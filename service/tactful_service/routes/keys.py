"""Routes that list, create and revoke keys."""

from typing import Annotated

from fastapi import Path

from tactful_service.routes.common import OPERATOR, ThisReplica, router
from tactful_service.schemas.keys import KeyIn, KeyOut, KeysOut, NewKey
from tactful_service.schemas.site import Name

api = router("keys")


@api.get("/keys", dependencies=OPERATOR)
def keys(replica: ThisReplica) -> KeysOut:
    """List all keys except TACTFUL_ADMIN_KEY."""
    return KeysOut(keys=[KeyOut(**vars(key)) for key in replica.keyring.listed()])


@api.post("/keys", status_code=201, dependencies=OPERATOR)
def create_key(body: KeyIn, replica: ThisReplica) -> NewKey:
    """Create a key. Other replicas accept it within a second."""
    key, secret = replica.keyring.create(body.name, body.scopes, body.communities, body.per_minute)
    return NewKey(secret=secret, **vars(key))


@api.delete("/keys/{id}", status_code=204, dependencies=OPERATOR)
def revoke_key(id: Annotated[Name, Path()], replica: ThisReplica) -> None:
    """Revoke a key and end its console sessions. Its labels stay until they are retracted."""
    replica.keyring.revoke(id)
