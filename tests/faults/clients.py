"""Sites under steady load. Each writes down what it sent and what it was told."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx

from tests.support import KIND, RUDE

COMMUNITIES = ("default", "games", "removing")  # the last one labels only what it removes
SITES, PAUSE_S, TIMEOUT_S = 4, 0.08, 2
MAX_CALLS = 50_000  # of a site
TIMED_OUT, BROKEN = -1, -2  # in place of a status: the call may have taken effect


@dataclass(frozen=True)
class Call:
    replica: str
    path: str
    sent: dict
    began: float
    ended: float
    status: int
    answer: dict | None
    repeat: bool

    @property
    def acknowledged(self):
        return 200 <= self.status < 300


class Sites:
    def __init__(self, urls, seed):
        self.history, self._urls, self._stop = [], urls, threading.Event()
        self._pool = ThreadPoolExecutor(SITES)
        self._running = [self._pool.submit(self._site, f"{seed}-{n}") for n in range(SITES)]

    def close(self):
        self._stop.set()
        for each in self._running:
            each.result()
        self._pool.shutdown()

    def _site(self, name):
        """It gives feedback on its own comments only, so it knows their order."""
        rng, waiting, judged = random.Random(name), [], []
        with httpx.Client(timeout=TIMEOUT_S, trust_env=False) as http:
            for n in itertools.takewhile(lambda _: not self._stop.wait(PAUSE_S), range(MAX_CALLS)):
                lot = rng.random()
                if judged and lot < 0.02:  # a repeat, or a change of mind
                    sent = {"decision_id": rng.choice(judged), "label": rng.choice(["ok", "toxic"])}
                    self._send(http, rng, "/feedback", sent)
                elif waiting and lot < 0.45:
                    sent = waiting.pop(rng.randrange(len(waiting)))
                    self._send(http, rng, "/feedback", sent)
                    judged.append(sent["decision_id"])
                else:
                    text = rng.choice(KIND + RUDE)
                    sent = {"text": f"{text[:-1]} no {n}", "id": f"{name}-{n}"}
                    sent["community"] = rng.choice(COMMUNITIES)
                    if not (made := self._send(http, rng, "/decide", sent)):
                        continue
                    if sent["community"] != "removing":
                        waiting.append(_feedback(rng, made, toxic=text in RUDE))
                    elif text in RUDE and rng.random() < 0.3:
                        waiting.append({"decision_id": made["decision_id"], "label": "toxic"})
                    elif rng.random() < 0.1:  # a late label, on what may stand in by then
                        judged.append(made["decision_id"])

    def _send(self, http, rng, path, sent):
        """Twice at most, as a site's own retry would."""
        for repeat in (False, True):
            replica, began, answer = rng.choice(self._urls), time.monotonic(), None
            try:
                response = http.post(replica + path, json=sent)
                status, answer = response.status_code, response.json()
            except httpx.TransportError as error:
                status = TIMED_OUT if isinstance(error, httpx.TimeoutException) else BROKEN
            call = Call(replica, path, sent, began, time.monotonic(), status, answer, repeat)
            self.history.append(call)
            if call.acknowledged:
                return answer
        return None


def _feedback(rng, made, toxic):
    reward = 0.5 if made["action"] == "withhold" else -0.5 if toxic else 1.0
    given = {"label": "toxic" if toxic else "ok"} if rng.random() < 0.5 else {"reward": reward}
    return {"decision_id": made["decision_id"], **given}
