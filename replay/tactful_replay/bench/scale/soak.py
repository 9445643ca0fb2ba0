"""Memory, snapshots and the stream, minute by minute under steady load.

.venv/bin/python benchmarks/soak.py DIR/offensive.csv MINUTES POSTGRESQL_URL REDIS_URL

Give it an empty database. No two comments are alike. Half get a label, and one label in a hundred
is reversed, so that rebuilds run. Someone keeps the console open.
"""

import asyncio
import itertools
import sys
from pathlib import Path

import httpx
import redis
from growing import stored

from tactful import labelled
from tactful.bus import redis_streams
from tactful.settings import Settings
from tactful.store.db.database import Database
from tactful_replay.bench.speed import load, servers

RATE, COMMUNITIES = 30, 4


def main(file: str, minutes: str, database_url: str, redis_url: str) -> None:
    data, numbers = labelled.read(Path(file)), itertools.count()
    settings = {"database_url": database_url, "redis_url": redis_url, "encoder_tuning_labels": 0}
    database, bus = Database(Settings(**settings)), redis.Redis.from_url(redis_url, protocol=2)

    async def visit(client: load.Client) -> None:
        row = (n := next(numbers)) % len(data.texts)
        comment = {"text": f"{data.texts[row]} {n}", "id": n, "author": f"u{n}"}
        comment["community"] = f"c{n // 2 % COMMUNITIES}"
        id = (await client.post("/decide", comment)).json()["decision_id"]
        for toxic, every in ((not data.toxic[row], 202), (data.toxic[row], 2)):
            if n % every == 0:
                label = {"decision_id": id, "label": "toxic" if toxic else "ok"}
                (await client.post("/feedback", label)).json()
                await asyncio.sleep(0 if every == 2 else 5)

    def minute(client: load.Client):
        return load.arrivals(lambda _: visit(client), RATE, 60)

    print("minute, decisions, replica MB, worker MB, versions, snapshots, stream")
    with servers.tactful(settings) as replica, servers.tactful(settings, "worker") as worker:
        decided = 0
        for n in range(int(minutes)):
            decided += len(load.run(replica.port, minute))
            for page in ("queue", "dashboard", "search?q=the"):
                url = httpx.URL(f"{replica.url}/console/{page}").copy_add_param("community", "c0")
                httpx.get(url, timeout=60).raise_for_status()
            memory = [round(part.resident_mb) for part in (replica, worker)]
            versions = round(worker.updates()[1])
            kept = stored(database)["snapshots"], bus.xlen(redis_streams.FEEDBACK)
            print(n + 1, decided, *memory, versions, *kept, sep=", ", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
