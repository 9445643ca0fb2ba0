"""Failures that the user can mend. Each message names the cause and is safe to show."""


class TactfulError(Exception):
    """A command prints this as one line; the service answers it as a problem document."""


class NotFound(TactfulError):
    """No such decision or community."""


class Invalid(TactfulError):
    """Well-formed input that cannot be true."""


class Conflict(TactfulError):
    """Somebody else has changed the thing since the caller saw it."""


class Unidentified(TactfulError):
    """The caller's key is missing or wrong."""


class Forbidden(TactfulError):
    """The caller's key does not reach that far."""


class Unavailable(TactfulError):
    """A part that the work needs is down. The same call may succeed later."""


class Overloaded(TactfulError):
    """The queue is full, or the caller's key is over its rate."""

    def __init__(self, message: str, wait_s: int = 1) -> None:
        super().__init__(message)
        self.wait_s = wait_s


def first_line(error: BaseException | None) -> str:
    """Of a library's message, to quote as a cause."""
    return str(error).strip().partition("\n")[0]


def last_words(stderr: str, status: int) -> str:
    """Of a process that failed, to quote as a cause."""
    return stderr.strip().rpartition("\n")[2] or f"exit status {status}"
