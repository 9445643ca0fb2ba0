"""This module serves /docs, the API's reference, with scripts from the package alone."""

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles


def install(app: FastAPI) -> None:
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
