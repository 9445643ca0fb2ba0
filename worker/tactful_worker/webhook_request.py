"""Make one attempt to deliver a reversal, as Standard Webhooks specifies."""

import asyncio
import random
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import mktime_tz, parsedate_tz

import httpx
import pydantic_core
from standardwebhooks import Webhook

from tactful.store.transactions.reversals import Reversal

TIMEOUT_S = 15  # for the whole attempt, however the site spreads its answer
MAX_WAIT_S = 600
MAX_RETRY_AFTER_S = 24 * 3600
JITTER = 0.25  # the largest share that is added to a wait


@dataclass(frozen=True)
class Failure:
    cause: str
    retry_after_s: float = 0
    gone: bool = False

    def wait_s(self, earlier_failures: int) -> float:
        backoff = min(2.0 ** min(earlier_failures, 20), MAX_WAIT_S)
        return max(backoff, self.retry_after_s) + backoff * random.uniform(0, JITTER)


def signed(reversal: Reversal, secret: str) -> tuple[bytes, dict[str, str]]:
    """Return the body of a delivery, and its headers with the signature."""
    event = {"type": "reversal", "timestamp": reversal.created_at, "data": reversal}
    body = pydantic_core.to_json(event)
    id = f"{reversal.decision_id}-{reversal.number}"
    now = int(time.time())
    return body, {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": str(now),
        "webhook-signature": Webhook(secret).sign(id, datetime.fromtimestamp(now, UTC), body),
    }


async def post(
    http: httpx.AsyncClient, url: str, secret: str, reversal: Reversal
) -> Failure | None:
    """Post a reversal, and return the failure, or None if the site accepted it.

    A redirect is not followed, and the answer's body is not read.
    """
    body, headers = signed(reversal, secret)
    try:
        async with (
            asyncio.timeout(TIMEOUT_S),
            http.stream("POST", url, content=body, headers=headers, timeout=None) as answer,
        ):
            pass
    except TimeoutError:
        return Failure(f"the site did not answer within {TIMEOUT_S} s")
    except (httpx.HTTPError, UnicodeError) as error:
        return Failure(f"the site was not reached: {type(error).__name__}")
    return None if answer.is_success else failure_of(answer)


def failure_of(answer: httpx.Response) -> Failure:
    if answer.status_code == httpx.codes.GONE:
        return Failure("the site answered 410: save the address again to go on", gone=True)
    asked = _seconds(answer.headers.get("retry-after", ""))
    return Failure(f"the site answered {answer.status_code}", min(asked, MAX_RETRY_AFTER_S))


def _seconds(retry_after: str) -> float:
    """Return the wait that a Retry-After header asks for, whether in seconds or as a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        date = parsedate_tz(retry_after)
        return mktime_tz(date) - time.time() if date else 0
    except (ValueError, OverflowError):
        return 0
