"""Coral and Discourse both sign a request's body with HMAC-SHA256. This module checks that."""

import asyncio
import hashlib
import hmac
from typing import TypeVar

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

from tactful.errors import Forbidden
from tactful.store.transactions import platforms
from tactful.store.transactions.platforms import Platform
from tactful_service.replica import Replica

Model = TypeVar("Model", bound=BaseModel)


async def checked(
    request: Request, replica: Replica, community: str, kind: type[Platform], header: str
) -> Platform:
    """Return a platform's settings, if one of the signatures in the header is right."""
    name = kind.__name__
    platform = await asyncio.to_thread(replica.read, platforms.get, community, kind)
    cause = f"{name}'s secret is not saved in this community's settings"
    if platform:
        digest = hmac.new(platform.secret.encode(), await request.body(), hashlib.sha256)
        right = f"sha256={digest.hexdigest()}".encode()
        sent = request.headers.get(header, "").split(",")
        if any(hmac.compare_digest(each.strip().encode(), right) for each in sent):
            return platform
        cause = f"the signature does not match the secret that is saved for {name}"
    warning = f"{name}'s requests are refused, so its comments are not checked: {cause}."
    await replica.site_warnings.note(community, f"{name} signature", warning)
    raise Forbidden(cause)


async def parsed(request: Request, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(await request.body())
    except ValidationError as error:
        faults = [each | {"loc": ("body", *each["loc"])} for each in error.errors()]
        raise RequestValidationError(faults) from None
