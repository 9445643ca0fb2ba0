"""The same calls, blocking and with asyncio."""

import asyncio
import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, Self

import httpx

from tactful.client import calls
from tactful.client.calls import (
    Action,
    Attempts,
    Call,
    Comment,
    Decision,
    Id,
    Label,
    Reversal,
    T,
    Unreachable,
)
from tactful.proxies import may_proxy

log = logging.getLogger("tactful.client")

_LATE = "the service did not answer before the deadline"


class _Base:
    def __init__(
        self,
        url: str,
        key: str | None = None,
        *,
        when_down: Action,
        community: str | None = None,
        deadline: float = 2.0,
    ) -> None:
        """`when_down` is the action where no decision comes within `deadline` seconds."""
        if when_down not in ("publish", "withhold"):
            raise ValueError("when_down is 'publish' or 'withhold'")
        if (address := httpx.URL(url)).scheme not in ("http", "https") or not address.host:
            raise ValueError("the url begins with http:// or https://")
        if key and not all("!" <= c <= "~" for c in key):
            raise ValueError("a key has printable ASCII characters and no spaces")
        if not 0 < deadline < 1e6:
            raise ValueError("the deadline is a number of seconds above 0")
        self._when_down, self._community, self._deadline = when_down, community, deadline
        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {key}"} if key else {}
        self._open(base_url=address, headers=headers, trust_env=may_proxy(address))

    def _open(self, **options: Any) -> None:
        raise NotImplementedError

    def _fallback(self, error: Unreachable, count: int) -> list[Decision]:
        log.warning("%s; falling back to %s", error, self._when_down)
        return [Decision(self._when_down, fallback=True)] * count


class Client(_Base):
    """Make one and share it between threads."""

    def _open(self, **options: Any) -> None:
        self._http = httpx.Client(**options)

    def decide(self, text: str, *, id: Id | None = None, author: Id | None = None) -> Decision:
        return self.decide_many([Comment(text, id, author)])[0]

    def decide_many(self, comments: Sequence[Comment]) -> list[Decision]:
        """Up to 256, answered in order."""
        try:
            return self._make(calls.decide(comments, self._community))
        except Unreachable as error:
            return self._fallback(error, len(comments))

    def feedback(
        self, decision_id: str, label: Label | None = None, *, reward: float | None = None
    ) -> str:
        """Returns its status. After `Unreachable`, keep it and send it again later."""
        return self._make(calls.feedback(decision_id, label, reward))

    def report(
        self, decision_id: str, reporter: Id | None = None, reason: str | None = None
    ) -> int:
        """Returns how many reports the comment has."""
        return self._make(calls.report(decision_id, reporter, reason))

    def reversals(self, after: int = 0) -> list[Reversal]:
        return self._make(calls.reversals(after, self._community))

    def _make(self, call: Call[T]) -> T:
        """In a thread, since httpx limits each step, and neither their sum nor a name's look-up."""
        outcome: Future[T] = Future()

        def work() -> None:
            try:
                outcome.set_result(self._attempt(call))
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        try:
            return outcome.result(self._deadline)
        except TimeoutError:
            raise Unreachable(_LATE) from None

    def _attempt(self, call: Call[T]) -> T:
        attempts = Attempts(self._deadline)
        while True:
            answer = None
            try:
                answer = self._http.request(**call.request(attempts.left))
                return call.result(answer)
            except (httpx.RequestError, Unreachable) as error:
                time.sleep(attempts.pause(error, answer))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Base):
    """As `Client`, for asyncio."""

    def _open(self, **options: Any) -> None:
        self._http = httpx.AsyncClient(**options)

    async def decide(
        self, text: str, *, id: Id | None = None, author: Id | None = None
    ) -> Decision:
        return (await self.decide_many([Comment(text, id, author)]))[0]

    async def decide_many(self, comments: Sequence[Comment]) -> list[Decision]:
        try:
            return await self._make(calls.decide(comments, self._community))
        except Unreachable as error:
            return self._fallback(error, len(comments))

    async def feedback(
        self, decision_id: str, label: Label | None = None, *, reward: float | None = None
    ) -> str:
        return await self._make(calls.feedback(decision_id, label, reward))

    async def report(
        self, decision_id: str, reporter: Id | None = None, reason: str | None = None
    ) -> int:
        return await self._make(calls.report(decision_id, reporter, reason))

    async def reversals(self, after: int = 0) -> list[Reversal]:
        return await self._make(calls.reversals(after, self._community))

    async def _make(self, call: Call[T]) -> T:
        try:
            return await asyncio.wait_for(self._attempt(call), self._deadline)
        except TimeoutError:
            raise Unreachable(_LATE) from None

    async def _attempt(self, call: Call[T]) -> T:
        attempts = Attempts(self._deadline)
        while True:
            answer = None
            try:
                answer = await self._http.request(**call.request(attempts.left))
                return call.result(answer)
            except (httpx.RequestError, Unreachable) as error:
                await asyncio.sleep(attempts.pause(error, answer))

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
