"""The time of each console page at a million decisions over 30 days, a tenth of them labelled.

.venv/bin/python benchmarks/console.py DIR/offensive.csv [POSTGRESQL_URL]

Give it an empty database. A real replay of 4,096 comments is copied back in time.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import httpx
from growing import grow, seed

from tactful import labelled
from tactful.settings import Settings
from tactful.store.db.database import Database
from tactful_replay.bench.speed import servers

PAGES = ["queue", "search", "search?q=zebra+crossing", "search?q=u17", "search?label=toxic"]
PAGES += ["decision?id={id}", "try", "dashboard", "history", "settings", "keys"]


def main(folder: str, file: str, url: str = "") -> None:
    settings = {"database_url": url or f"sqlite:///{folder}/db", "encoder_tuning_labels": 0}
    with servers.tactful(settings) as server:
        id = seed(server.url, labelled.read(Path(file)))
    print(f"{grow(Database(Settings(**settings)), 1_000_000):,} decisions")
    with servers.tactful(settings) as server, httpx.Client(base_url=server.url, timeout=60) as http:
        for page in PAGES:
            times = []
            for _ in range(9):
                started = time.perf_counter()
                http.get(f"/console/{page.format(id=id)}").raise_for_status()
                times.append(1000 * (time.perf_counter() - started))
            print(f"{page}: first {times[0]:.0f} ms, median {statistics.median(times):.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch, *sys.argv[1:])
