"""Render templates with escaping, and with headers that let only our scripts run."""

from collections.abc import Callable, Coroutine
from datetime import UTC, datetime
from typing import Any

import jinja2
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from markupsafe import Markup

from tactful.bandit import scores
from tactful.errors import Overloaded, TactfulError
from tactful.phrases import counted, duration
from tactful_service.console import glossary
from tactful_service.http import plain_errors, problems
from tactful_service.schemas.site import is_web_address

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _when(moment: datetime | float) -> str:
    if not isinstance(moment, datetime):
        moment = datetime.fromtimestamp(moment, UTC)
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def _code(sentence: str) -> Markup:
    """Mark up the text between backticks as code."""
    parts = enumerate(sentence.split("`"))
    return Markup().join(Markup("<code>%s</code>") % part if n % 2 else part for n, part in parts)


_templates = jinja2.Environment(
    loader=jinja2.ChoiceLoader(
        [jinja2.PackageLoader(__package__), jinja2.PackageLoader("tactful.charts", ".")]
    ),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {"when": _when, "percent": "{:.0%}".format, "count": "{:,}".format}
_templates.filters |= {"code": _code, "counted": counted, "duration": duration}
_templates.globals |= {
    "categories": scores.NAMES,
    "glossary": glossary.WORDS,
    "views": glossary.VIEWS,
}
_templates.tests["web_address"] = lambda url: is_web_address(url or "")


def render(name: str, status: int = 200, **values: Any) -> HTMLResponse:
    page = _templates.get_template(f"{name}.html").render(page=name, **values)
    return HTMLResponse(page, status, HEADERS)


def refusal(error: TactfulError) -> HTMLResponse:
    """Return the page that says why another cannot be shown."""
    cause, problem = error.plain, problems.of(error)
    if isinstance(error, Overloaded):
        cause += f". Try again in {duration(error.wait_s)}"
    page = render("refusal", problem.status_code, cause=cause)
    if wait := problem.headers.get("Retry-After"):
        page.headers["Retry-After"] = wait
    return page


class PageRoute(APIRoute):
    """A kind of route that answers an error with a page, and not with a problem document."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def as_page(request: Request) -> Response:
            try:
                return await handle(request)
            except RequestValidationError as error:
                causes = (f"{e.field}: {e.message}" for e in plain_errors.of(error))
                return render(
                    "refusal", 422, cause=f"its address has a mistake. {' '.join(causes)}"
                )
            except TactfulError as error:
                return refusal(error)

        return as_page
