"""Build the ASGI application around one replica."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import metadata

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from tactful.settings import listed
from tactful_service import console
from tactful_service.compatible import (
    batches,
    coral,
    discourse,
    discourse_catch_up,
    openai,
    perspective,
)
from tactful_service.http import problems
from tactful_service.http.admission import Admission
from tactful_service.replica import Replica
from tactful_service.routes import (
    adviser,
    communities,
    deciding,
    keys,
    moderating,
    notifying,
    platforms,
    reference,
    reviewing,
    rules,
    settings,
    tuning,
    undoing,
    upgrading,
    uploading,
)
from tactful_service.routes.decide_shortcut import DecideShortcut


def create_app(replica: Replica) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        replica.start()
        async with discourse_catch_up.running(app, replica):
            yield
        await asyncio.to_thread(replica.stop)

    app = FastAPI(
        title="Tactful",
        summary="Comment moderation that learns each community's rules from its feedback.",
        version=metadata.version("tactful"),
        lifespan=lifespan,
        openapi_url=None,  # `reference` serves the description and its page.
    )
    app.state.replica = replica
    for_admins = (
        adviser,
        settings,
        notifying,
        communities,
        undoing,
        tuning,
        upgrading,
        keys,
        platforms,
        uploading,
    )
    compatible = perspective, batches, openai, coral, discourse
    for routes in (deciding, reviewing, moderating, rules, *for_admins, *compatible):
        app.include_router(routes.api)
    app.include_router(uploading.parts)
    app.include_router(deciding.probes)
    app.include_router(perspective.description)
    reference.install(app)
    console.install(app)
    problems.install(app)
    app.add_middleware(DecideShortcut, replica=replica)
    app.add_middleware(
        Admission, keyring=replica.keyring, metrics=replica.metrics, refusal_page=console.refusal
    )
    if origins := [each.rstrip("/") for each in listed(replica.settings.cors_origins)]:
        # No cookie is allowed, so a page needs a key of its own.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After"],
        )
    return app
