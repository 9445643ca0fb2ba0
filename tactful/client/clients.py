"""Offer the same calls in a blocking client and in one for asyncio."""

import asyncio
import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from datetime import datetime
from math import inf
from typing import Any, Self

import httpx

from tactful.client import calls
from tactful.client.calls import Call, T, Unreachable
from tactful.client.records import (
    Action,
    Comment,
    Decision,
    Id,
    Label,
    OwnId,
    Preview,
    Reversal,
    Role,
    Statement,
)
from tactful.process.loopback import may_proxy

log = logging.getLogger("tactful.client")

_LATE = "the service did not answer before the deadline"


class _Base:
    """The checked arguments of both clients. `Client` describes them."""

    def __init__(
        self,
        url: str,
        key: str | None = None,
        *,
        when_down: Action,
        community: str | None = None,
        deadline: float = 2.0,
    ) -> None:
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
    """A client calls one Tactful service. Make one, and share it between threads.

    It retries after a broken connection, a 408, a 429 or a 5xx, until the deadline.

    Args:
        url: The service's address, beginning with http:// or https://.
        key: The key to send, if the service requires one.
        when_down: The action, "publish" or "withhold", to take when no decision comes in time.
        community: The community to use, or None for the service's default.
        deadline: The seconds that one call may take, including all its attempts.

    Raises:
        ValueError: One of the arguments is not valid.

    >>> with Client(url, when_down="withhold", community="books", deadline=30) as tactful:
    ...     decision = tactful.decide("Thanks, that fixed it!", author="u17")
    ...     tactful.feedback(decision.decision_id, "ok")
    'accepted'
    """

    def _open(self, **options: Any) -> None:
        self._http = httpx.Client(**options)

    def decide(
        self,
        text: str,
        *,
        id: Id | None = None,
        author: Id | None = None,
        author_role: Role | None = None,
        author_since: datetime | str | None = None,
        parent_id: Id | None = None,
        parent_text: str | None = None,
        thread: str | None = None,
        url: str | None = None,
        title: str | None = None,
        author_name: str | None = None,
        author_url: str | None = None,
        images: Sequence[str] | None = None,
    ) -> Decision:
        """Decide whether to publish a comment.

        If the service does not answer in time, this logs a warning and returns the action
        `when_down`, with `fallback` set.

        Args:
            text: The comment as its author wrote it.
            id: The site's id for it. The same id and text again get the same decision.
            author: The site's id for its author.
            author_role, author_since, parent_id, parent_text, thread, url: As in a `Comment`.
            title, author_name, author_url, images: These too.

        Raises:
            Refused: The key is wrong, or the comment is not valid.

        >>> with Client(url, when_down="withhold", deadline=30) as tactful:
        ...     tactful.decide("Thanks, that fixed it!").publish
        True
        """
        context = parent_id, parent_text, thread, url, title, author_name, author_url, images
        return self.decide_many([Comment(text, id, author, author_role, author_since, *context)])[0]

    def preview(self, comment: str | Comment) -> Preview:
        """Say what would become of a comment, to warn its author. Nothing is stored or counted.

        If the service does not answer in time, this returns "publish", with `fallback` set.

        Args:
            comment: Its text, or a `Comment`.

        Raises:
            Refused: The key is wrong, or the comment is not valid.

        >>> with Client(url, when_down="withhold", deadline=30) as tactful:
        ...     tactful.preview("Thanks, that fixed it!").publish
        True
        """
        try:
            return self._make(calls.preview(comment, self._community))
        except Unreachable:
            return Preview("publish", fallback=True)

    def decide_many(self, comments: Sequence[Comment]) -> list[Decision]:
        """Decide on several comments in one request, and return the decisions in the same order.

        It falls back as `decide` does.

        Args:
            comments: Up to 256 comments.

        Raises:
            Refused: The key is wrong, there are too many comments, or one is not valid.

        >>> with Client(url, when_down="withhold", deadline=30) as tactful:
        ...     len(tactful.decide_many([Comment("Thanks!"), Comment("Well said.")]))
        2
        """
        try:
            return self._make(calls.decide(comments, self._community))
        except Unreachable as error:
            return self._fallback(error, len(comments))

    def feedback(
        self,
        decision_id: str | OwnId,
        label: Label | None = None,
        *,
        reward: float | None = None,
        teach: bool = True,
    ) -> str:
        """Send a label or a reward for a decision, and return the status that the service gave it.

        Args:
            decision_id: The decision's id, or an `OwnId`.
            label: What the comment turned out to be: "ok" or "toxic".
            reward: What the action earned, in place of a label.
            teach: If False, the model learns nothing from it, and it sets no precedent.

        Raises:
            Refused: The key is wrong, the decision is unknown, or the feedback is not valid.
            Unreachable: No answer came in time. Keep the feedback, and send it again later.

        >>> with Client(url, when_down="withhold", deadline=30) as tactful:
        ...     decision = tactful.decide("Well said.")
        ...     tactful.feedback(decision.decision_id, "ok")
        'accepted'
        """
        return self._make(calls.feedback(decision_id, label, reward, self._community, teach))

    def report(
        self, decision_id: str | OwnId, reporter: Id | None = None, reason: str | None = None
    ) -> int:
        """Pass on a reader's report, and return the number of reports that the comment has.

        Args:
            decision_id: The id of the decision on the comment, or an `OwnId`.
            reporter: The site's id for the reader, who then counts only once.
            reason: What the reader objects to.

        Raises:
            Refused: The key is wrong, the decision is unknown, or the report is not valid.
            Unreachable: No answer came in time.

        >>> with Client(url, when_down="withhold", deadline=30) as tactful:
        ...     decision = tactful.decide("Buy my book.")
        ...     tactful.report(decision.decision_id, reporter="u17", reason="spam")
        1
        """
        return self._make(calls.report(decision_id, reporter, reason, self._community))

    def appeal(self, decision_id: str | OwnId, message: str | None = None) -> str:
        """Ask a moderator to look at a comment again. The outcome comes as a `Reversal`.

        Return "open", or else "granted" or "refused" if this appeal has been answered before.

        Args:
            decision_id: The id of the decision on the comment, or an `OwnId`.
            message: What its author has to say.

        Raises:
            Refused: The key is wrong, the decision is unknown, or its comment was edited since.
            Unreachable: No answer came in time.

        >>> with Client(url, when_down="withhold", deadline=30) as tactful:
        ...     decision = tactful.decide("Buy my other book.")
        ...     tactful.appeal(decision.decision_id, "You asked which books I wrote.")
        'open'
        """
        return self._make(calls.appeal(decision_id, message, self._community))

    def verdict(
        self,
        decision_id: str | OwnId,
        label: Label,
        category: str | None = None,
        *,
        teach: bool = True,
    ) -> str:
        """Give a moderator's label, which outranks the site's, and return its status.

        Args:
            decision_id: The id of the decision on the comment, or an `OwnId`.
            label: "ok" or "toxic".
            category: What is wrong with a toxic comment, such as "spam".
            teach: If False, the model learns nothing from it, and it sets no precedent.

        Raises:
            Refused: The key lacks the scope `moderate`, or the decision is unknown.
            Unreachable: No answer came in time.

        >>> with Client(url, key, when_down="withhold", deadline=30) as tactful:
        ...     decision = tactful.decide("Buy my third book.")
        ...     tactful.verdict(decision.decision_id, "toxic", "spam")
        'accepted'
        """
        return self._make(calls.verdict(decision_id, label, category, self._community, teach))

    def statement(self, decision_id: str | OwnId) -> Statement:
        """Return what stands on a comment, with the reasons in words for its author.

        Args:
            decision_id: The id of the decision on the comment, or an `OwnId`.

        Raises:
            Refused: The key is wrong, or the decision is unknown.
            Unreachable: No answer came in time.

        >>> with Client(url, when_down="withhold", deadline=30) as tactful:
        ...     decision = tactful.decide("Thanks, that helped.")
        ...     tactful.statement(decision.decision_id).explanation
        'Your comment was published. It was checked automatically.'
        """
        return self._make(calls.statement(decision_id, self._community))

    def erase(self, decision_id: str | OwnId | None = None, *, author: Id | None = None) -> int:
        """Erase a comment or all of an author's for good, and return how many decisions went.

        Args:
            decision_id: The id of a decision, or an `OwnId` for a comment with all its edits.
            author: The site's id for an author, in place of that.

        Raises:
            Refused: The key lacks the scope `erase`, or both or neither is given.
            Unreachable: No answer came in time. Call it again, which finishes the work.

        >>> with Client(url, key, when_down="withhold", deadline=30) as tactful:
        ...     _ = tactful.decide("Please forget me.", author="u404")
        ...     tactful.erase(author="u404")
        1
        """
        return self._make(calls.erase(decision_id, author, self._community))

    def reversals(self, after: int = 0) -> list[Reversal]:
        """Return the community's next reversals, oldest first and up to 100 at a time.

        Args:
            after: The `number` of the last reversal that the site has applied.

        Raises:
            Refused: The key is wrong, or `after` is not valid.
            Unreachable: No answer came in time.

        >>> with Client(url, when_down="withhold", community="quiet", deadline=30) as tactful:
        ...     tactful.reversals(after=0)
        []
        """
        return self._make(calls.reversals(after, self._community))

    def request(
        self,
        method: str,
        path: str,
        *,
        json: Any = None,
        params: Any = None,
        retry_for: float = inf,
    ) -> Any:
        """Call any route of the HTTP API, and return the answer's JSON, or None for a 204.

        The client's key, deadline and retries apply. Its community is not added.

        Args:
            method: The HTTP method.
            path: The route's path, such as "/model".
            json: The body, which is sent as JSON.
            params: The query parameters, as a dict.
            retry_for: The seconds after the first failure in which a retry may begin. Pass 0 for
                a request that is not safe to repeat.

        Raises:
            Refused: The service rejected the request.
            Unreachable: No usable answer came in time.

        >>> with Client(url, when_down="withhold", deadline=30) as tactful:
        ...     tactful.request("GET", "/model", params={"community": "default"})["policy"]
        'laplace'
        """
        return self._make(Call(path, lambda answer: answer, json, params, method), retry_for)

    def _make(self, call: Call[T], retry_for: float = inf) -> T:
        """Make the call in a thread, so that the caller can stop waiting at the deadline.

        The timeouts of httpx limit each step, but neither their sum nor the DNS look-up.
        """
        outcome: Future[T] = Future()

        def work() -> None:
            try:
                outcome.set_result(self._attempt(call, retry_for))
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        try:
            return outcome.result(self._deadline)
        except TimeoutError:
            raise Unreachable(_LATE) from None

    def _attempt(self, call: Call[T], retry_for: float) -> T:
        attempts = calls.Attempts(self._deadline, retry_for)
        while True:
            answer = None
            try:
                answer = self._http.request(**call.request(attempts.left))
                return call.result(answer)
            except (httpx.RequestError, Unreachable) as error:
                time.sleep(attempts.pause(error, answer))

    def close(self) -> None:
        """Close the connections. Leaving a `with` block does the same."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Base):
    """A client that has the arguments, calls and errors of `Client`, for asyncio.

    >>> import asyncio
    >>> async def main():
    ...     async with AsyncClient(url, when_down="withhold", deadline=30) as tactful:
    ...         return await tactful.decide("Thanks, that fixed it!")
    >>> asyncio.run(main()).action
    'publish'
    """

    def _open(self, **options: Any) -> None:
        self._http = httpx.AsyncClient(**options)

    async def decide(
        self,
        text: str,
        *,
        id: Id | None = None,
        author: Id | None = None,
        author_role: Role | None = None,
        author_since: datetime | str | None = None,
        parent_id: Id | None = None,
        parent_text: str | None = None,
        thread: str | None = None,
        url: str | None = None,
        title: str | None = None,
        author_name: str | None = None,
        author_url: str | None = None,
        images: Sequence[str] | None = None,
    ) -> Decision:
        """Decide whether to publish a comment, as `Client.decide` does."""
        context = parent_id, parent_text, thread, url, title, author_name, author_url, images
        comment = Comment(text, id, author, author_role, author_since, *context)
        return (await self.decide_many([comment]))[0]

    async def preview(self, comment: str | Comment) -> Preview:
        """Say what would become of a comment, as `Client.preview` does."""
        try:
            return await self._make(calls.preview(comment, self._community))
        except Unreachable:
            return Preview("publish", fallback=True)

    async def decide_many(self, comments: Sequence[Comment]) -> list[Decision]:
        """Decide on several comments in one request, as `Client.decide_many` does."""
        try:
            return await self._make(calls.decide(comments, self._community))
        except Unreachable as error:
            return self._fallback(error, len(comments))

    async def feedback(
        self,
        decision_id: str | OwnId,
        label: Label | None = None,
        *,
        reward: float | None = None,
        teach: bool = True,
    ) -> str:
        """Send a label or a reward for a decision, as `Client.feedback` does."""
        return await self._make(calls.feedback(decision_id, label, reward, self._community, teach))

    async def report(
        self, decision_id: str | OwnId, reporter: Id | None = None, reason: str | None = None
    ) -> int:
        """Pass on a reader's report, as `Client.report` does."""
        return await self._make(calls.report(decision_id, reporter, reason, self._community))

    async def appeal(self, decision_id: str | OwnId, message: str | None = None) -> str:
        """Ask a moderator to look at a comment again, as `Client.appeal` does."""
        return await self._make(calls.appeal(decision_id, message, self._community))

    async def verdict(
        self,
        decision_id: str | OwnId,
        label: Label,
        category: str | None = None,
        *,
        teach: bool = True,
    ) -> str:
        """Give a moderator's label, as `Client.verdict` does."""
        return await self._make(calls.verdict(decision_id, label, category, self._community, teach))

    async def statement(self, decision_id: str | OwnId) -> Statement:
        """Return what stands on a comment and why, as `Client.statement` does."""
        return await self._make(calls.statement(decision_id, self._community))

    async def erase(
        self, decision_id: str | OwnId | None = None, *, author: Id | None = None
    ) -> int:
        """Erase a comment or all of an author's, as `Client.erase` does."""
        return await self._make(calls.erase(decision_id, author, self._community))

    async def reversals(self, after: int = 0) -> list[Reversal]:
        """Return the community's next reversals, as `Client.reversals` does."""
        return await self._make(calls.reversals(after, self._community))

    async def request(
        self,
        method: str,
        path: str,
        *,
        json: Any = None,
        params: Any = None,
        retry_for: float = inf,
    ) -> Any:
        """Call any route of the HTTP API, as `Client.request` does."""
        return await self._make(Call(path, lambda answer: answer, json, params, method), retry_for)

    async def _make(self, call: Call[T], retry_for: float = inf) -> T:
        try:
            return await asyncio.wait_for(self._attempt(call, retry_for), self._deadline)
        except TimeoutError:
            raise Unreachable(_LATE) from None

    async def _attempt(self, call: Call[T], retry_for: float) -> T:
        attempts = calls.Attempts(self._deadline, retry_for)
        while True:
            answer = None
            try:
                answer = await self._http.request(**call.request(attempts.left))
                return call.result(answer)
            except (httpx.RequestError, Unreachable) as error:
                await asyncio.sleep(attempts.pause(error, answer))

    async def close(self) -> None:
        """Close the connections. Leaving an `async with` block does the same."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
