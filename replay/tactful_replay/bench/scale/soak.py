"""Report memory, snapshots and the Redis stream, each minute under steady load.

No two comments are alike. Half get a label, and one label in a hundred is changed, so that rebuilds
run. Someone keeps the console open.
"""

import asyncio
import itertools
from pathlib import Path

import redis

from tactful.bus import redis_streams
from tactful_replay.bench.scale import stores
from tactful_replay.bench.speed import load
from tactful_replay.tasks import read

RATE = 30  # comments a second
COMMUNITIES, MINUTE_S = 4, 60


def run(file: Path, minutes: int, database_url: str, redis_url: str) -> None:
    data, numbers = read(file), itertools.count()

    async def visit(client: load.LoadClient) -> None:
        n = next(numbers)
        row = n % len(data.texts)
        comment = {"text": f"{data.texts[row]} {n}", "id": n, "author": f"u{n}"}
        comment["community"] = f"c{n // 2 % COMMUNITIES}"
        decision = (await client.post("/decide", comment)).json()
        if n % 202 == 0:  # The wrong label comes first.
            (await client.post("/feedback", load.label(decision, not data.toxic[row]))).json()
            await asyncio.sleep(5)
        if n % 2 == 0:
            (await client.post("/feedback", load.label(decision, data.toxic[row]))).json()

    async def minute(client: load.LoadClient) -> int:
        return len(await load.arrivals(lambda _: visit(client), RATE, MINUTE_S))

    with (
        stores.empty(database_url, redis_url) as store,
        store.served() as (replica, worker),
        redis.Redis.from_url(redis_url, protocol=2) as bus,
    ):
        print("minute, decisions, replica MB, worker MB, versions, snapshots, stream")
        decided = 0
        for n in range(1, minutes + 1):
            decided += load.run(replica.port, minute)
            for page in ("queue?", "dashboard?", "search?q=the&"):
                replica.call(f"/console/{page}community=c0")
            memory = [round(part.resident_mb) for part in (replica, worker)]
            kept = store.snapshots(), bus.xlen(redis_streams.FEEDBACK)
            print(n, decided, *memory, round(worker.updates()[1]), *kept, sep=", ", flush=True)
