"""Models that describe a key, as it is requested and as it is shown."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from tactful.store.queries.keys import Scope
from tactful_service.schemas.site import Body, CommunityName, Name


class KeyIn(Body):
    name: Annotated[Name, AfterValidator(str.strip)]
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
