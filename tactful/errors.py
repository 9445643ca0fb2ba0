"""Failures that the user can mend. Each message names the cause.

Each class takes the message as its argument, and the message is safe to show.

>>> try:
...     raise NotFound("there is no such decision")
... except TactfulError as error:
...     print(error)
there is no such decision
"""

from typing import Self


class TactfulError(Exception):
    """The base class of Tactful's errors.

    A command prints one as a single line, and the service answers it as a problem document.
    """

    _plain: str | None = None

    @property
    def plain(self) -> str:
        """Return the cause for a moderator."""
        return self._plain or str(self)

    def plainly(self, cause: str) -> Self:
        """Add the cause for a moderator, where the message names a setting or a field."""
        self._plain = cause
        return self


class NotFound(TactfulError):
    """The thing that was named, such as a decision or a community, does not exist."""


class Invalid(TactfulError):
    """The input is well formed, but its values cannot be true."""


class Conflict(TactfulError):
    """Somebody else has changed the resource since the caller read it."""


class Unidentified(TactfulError):
    """The caller's key is missing or wrong."""


class Forbidden(TactfulError):
    """The caller's key does not permit this call."""


class Unavailable(TactfulError):
    """A component that the call needs is down. The same call may succeed later."""


class Overloaded(TactfulError):
    """The queue is full, or the caller's key is over its rate limit.

    Args:
        message: The cause.
        wait_s: The seconds that the caller should wait before trying again.

    >>> Overloaded("the queue is full", wait_s=5).wait_s
    5
    """

    def __init__(self, message: str, wait_s: int = 1) -> None:
        super().__init__(message)
        self.wait_s = wait_s


def first_line(error: BaseException | None) -> str:
    r"""Return the first line of a library's error message, to quote as a cause.

    Args:
        error: The exception that the library raised.

    >>> first_line(OSError("the disk is full\nSee the manual."))
    'the disk is full'
    """
    return str(error).strip().partition("\n")[0]


def last_words(stderr: str, status: int) -> str:
    r"""Return the last line that a failed process wrote, to quote as a cause.

    Args:
        stderr: What the process wrote to standard error.
        status: Its exit status, which is given instead if it wrote nothing.

    >>> last_words("Traceback:\nMemoryError\n", 1)
    'MemoryError'
    >>> last_words("", 137)
    'exit status 137'
    """
    return stderr.strip().rpartition("\n")[2] or f"exit status {status}"
