"""A bus that uses Redis Streams: feedback goes to a group of workers, versions to every replica."""

import contextlib
import logging
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tactful.bus.notices import Notice
from tactful.errors import TactfulError, Unavailable

log = logging.getLogger(__name__)

FEEDBACK, VERSIONS, GROUP = "tactful:feedback", "tactful:versions", "trainers"
MAX_LENGTH = 10_000
MAX_BLOCK_S = 1.0
RETRY_AFTER_S = 1.0


class RedisBus:
    def __init__(self, url: str, on_error: Callable[[], None], reclaim_s: float = 30) -> None:
        # A request waits for the sender, so it gives up fast. Blocking reads need longer.
        self._sender = _client(url, timeout=0.25)
        self._reader = _client(url, timeout=MAX_BLOCK_S + 2)
        self._on_error = on_error
        self._consumer = secrets.token_hex(8)
        self._reclaim_s = reclaim_s
        self._reclaim_at = 0.0
        self._last_version = "0"
        self._down_until = 0.0

    def send_feedback(self, last_ids: Mapping[str, int]) -> None:
        for community, last_id in last_ids.items():
            self._add(FEEDBACK, community=community, last_id=last_id)

    def receive_feedback(self, timeout: float) -> list[Notice]:
        entries = self._try(lambda: self._read_group(timeout), timeout) or []
        return [Notice(fields["community"], int(fields["last_id"]), id) for id, fields in entries]

    def ack(self, notices: Sequence[Notice]) -> None:
        if notices:
            self._try(lambda: self._sender.xack(FEEDBACK, GROUP, *(n.ticket for n in notices)))

    def send_version(self, community: str, version: int) -> None:
        self._add(VERSIONS, community=community, version=version)

    def await_version(self, timeout: float) -> bool:
        start = {VERSIONS: self._last_version}
        read = self._try(lambda: self._reader.xread(start, block=_block(timeout)), timeout)
        if read:
            self._last_version = read[0][1][-1][0]
        return bool(read)

    def _add(self, stream: str, **fields: str | int) -> None:
        self._try(lambda: self._sender.xadd(stream, fields, maxlen=MAX_LENGTH))

    def _read_group(self, timeout: float) -> Any:
        try:
            if time.monotonic() >= self._reclaim_at and (orphans := self._reclaim()):
                return orphans
            read = self._reader.xreadgroup(
                GROUP, self._consumer, {FEEDBACK: ">"}, count=1000, block=_block(timeout)
            )
        except redis.ResponseError as error:
            if not any(sign in str(error) for sign in ("NOGROUP", "UNBLOCKED", "no such key")):
                raise
            # The group is missing at the first start and after a flush. Another worker may create
            # it first.
            with contextlib.suppress(redis.ResponseError):
                self._reader.xgroup_create(FEEDBACK, GROUP, id="0", mkstream=True)
            return []
        return read[0][1] if read else []

    def _reclaim(self) -> list[Any]:
        """Take over what dead workers left unacknowledged, and forget those workers."""
        idle = int(self._reclaim_s * 1000)
        self._reclaim_at = time.monotonic() + self._reclaim_s / 2
        claimed = self._reader.xautoclaim(FEEDBACK, GROUP, self._consumer, idle, count=1000)[1]
        for consumer in self._reader.xinfo_consumers(FEEDBACK, GROUP):
            if not consumer["pending"] and consumer["idle"] > idle:
                self._reader.xgroup_delconsumer(FEEDBACK, GROUP, consumer["name"])
        return [entry for entry in claimed if entry[1]]  # a trimmed entry has no fields

    def _try(self, call: Callable[[], Any], or_wait: float = 0) -> Any:
        """Return the call's result, or wait `or_wait` seconds and return None if Redis is down.

        After a failure, Redis is not tried again for `RETRY_AFTER_S`.
        """
        if time.monotonic() >= self._down_until:
            try:
                result = call()
            except redis.RedisError as error:
                if not self._down_until:
                    log.warning("Redis is down; polling SQL", extra={"cause": str(error)})
                self._down_until = time.monotonic() + RETRY_AFTER_S
                self._on_error()
            else:
                if self._down_until:
                    log.info("Redis is back")
                    self._down_until = 0
                return result
        time.sleep(or_wait)
        return None


def server_version(url: str) -> str:
    try:
        with _client(url, timeout=2) as client:
            return str(client.info("server")["redis_version"])
    except redis.RedisError as error:
        raise Unavailable(f"Redis is not available: {error}") from None


def _block(timeout: float) -> int:
    return max(1, int(min(timeout, MAX_BLOCK_S) * 1000))  # 0 would block for ever


def _client(url: str, timeout: float) -> Any:
    try:
        return redis.Redis.from_url(
            url,
            protocol=2,
            decode_responses=True,
            socket_timeout=timeout,
            socket_connect_timeout=0.25,
            retry=Retry(NoBackoff(), 0),
        )
    except ValueError:
        raise TactfulError("TACTFUL_REDIS_URL is not a URL like redis://host:6379/0") from None
