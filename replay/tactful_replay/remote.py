"""Playing against a live service, in a new community that no real comment belongs to."""

import json
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import httpx

from tactful.bandit.rewards import Action
from tactful.errors import TactfulError
from tactful.messages import messages
from tactful.proxies import may_proxy
from tactful.settings import REPLAY_PREFIX

RETRY_S = 30  # how long a service that has answered before may be busy or away
LEARN_S = 600  # how long a batch may wait for its update
HINT_S = 15
_MAX_ITEMS, _MAX_BYTES = 256, 3 * 2**20


class Service:
    """Calls that are safe to repeat: comments carry ids, and the same feedback counts once."""

    def __init__(self, url: str, key: str | None) -> None:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise TactfulError(f"--url is not a URL: {error}") from None
        self._http = httpx.Client(
            base_url=address, headers=headers, timeout=300, trust_env=may_proxy(address)
        )
        self._name = str(address.copy_with(userinfo=b"", query=None))
        self._patience = 0

    def policy(self) -> str:
        model = self.call("GET", "/model")
        if not isinstance(model, dict) or "policy" not in model:
            raise TactfulError(f"{self._name} does not answer as Tactful does")
        self._patience = RETRY_S
        return str(model["policy"])

    def call(self, method: str, path: str, **request: Any) -> Any:
        deadline = None
        while True:
            try:
                response = self._http.request(method, path, **request)
            except httpx.HTTPError as error:
                failure = f"cannot reach {self._name}: {error or type(error).__name__}"
            else:
                body = _json(response)
                if response.is_success and body is not None:
                    return body
                detail = body.get("detail") if isinstance(body, dict) else "not as Tactful does"
                failure = f"{self._name} answered {path} with {response.status_code}: {detail}"
                if response.status_code == 401:
                    failure += " (replay sends TACTFUL_KEY)"
                if response.status_code not in (429, 502, 503, 504):
                    raise TactfulError(failure)
            deadline = deadline or time.monotonic() + self._patience
            if time.monotonic() >= deadline:
                raise TactfulError(failure)
            time.sleep(1)

    def close(self) -> None:
        self._http.close()


class RemotePlayer:
    def __init__(self, service: Service) -> None:
        self.community = REPLAY_PREFIX + secrets.token_hex(6)
        self._service = service
        self._posted, self._hinted = 0, False
        self._ids: list[str] = []
        self._last: list[dict[str, Any]] = []

    def decide(self, texts: Sequence[str]) -> list[Action]:
        comments = [
            {"text": text, "id": str(number), "community": self.community}
            for number, text in enumerate(texts, self._posted)
        ]
        self._posted += len(texts)
        made = [
            decision
            for part in _requests(comments)
            for decision in self._post("/decide/batch", comments=part)["decisions"]
        ]
        self._ids += [decision["decision_id"] for decision in made]
        self._last = made
        return [decision["action"] for decision in made]

    def learn(self, rewards: Sequence[float]) -> int:
        earned = zip(self._last, rewards, strict=True)
        items = [{"decision_id": made["decision_id"], "reward": reward} for made, reward in earned]
        for part in _requests(items):
            self._post("/feedback/batch", feedback=part)
        return self._learned()

    def doubts(self) -> list[tuple[float, bool]]:
        return [(made["risk"], made["explored"]) for made in self._last]

    def queue(self, count: int) -> list[int]:
        asked = {"community": self.community, "limit": count}
        waiting = self._service.call("GET", "/queue", params=asked)["decisions"]
        return [self._ids.index(each["decision_id"]) for each in waiting]

    def label(self, labels: Mapping[int, bool], reviewed: bool = True) -> int:
        items = [
            {"decision_id": self._ids[n], "label": "toxic" if toxic else "ok"}
            for n, toxic in labels.items()
        ]
        if reviewed:
            for item in items:
                self._post("/verdicts", **item)
        else:
            for part in _requests(items):
                self._post("/feedback/batch", feedback=part)
        return self._learned()

    def _learned(self) -> int:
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


def _json(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return None


def _requests(items: Sequence[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """The items in parts that fit the service's limits."""
    part: list[dict[str, Any]] = []
    size = 0
    for item in items:
        own = len(json.dumps(item))
        if part and (len(part) == _MAX_ITEMS or size + own > _MAX_BYTES):
            yield part
            part, size = [], 0
        part.append(item)
        size += own
    yield part
