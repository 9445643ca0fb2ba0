"""Delivers reversals to each community's webhook: signed, in order, and until they are taken."""

import base64
import hmac
import logging
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pydantic_core

from tactful.proxies import may_proxy
from tactful.store import reversals
from tactful.store.database import Database
from tactful.store.reversals import SECRET_PREFIX, Feed, Reversal
from tactful_worker.metrics import TrainerMetrics

log = logging.getLogger(__name__)

TIMEOUT_S, LEASE_S = 5, 30  # a trainer that dies holds a feed for the second
MAX_WAIT_S = 600
TURN = 100  # reversals of one community
AT_ONCE = 8  # communities


def signed(reversal: Reversal, secret: str) -> tuple[bytes, dict[str, str]]:
    """The body and the headers, after the Standard Webhooks specification."""
    event = {"type": "reversal", "timestamp": reversal.created_at, "data": reversal}
    body = pydantic_core.to_json(event)
    id, now = f"{reversal.decision_id}-{reversal.number}", str(int(time.time()))
    key = base64.b64decode(secret.removeprefix(SECRET_PREFIX))
    signature = base64.b64encode(hmac.digest(key, f"{id}.{now}.".encode() + body, "sha256"))
    return body, {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{signature.decode()}",
    }


class Courier:
    def __init__(self, database: Database, metrics: TrainerMetrics) -> None:
        self._database, self._metrics = database, metrics

    def deliver(self) -> None:
        with self._database.read() as connection:
            feeds = reversals.behind(connection)
        self._metrics.undelivered.set(sum(feed.last - feed.delivered for feed in feeds))
        if due := [feed for feed in feeds if feed.due_at <= time.time()]:
            with ThreadPoolExecutor(AT_ONCE) as pool:
                list(pool.map(self._turn, due))

    def _turn(self, feed: Feed) -> None:
        with self._database.read() as connection:
            waiting = reversals.after(connection, feed.community, feed.delivered, TURN)
        held = self._advance(feed, due_at=time.time() + LEASE_S)
        with httpx.Client(timeout=TIMEOUT_S, trust_env=may_proxy(feed.url or "")) as http:
            for reversal in waiting:
                if held is None:
                    return
                if error := _post(http, held, reversal):
                    self._fail(held, error)
                    return
                done = {"delivered": reversal.number, "failures": 0, "error": None}
                held = self._advance(held, due_at=time.time() + LEASE_S, **done)
        if held:  # the last ones may have been erased
            self._advance(held, due_at=0, delivered=held.delivered if waiting else feed.last)

    def _fail(self, feed: Feed, error: str) -> None:
        self._metrics.webhook_errors.inc()
        log.warning("the webhook failed", extra={"community": feed.community, "cause": error})
        wait = min(2 ** min(feed.failures, 20), MAX_WAIT_S)
        self._advance(feed, due_at=time.time() + wait, failures=feed.failures + 1, error=error)

    def _advance(self, feed: Feed, **values: object) -> Feed | None:
        with self._database.write() as connection:
            return reversals.advance(connection, feed, **values)


def _post(http: httpx.Client, feed: Feed, reversal: Reversal) -> str | None:
    """What went wrong. A redirect is not followed, and the answer's body is not read."""
    body, headers = signed(reversal, feed.secret or "")
    try:
        with http.stream("POST", feed.url or "", content=body, headers=headers) as answer:
            return None if answer.is_success else f"the site answered {answer.status_code}"
    except (httpx.HTTPError, UnicodeError) as error:
        return f"the site was not reached: {type(error).__name__}"
