"""Play against a live service, in a new community that holds no real comment."""

import json
import secrets
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from typing import Any

import httpx

from tactful.bandit.rewards import Action
from tactful.client import Client, Refused, Unreachable
from tactful.errors import TactfulError
from tactful.process import loopback
from tactful.process.messages import messages
from tactful.settings import REPLAY_PREFIX

CALL_S = 330  # how long one call may take, with its retries
RETRY_S = 30  # how long a service that has answered before may be busy or away
LEARN_S = 600  # how long a batch may wait for its update
HINT_S = 15  # when to hint that no worker may be running
PARTING_S = 10  # how long a deletion waits for an interrupted call, and for a busy service
_MAX_ITEMS, _MAX_BYTES = 256, 3 * 2**20  # in one request


class Service:
    """A client whose errors are worded for the user of `tactful replay`.

    Replay's calls are safe to retry: comments carry ids, and the same feedback counts once.
    """

    def __init__(self, url: str, key: str | None) -> None:
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
            key = key or loopback.find_token(address)
            # Replay calls only `request`, which never falls back to `when_down`.
            self._client = Client(str(address), key, when_down="withhold", deadline=CALL_S)
        except (httpx.InvalidURL, ValueError) as error:
            raise TactfulError(f"--url is not a URL: {error}") from None
        self._name = str(address.copy_with(userinfo=b"", query=None))
        self._retry_for = 0  # until it has answered, so that a wrong address fails at once
        self._last_call: list[Future[Any]] = []

    def policy(self) -> str:
        """Check that the address is Tactful's, and return the name of the policy that it runs."""
        model = self.call("GET", "/model")
        if not isinstance(model, dict) or "policy" not in model:
            raise TactfulError(f"{self._name} does not answer as Tactful does")
        self._retry_for = RETRY_S
        return str(model["policy"])

    def call(self, method: str, path: str, **request: Any) -> Any:
        """Make a request as `Client.request` does, and name the address in any error."""
        try:
            return self._request(method, path, retry_for=self._retry_for, **request)
        except (Refused, Unreachable) as error:
            if not error.status:
                cause = error.__cause__ or error
                raise TactfulError(f"cannot reach {self._name}: {cause}") from None
            detail = error.detail or "not as Tactful does"
            hint = " (replay sends TACTFUL_KEY)" if error.status == 401 else ""
            failure = f"{self._name} answered {path} with {error.status}: {detail}{hint}"
            raise TactfulError(failure) from None

    def delete(self, community: str) -> None:
        """Delete a community, if it exists. An error's message says why it is still there."""
        wait(self._last_call, PARTING_S)  # Comments on their way would create it again.
        try:
            self._request("DELETE", f"/communities/{community}", retry_for=PARTING_S)
        except (Refused, Unreachable) as error:
            if error.status == 404 and community in (error.detail or ""):
                return
            causes: dict[int | None, str] = {403: "only an admin's key may delete a community"}
            causes |= dict.fromkeys((404, 405), "this service is too old to delete a community")
            cause = causes.get(error.status) or f"deleting failed: {error.__cause__ or error}"
            raise TactfulError(cause) from None

    def _request(self, method: str, path: str, **request: Any) -> Any:
        """Make a request in a thread, so that its end can still be awaited after an interrupt."""
        outcome: Future[Any] = Future()

        def work() -> None:
            try:
                outcome.set_result(self._client.request(method, path, **request))
            except Exception as error:
                outcome.set_exception(error)

        self._last_call = [outcome]
        threading.Thread(target=work, daemon=True).start()
        return outcome.result()

    def close(self) -> None:
        self._client.close()


class RemotePlayer:
    """A player that makes one run through a service. `scarce.Labelling` describes its methods."""

    def __init__(self, service: Service) -> None:
        self.community = REPLAY_PREFIX + secrets.token_hex(6)
        self._service = service
        self._hinted = False
        self._ids: list[str] = []  # of the decisions, by position in the run
        self._last: list[dict[str, Any]] = []  # the decisions on the last batch

    def decide(self, texts: Sequence[str]) -> list[Action]:
        comments = [
            {"text": text, "id": str(number), "community": self.community}
            for number, text in enumerate(texts, len(self._ids))
        ]
        self._last = []
        for part in _split(comments):
            self._last += self._post("/decide/batch", comments=part)["decisions"]
        self._ids += [decision["decision_id"] for decision in self._last]
        return [decision["action"] for decision in self._last]

    def learn(self, rewards: Sequence[float]) -> int:
        earned = zip(self._last, rewards, strict=True)
        items = [{"decision_id": each["decision_id"], "reward": reward} for each, reward in earned]
        return self._send_feedback(items)

    def doubts(self) -> list[tuple[float, bool]]:
        return [(decision["risk"], decision["explored"]) for decision in self._last]

    def queue(self, count: int) -> list[int]:
        query = {"community": self.community, "limit": count}
        waiting = self._service.call("GET", "/queue", params=query)["decisions"]
        return [self._ids.index(each["decision_id"]) for each in waiting]

    def label(self, labels: Mapping[int, bool], reviewed: bool = True) -> int:
        items = [
            {"decision_id": self._ids[n], "label": "toxic" if toxic else "ok"}
            for n, toxic in labels.items()
        ]
        if not reviewed:
            return self._send_feedback(items)
        for item in items:
            self._post("/verdicts", **item)
        return self._wait_for_update()

    def _send_feedback(self, items: Sequence[dict[str, Any]]) -> int:
        for part in _split(items):
            self._post("/feedback/batch", feedback=part)
        return self._wait_for_update()

    def _wait_for_update(self) -> int:
        """Poll until no feedback is pending, and return the model's version."""
        started = time.monotonic()
        while (waited := time.monotonic() - started) < LEARN_S:
            time.sleep(min(0.01 + waited / 10, 0.5))
            model = self._service.call("GET", "/model", params={"community": self.community})
            if model["pending"] == 0:
                return int(model["version"])
            if waited > HINT_S and not self._hinted:
                messages.print("still waiting for the update; with Redis, a worker must be running")
                self._hinted = True
        raise TactfulError(f"feedback has been pending for {LEARN_S} s: is a worker running?")

    def _post(self, path: str, **body: Any) -> Any:
        return self._service.call("POST", path, json=body)


def _split(items: Sequence[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """Yield the items in parts that fit the service's limits on one request."""
    part: list[dict[str, Any]] = []
    part_bytes = 0
    for item in items:
        item_bytes = len(json.dumps(item))
        if part and (len(part) == _MAX_ITEMS or part_bytes + item_bytes > _MAX_BYTES):
            yield part
            part, part_bytes = [], 0
        part.append(item)
        part_bytes += item_bytes
    yield part
