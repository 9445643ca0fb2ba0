"""What a store of a given size costs: start-up, /decide, an update, the queue page, a rebuild.

.venv/bin/python benchmarks/growth.py DIR/offensive.csv DECISIONS [POSTGRESQL_URL REDIS_URL]

Give it an empty database. A real replay of 4,096 comments is copied back in time.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import httpx
from growing import SEED, deployed, grow, seed, stored

from tactful import labelled
from tactful.settings import Settings
from tactful.store.db.database import Database
from tactful_replay.bench.speed import load
from tactful_replay.bench.speed.servers import Server

REBUILD_S = 1800


def measure(replica: Server, trainer: Server, http: httpx.Client, rows: list) -> Iterator[str]:
    yield f"ready: {replica.ready_s:.1f} s"
    comments = [{"text": text, "id": f"new-{n}"} for n, (text, _) in enumerate(rows)]
    alone = load.callers(replica.port, "/decide", comments[:640], 1)
    yield f"/decide: {load.milliseconds(alone):.1f} ms, p99 {load.milliseconds(alone, 99):.1f} ms"
    together = load.callers(replica.port, "/decide", comments[640:], 32)
    yield f"32 callers: {load.per_second(together):.0f} a second"

    labels = [
        {"decision_id": answer.json()["decision_id"], "label": "toxic" if toxic else "ok"}
        for answer, (_, toxic) in zip(alone, rows, strict=False)
    ]
    times = []
    for start in range(0, len(labels), 32):
        seconds, count = trainer.updates(kind="batch")
        http.post("/feedback/batch", json={"feedback": labels[start : start + 32]})
        time.sleep(0.2)
        while http.get("/model").json()["pending"] or trainer.updates(kind="batch")[1] == count:
            time.sleep(0.2)
        after = trainer.updates(kind="batch")
        times.append((after[0] - seconds) / (after[1] - count))
    yield f"an update: {1000 * statistics.median(times):.0f} ms"

    times = [http.get("/console/queue").raise_for_status().elapsed for _ in range(9)]
    yield f"the queue page: {1000 * statistics.median(times).total_seconds():.0f} ms"
    yield f"resident: replica {replica.resident_mb:.0f} MB, trainer {trainer.resident_mb:.0f} MB"

    (seconds, count), peak, meanwhile = trainer.updates(kind="rebuild"), 0.0, []
    http.post("/erasures", json={"id": "new-0"}).raise_for_status()
    for n in range(4 * REBUILD_S):
        time.sleep(0.25)
        peak = max(peak, trainer.resident_mb)
        meanwhile += load.callers(replica.port, "/decide", [{"text": rows[n % 640][0]}], 1)
        if (after := trainer.updates(kind="rebuild"))[1] > count:
            seen = http.get("/model").json()["feedback_seen"]
            yield f"a rebuild of {seen:,} labels: {after[0] - seconds:.1f} s, in {peak:.0f} MB"
            yield f"/decide meanwhile: {load.milliseconds(meanwhile):.1f} ms"
            return


def main(folder: str, file: str, size: str, database_url: str = "", redis_url: str = "") -> None:
    data, url = labelled.read(Path(file)), database_url or f"sqlite:///{folder}/db"
    settings = {"database_url": url, "redis_url": redis_url, "encoder_tuning_labels": 0}
    with deployed(settings) as (replica, _):
        seed(replica.url, data)
    database = Database(Settings(database_url=url))
    count = grow(database, int(size))
    print(f"{count:,} decisions: {stored(database)['bytes'] / count / 1000:.2f} kB each")
    rows = list(zip(data.texts, data.toxic, strict=True))[SEED : SEED + 2640]
    with deployed(settings) as parts, httpx.Client(base_url=parts[0].url, timeout=120) as http:
        for line in measure(*parts, http, rows):
            print(line, flush=True)
    print(f"snapshots: {stored(database)['snapshots']}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch, *sys.argv[1:])
