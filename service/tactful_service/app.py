"""The ASGI application around one replica."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import metadata

from fastapi import FastAPI
from fastapi.responses import RedirectResponse

from tactful_service import problems, routes
from tactful_service.express import Express
from tactful_service.gate import Gate
from tactful_service.replica import Replica


def create_app(replica: Replica) -> FastAPI:
    @asynccontextmanager
    async def running(_: FastAPI) -> AsyncIterator[None]:
        replica.start()
        yield
        await asyncio.to_thread(replica.stop)

    app = FastAPI(
        title="Tactful",
        summary="Comment moderation that learns each community's rules from its feedback.",
        version=metadata.version("tactful"),
        lifespan=running,
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
    )
    app.state.replica = replica
    app.include_router(routes.api)
    app.include_router(routes.probes)
    app.add_route("/", lambda _: RedirectResponse("docs"), include_in_schema=False)
    problems.install(app)
    key = replica.settings.admin_key
    app.add_middleware(Express, batcher=replica.batcher)
    app.add_middleware(Gate, key=key.get_secret_value() if key else None, metrics=replica.metrics)
    return app
