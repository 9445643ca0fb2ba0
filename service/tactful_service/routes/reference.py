"""Serve /docs, the API's reference, with scripts from the package alone."""

from fastapi import FastAPI, Request
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from tactful_service.http import addresses
from tactful_service.routes.common import ThisReplica


def install(app: FastAPI) -> None:
    @app.head("/openapi.json", include_in_schema=False)
    @app.get("/openapi.json", include_in_schema=False)
    async def description(request: Request, replica: ThisReplica) -> JSONResponse:
        """Name any sub-path as the server. Otherwise /docs sends its calls to the site's root."""
        path = addresses.sub_path(request, replica.settings.public_url)
        servers = {"servers": [{"url": path}]} if path else {}
        return JSONResponse(app.openapi() | servers, headers={"Cache-Control": "no-store"})

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return get_swagger_ui_html(
            title="Tactful",
            openapi_url="openapi.json",
            swagger_js_url="docs/static/swagger-ui-bundle.js",
            swagger_css_url="docs/static/swagger-ui.css",
            swagger_favicon_url="console/static/icon.svg",
            swagger_ui_parameters={"validatorUrl": None},
        )

    app.mount("/docs/static", StaticFiles(packages=[("fastapi_offline", "static")]))
