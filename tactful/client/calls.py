"""Build the requests, read the answers and time the retries of both clients."""

import json
import math
import random
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import httpx

from tactful.client.records import Comment, Decision, Id, Label, OwnId, Preview, Reversal, Statement
from tactful.errors import TactfulError

T = TypeVar("T")

FIRST_WAIT_S, LONGEST_WAIT_S = 0.05, 1.0


class Unreachable(TactfulError):
    """No usable answer came before the deadline. The call may still have taken effect.

    Attributes:
        status: The HTTP status of the last answer, or 0 if the last attempt got no answer.
        detail: The cause that the service gave in that answer, or None.
    """

    status: int = 0
    detail: str | None = None


class Refused(TactfulError):
    """The service rejected the call, and repeating it will not help.

    Attributes:
        status: The HTTP status of the answer, such as 401 for a wrong key.
        detail: The cause that the service gave, or None if the answer was not Tactful's.

    >>> from tactful.client import Client, Refused
    >>> with Client(url, when_down="withhold", deadline=30) as tactful:
    ...     try:
    ...         tactful.decide(" ")
    ...     except Refused as error:
    ...         print(error.status)
    422
    """

    def __init__(self, message: str, status: int = 0, detail: str | None = None) -> None:
        super().__init__(message)
        self.status, self.detail = status, detail


def _about(comment: str | OwnId, community: str | None) -> dict[str, Any]:
    if isinstance(comment, OwnId):
        return {"id": comment.id, **_within(community)}
    return {"decision_id": comment}


def _within(community: str | None) -> dict[str, str]:
    return {"community": community} if community else {}


def _teaching(teach: bool) -> dict[str, bool]:
    return {} if teach else {"teach": False}


def _parse(kind: type[T], answer: dict[str, Any]) -> T:
    """Build a dataclass from an answer, ignoring any fields that a newer service has added."""
    return kind(**{f.name: answer[f.name] for f in fields(kind) if f.name in answer})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Call(Generic[T]):
    """One HTTP request, with the function that reads its answer's JSON."""

    path: str
    read: Callable[[Any], T]
    body: dict[str, Any] | None = None
    query: dict[str, Any] | None = None
    method: str | None = None  # by default, POST with a body and GET without

    def request(self, seconds: float) -> dict[str, Any]:
        """Return httpx's arguments for one attempt that may take `seconds`."""
        content = None if self.body is None else json.dumps(self.body)
        method = self.method or ("GET" if content is None else "POST")
        options = {"content": content, "params": self.query, "timeout": max(seconds, 0.001)}
        return {"method": method, "url": self.path, **options}

    def result(self, answer: httpx.Response) -> T:
        """Read an answer. Raise `Unreachable` if another attempt may help, and else `Refused`."""
        status, detail = answer.status_code, None
        try:
            content: Any = None if status == 204 else answer.json()
            if answer.is_success:
                return self.read(content)
            detail = str(content["detail"])
            cause = f"the service answered {status}: {detail}"
        except (ValueError, TypeError, KeyError):
            cause = f"the answer, {status}, is not Tactful's"
        if 300 <= status < 500 and status not in (408, 429):
            raise Refused(cause, status, detail)
        failure = Unreachable(cause)
        failure.status, failure.detail = status, detail
        raise failure


def decide(comments: Sequence[Comment], community: str | None) -> Call[list[Decision]]:
    """Build a call that gives every comment an id, so that a retry finds the first decision."""
    items = [_sent(c) | {"community": community, "id": _or_random(c.id)} for c in comments]
    if len(items) == 1:
        return Call("/decide", lambda answer: [_parse(Decision, answer)], items[0])
    body = {"comments": items}
    return Call("/decide/batch", lambda a: [_parse(Decision, d) for d in a["decisions"]], body)


def preview(comment: str | Comment, community: str | None) -> Call[Preview]:
    if isinstance(comment, str):
        comment = Comment(comment)
    return Call("/preview", lambda a: _parse(Preview, a), _sent(comment) | _within(community))


def _sent(comment: Comment) -> dict[str, Any]:
    """Return the fields that are set, so that an older service takes a comment without context."""
    sent = {name: value for name, value in vars(comment).items() if value is not None}
    if isinstance(since := comment.author_since, datetime):
        sent["author_since"] = since.isoformat()
    return sent


def feedback(
    decision_id: str | OwnId,
    label: Label | None,
    reward: float | None,
    community: str | None = None,
    teach: bool = True,
) -> Call[str]:
    body = _about(decision_id, community) | {"label": label, "reward": reward} | _teaching(teach)
    return Call("/feedback", lambda answer: str(answer["status"]), body)


def verdict(
    decision_id: str | OwnId,
    label: Label,
    category: str | None,
    community: str | None,
    teach: bool = True,
) -> Call[str]:
    body = _about(decision_id, community) | {"label": label, "category": category}
    body |= _teaching(teach)
    return Call("/verdicts", lambda answer: str(answer["status"]), body)


def report(
    decision_id: str | OwnId, reporter: Id | None, reason: str | None, community: str | None = None
) -> Call[int]:
    body = _about(decision_id, community) | {
        "reporter": _or_random(reporter),
        "reason": reason or None,
    }
    return Call("/reports", lambda answer: int(answer["reports"]), body)


def appeal(decision_id: str | OwnId, message: str | None, community: str | None) -> Call[str]:
    body = _about(decision_id, community) | {"message": message}
    return Call("/appeals", lambda answer: str(answer["status"]), body)


def statement(decision_id: str | OwnId, community: str | None) -> Call[Statement]:
    def read(answer: dict[str, Any]) -> Statement:
        return _parse(Statement, answer)

    if isinstance(decision_id, OwnId):
        return Call("/statement", read, None, _about(decision_id, community))
    return Call(f"/decisions/{quote(decision_id, safe='')}/statement", read)


def erase(decision_id: str | OwnId | None, author: Id | None, community: str | None) -> Call[int]:
    body = {"author": author} | (_about(decision_id, None) if decision_id else {})
    return Call("/erasures", lambda answer: int(answer["decisions"]), body, _within(community))


def reversals(after: int, community: str | None) -> Call[list[Reversal]]:
    query = {"after": after, **_within(community)}
    return Call("/reversals", lambda a: [_parse(Reversal, r) for r in a["reversals"]], None, query)


def _or_random(id: Id | None) -> Id:
    """Return the id, or a random one if it is missing."""
    return f"client:{secrets.token_hex(12)}" if id is None or id == "" else id


class Attempts:
    """What times the attempts of one call, with exponential back-off and jitter.

    The call ends after `seconds`. No retry begins later than `retry_for` seconds after the first
    failure.
    """

    def __init__(self, seconds: float, retry_for: float = math.inf) -> None:
        self._end = self._retry_until = time.monotonic() + seconds
        self._retry_for = retry_for
        self._backoff = FIRST_WAIT_S

    @property
    def left(self) -> float:
        """Return the seconds until the deadline."""
        return self._end - time.monotonic()

    def pause(self, error: Exception, answer: httpx.Response | None) -> float:
        """Return the seconds to wait after a failure, or raise `Unreachable` if time is up."""
        self._retry_until = min(self._retry_until, time.monotonic() + self._retry_for)
        asked = answer.headers.get("retry-after", "") if answer else ""
        wait = max(float(asked) if asked.isdecimal() else 0, self._backoff * random.uniform(0.5, 1))
        self._backoff = min(2 * self._backoff, LONGEST_WAIT_S)
        if time.monotonic() + wait < self._retry_until:
            return wait
        if isinstance(error, Unreachable):
            raise error
        raise Unreachable(f"the service was not reached: {type(error).__name__}") from error
