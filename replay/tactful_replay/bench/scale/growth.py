"""Measure what a store of a given size costs, from start-up to a rebuild."""

import itertools
import statistics
import time
from collections.abc import Sequence
from pathlib import Path

from tactful_replay.bench.scale import stores
from tactful_replay.bench.speed import load
from tactful_replay.bench.speed.servers import Server
from tactful_replay.runs import BATCH
from tactful_replay.tasks import read

ALONE, TOGETHER = 640, 2000  # new comments from one caller, and then from 32
REBUILD_S = 1800  # the longest wait for a rebuild


def update_ms(replica: Server, trainer: Server, labels: Sequence[object]) -> float:
    """Send the labels a batch at a time, and return the median time of an update."""
    times = []
    for start in range(0, len(labels), BATCH):
        seconds, count = trainer.updates(kind="batch")
        replica.call("/feedback/batch", {"feedback": labels[start : start + BATCH]})
        replica.wait_until_learned()
        while (after := trainer.updates(kind="batch"))[1] == count:
            time.sleep(0.2)
        times.append((after[0] - seconds) / (after[1] - count))
    return 1000 * statistics.median(times)


def rebuild(replica: Server, trainer: Server, texts: Sequence[str]) -> None:
    """Erase a labelled comment, and measure the rebuild that follows and /decide during it."""
    seconds, count = trainer.updates(kind="rebuild")
    peak, meanwhile = 0.0, []
    replica.call("/erasures", {"id": "new-0"})
    for text in itertools.islice(itertools.cycle(texts), 4 * REBUILD_S):
        time.sleep(0.25)
        peak = max(peak, trainer.resident_mb)
        meanwhile += load.decide(replica.port, [text], 1)
        if (after := trainer.updates(kind="rebuild"))[1] > count:
            seen = replica.call("/model").json()["feedback_seen"]
            print(f"a rebuild of {seen:,} labels: {after[0] - seconds:.1f} s, in {peak:.0f} MB")
            print(f"/decide meanwhile: {load.milliseconds(meanwhile):.1f} ms")
            return


def run(file: Path, decisions: int, database_url: str, redis_url: str) -> None:
    replayed = min(decisions, stores.REPLAYED)
    data = read(file, at_least=replayed + ALONE + TOGETHER)
    texts = data.texts[replayed : replayed + ALONE + TOGETHER]
    comments = [{"text": text, "id": f"new-{n}"} for n, text in enumerate(texts)]
    with stores.empty(database_url, redis_url) as store:
        with store.served() as (replica, _):
            stores.replay(replica, data, replayed)
        count = stores.grow(store, decisions)
        print(f"{count:,} decisions: {store.size() / count / 1000:.2f} kB each")
        with store.served() as (replica, trainer):
            print(f"ready: {replica.ready_s:.1f} s")
            answers = load.callers(replica.port, "/decide", comments[:ALONE], 1)
            median, p99 = load.milliseconds(answers), load.milliseconds(answers, 99)
            print(f"/decide: {median:.1f} ms, p99 {p99:.1f} ms")
            rate = load.per_second(load.callers(replica.port, "/decide", comments[ALONE:], 32))
            print(f"32 callers: {rate:.0f} a second")
            labels = [load.label(a.json(), data.toxic[n]) for n, a in enumerate(answers, replayed)]
            print(f"an update: {update_ms(replica, trainer, labels):.0f} ms")
            print(f"the queue page: {statistics.median(replica.visits_ms('queue')):.0f} ms")
            memory = f"replica {replica.resident_mb:.0f} MB, trainer {trainer.resident_mb:.0f} MB"
            print(f"resident: {memory}", flush=True)
            rebuild(replica, trainer, texts[:ALONE])
        print(f"snapshots: {store.snapshots()}")
