"""Measure what a replica, a worker and the database cost, the encoder aside.

It does so on an empty ledger and on a large one. The encoder keeps its tokenizer and its width, and
has no layers. The database must be on this machine, since its CPU time is read.
"""

import itertools
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from tactful.encoder.backends.torch_fp32 import load_model
from tactful.encoder.model_files import locate
from tactful.errors import TactfulError
from tactful.settings import PROFILES
from tactful_replay.bench.scale import stores
from tactful_replay.bench.speed import load
from tactful_replay.bench.speed.servers import Server
from tactful_replay.tasks import read

COMMENTS = 8192


def _cpu_ms(process: psutil.Process) -> float:
    return 1000 * sum(process.cpu_times()[:4])


def _totals(store: stores.Store, parts: dict[str, Server]) -> dict[str, float]:
    """Return the CPU time of each part so far, and the bytes that PostgreSQL has written."""
    totals = {f"{name} ms": _cpu_ms(part.process) for name, part in parts.items()}
    if store.database.engine.name == "postgresql":
        pid, logged = store.first_row("SELECT pg_backend_pid(), pg_current_wal_lsn() - '0/0'")
        if not psutil.pid_exists(pid) or not (main := psutil.Process(pid).parent()):
            raise TactfulError("PostgreSQL must run on this machine: its CPU time is read")
        totals["PostgreSQL ms"] = sum(map(_cpu_ms, [main, *main.children()]))
        totals |= {"stored kB": store.size() / 1000, "WAL kB": float(logged) / 1000}
    return totals


@contextmanager
def _costs(store: stores.Store, parts: dict[str, Server], what: str, count: int) -> Iterator[None]:
    """Print the rate and the costs of the `count` items that the block handles."""
    before, started = _totals(store, parts), time.perf_counter()
    yield
    rate = count / (time.perf_counter() - started)
    after = _totals(store, parts)
    each = [f"{(after[key] - before[key]) / count:.3f} {key}" for key in after]
    print(f"  {what}: {rate:.0f} a second; each {', '.join(each)}", flush=True)


def measure(store: stores.Store, rows: list[tuple[str, bool]]) -> None:
    with store.served() as (replica, trainer):
        parts = {"replica": replica} | ({} if trainer is replica else {"worker": trainer})
        with _costs(store, parts, "decisions", len(rows)):
            answers = load.decide(replica.port, [text for text, _ in rows], 32)
        # The answers are grouped by caller, so the labels are arbitrary. They cost the same.
        labels = [load.label(a.json(), toxic) for a, (_, toxic) in zip(answers, rows, strict=True)]
        batches = [{"feedback": labels[i : i + 256]} for i in range(0, len(labels), 256)]
        before = trainer.updates(kind="batch")
        with _costs(store, parts, "labels", len(rows)):
            load.callers(replica.port, "/feedback/batch", batches, 1)
            replica.wait_until_learned()
        seconds, count = np.subtract(trainer.updates(kind="batch"), before)
        print(f"  an update: {1000 * seconds / count:.1f} ms", flush=True)


def run(file: Path, database_url: str, redis_url: str, decisions: int) -> None:
    data, files = read(file), locate(PROFILES["english"])
    comments = min(COMMENTS, decisions)
    rows = itertools.cycle(zip(data.texts, data.toxic, strict=True))
    with TemporaryDirectory() as encoder, stores.empty(database_url, redis_url) as store:
        load_model(files, num_hidden_layers=0).save_pretrained(encoder)
        shutil.copy(files.folder / "tokenizer.json", encoder)
        store.settings.update(encoder=encoder, backend="onnx")
        print("from empty")
        measure(store, list(itertools.islice(rows, comments)))
        print(f"after {stores.grow(store, decisions):,} decisions with feedback")
        measure(store, list(itertools.islice(rows, comments)))
