"""What is sent and what comes back. Every call is safe to repeat."""

import json
import random
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Generic, Literal, TypeVar

import httpx

from tactful.errors import TactfulError

T = TypeVar("T")
Action = Literal["publish", "withhold"]
Label = Literal["ok", "toxic"]
Id = str | int

FIRST_WAIT_S, LONGEST_WAIT_S = 0.05, 1.0


class Unreachable(TactfulError):
    """No usable answer came before the deadline. The call may have taken effect."""


class Refused(TactfulError):
    """The service will not take this call, however often it is made."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Comment:
    text: str
    id: Id | None = None
    author: Id | None = None


@dataclass(frozen=True)
class Decision:
    """With `fallback`, the service was not reached, and there is nothing but the action."""

    action: Action
    decision_id: str | None = None
    risk: float | None = None
    uncertainty: float | None = None
    propensity: float | None = None
    explored: bool = False
    review: bool = False
    policy: str | None = None
    model_version: int | None = None
    shadow_action: Action | None = None
    reason: str | None = None
    fallback: bool = False
    decided_by: str | None = None  # model, precedent or moderator

    @property
    def publish(self) -> bool:
        return self.action == "publish"


@dataclass(frozen=True)
class Reversal:
    number: int  # keep the last, and send it as `after`
    decision_id: str
    id: str | None
    action: Action


def _known(kind: type[T], answer: dict[str, Any]) -> T:
    """A newer service may send more fields."""
    return kind(**{f.name: answer[f.name] for f in fields(kind) if f.name in answer})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Call(Generic[T]):
    path: str
    read: Callable[[Any], T]
    body: dict[str, Any] | None = None
    query: dict[str, Any] = field(default_factory=dict)

    def request(self, seconds: float) -> dict[str, Any]:
        content = None if self.body is None else json.dumps(self.body)
        sent = {"content": content, "params": self.query, "timeout": max(seconds, 0.001)}
        return {"method": "GET" if content is None else "POST", "url": self.path, **sent}

    def result(self, answer: httpx.Response) -> T:
        status = answer.status_code
        try:
            content = answer.json()
            if answer.is_success:
                return self.read(content)
            cause = f"the service answered {status}: {content['detail']}"
        except (ValueError, TypeError, KeyError):
            cause = f"the answer, {status}, is not Tactful's"
        if 300 <= status < 500 and status not in (408, 429):
            raise Refused(cause, status)
        raise Unreachable(cause)


def decide(comments: Sequence[Comment], community: str | None) -> Call[list[Decision]]:
    """A comment without an id gets one, so that a second attempt finds the first decision."""
    sent = [
        vars(c) | {"community": community} | ({"id": _fresh()} if c.id in (None, "") else {})
        for c in comments
    ]
    if len(sent) == 1:
        return Call("/decide", lambda answer: [_known(Decision, answer)], sent[0])
    return Call(
        "/decide/batch", lambda a: [_known(Decision, d) for d in a["decisions"]], {"comments": sent}
    )


def feedback(decision_id: str, label: Label | None, reward: float | None) -> Call[str]:
    body = {"decision_id": decision_id, "label": label, "reward": reward}
    return Call("/feedback", lambda answer: str(answer["status"]), body)


def report(decision_id: str, reporter: Id | None, reason: str | None) -> Call[int]:
    who = _fresh() if reporter in (None, "") else reporter
    body = {"decision_id": decision_id, "reporter": who, "reason": reason or None}
    return Call("/reports", lambda answer: int(answer["reports"]), body)


def reversals(after: int, community: str | None) -> Call[list[Reversal]]:
    query = {"after": after, **({"community": community} if community else {})}
    return Call("/reversals", lambda a: [_known(Reversal, r) for r in a["reversals"]], None, query)


def _fresh() -> str:
    return f"client:{secrets.token_hex(12)}"


class Attempts:
    """The clock of one call."""

    def __init__(self, seconds: float) -> None:
        self._end, self._wait = time.monotonic() + seconds, FIRST_WAIT_S

    @property
    def left(self) -> float:
        return self._end - time.monotonic()

    def pause(self, error: Exception, answer: httpx.Response | None) -> float:
        """How long to wait before the next. Raises where that would pass the deadline."""
        asked = answer.headers.get("retry-after", "") if answer else ""
        wait = max(float(asked) if asked.isdecimal() else 0, self._wait * random.uniform(0.5, 1))
        self._wait = min(2 * self._wait, LONGEST_WAIT_S)
        if wait >= self.left:
            named = f"the service was not reached: {type(error).__name__}"
            raise Unreachable(str(error) if isinstance(error, Unreachable) else named) from error
        return wait
