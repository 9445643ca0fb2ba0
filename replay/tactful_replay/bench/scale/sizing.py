"""What a replica, a worker and the database cost apart from the encoder, at two sizes of ledger.

.venv/bin/python benchmarks/sizing.py DIR/offensive.csv [POSTGRESQL_URL REDIS_URL]

Give it an empty database on this machine: it writes a million rows and reads the server's CPU time.
The encoder keeps its tokenizer and its width, and has no layers.
"""

import contextlib
import itertools
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import httpx
import numpy as np
import psutil
import sqlalchemy as sa
from growing import deployed, grow

from tactful import labelled
from tactful.encoder.backends.torch_fp32 import load_model
from tactful.encoder.model_files import locate
from tactful.settings import PROFILES, Settings
from tactful.store.db.database import Database
from tactful_replay.bench.speed import load
from tactful_replay.bench.speed.servers import Server

COMMENTS = 8192


class Costs:
    """CPU seconds by part, and PostgreSQL's bytes."""

    def __init__(self, database: Database, parts: dict[str, Server]) -> None:
        self._database, self._parts = database, parts

    def _now(self) -> dict[str, float]:
        found = {f"{name} ms": cpu_ms(part.process) for name, part in self._parts.items()}
        if self._database.engine.name == "postgresql":
            sizes = "pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'"
            with self._database.read() as connection:
                query = sa.text(f"SELECT pg_backend_pid(), {sizes}")
                pid, stored, logged = connection.execute(query).one()
            top = psutil.Process(pid).parent()
            found["PostgreSQL ms"] = sum(map(cpu_ms, [top, *top.children()]))
            found |= {"stored kB": stored / 1000, "WAL kB": float(logged) / 1000}
        return found

    @contextlib.contextmanager
    def each(self, what: str, count: int) -> Iterator[None]:
        before, started = self._now(), time.perf_counter()
        yield
        rate = count / (time.perf_counter() - started)
        shares = [f"{(now - before[key]) / count:.3f} {key}" for key, now in self._now().items()]
        print(f"  {what}: {rate:.0f} a second; each {', '.join(shares)}", flush=True)


def cpu_ms(process: psutil.Process) -> float:
    return 1000 * sum(process.cpu_times()[:4])


def play(costs: Costs, replica: Server, trainer: Server, rows: list[tuple[str, bool]]) -> None:
    with costs.each("decisions", len(rows)):
        answers = load.callers(replica.port, "/decide", ({"text": text} for text, _ in rows), 32)
    # Answers come by caller, so the labels are arbitrary. They cost the same.
    labels = [
        {"decision_id": answer.json()["decision_id"], "label": "toxic" if toxic else "ok"}
        for answer, (_, toxic) in zip(answers, rows, strict=True)
    ]
    batches = [{"feedback": labels[i : i + 256]} for i in range(0, len(labels), 256)]
    before = trainer.updates(kind="batch")
    with costs.each("labels", len(rows)):
        load.callers(replica.port, "/feedback/batch", batches, 1)
        while httpx.get(f"{replica.url}/model").json()["pending"]:
            time.sleep(0.25)
    seconds, count = np.subtract(trainer.updates(kind="batch"), before)
    print(f"  an update: {1000 * seconds / count:.1f} ms", flush=True)


def main(folder: Path, file: str, database_url: str = "", redis_url: str = "") -> None:
    data, files = labelled.read(Path(file)), locate(PROFILES["english"])
    rows = itertools.cycle(zip(data.texts, data.toxic, strict=True))
    load_model(files, num_hidden_layers=0).save_pretrained(folder / "encoder")
    shutil.copy(files.folder / "tokenizer.json", folder / "encoder")
    settings = {"encoder": folder / "encoder", "encoder_tuning_labels": 0, "backend": "onnx"}
    settings |= {"database_url": database_url or f"sqlite:///{folder}/db", "redis_url": redis_url}
    database = Database(Settings(database_url=settings["database_url"]))

    def measure() -> None:
        with deployed(settings) as (replica, trainer):
            parts = {"replica": replica} | ({"worker": trainer} if redis_url else {})
            play(Costs(database, parts), replica, trainer, list(itertools.islice(rows, COMMENTS)))

    print("from empty")
    measure()
    print(f"after {grow(database, 1_000_000):,} decisions with feedback")
    measure()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
