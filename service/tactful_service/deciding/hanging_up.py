"""Let the code that serves a request ask whether its caller is still connected."""

from collections.abc import Callable
from contextvars import ContextVar

SCOPE_KEY = "tactful.has_hung_up"


def never() -> bool:
    return False


# The function may be called from any thread.
has_hung_up: ContextVar[Callable[[], bool]] = ContextVar("has_hung_up", default=never)
