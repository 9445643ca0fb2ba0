"""`tactful import` of 100,000 tweets, beside the encoder alone before and after.

.venv/bin/python benchmarks/importing.py DIR/offensive.csv
"""

import itertools
import json
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tactful import labelled, policies
from tactful.settings import Settings

ROWS, SAMPLE = 100_000, 3200


def main(folder: Path, file: str) -> None:
    data, policy = labelled.read(Path(file)), policies.load(Settings())
    pairs = itertools.cycle(zip(data.texts, data.toxic, strict=True))
    rows = [{"text": f"{t} {n}", "label": y} for n, (t, y) in zip(range(ROWS), pairs, strict=False)]
    (folder / "past.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def encoder(start: int) -> None:
        parts = [
            [row["text"] for row in rows[n : n + 32]] for n in range(start, start + SAMPLE, 32)
        ]
        started = time.perf_counter()
        with ThreadPoolExecutor(policy.lanes) as pool:
            list(pool.map(policy.read, parts))
        print(f"the encoder alone: {SAMPLE / (time.perf_counter() - started):.0f} a second")

    policy.read(["Build the encoder first."])
    encoder(0)
    for turn in ("import", "the same again"):
        started = time.perf_counter()
        command = [sys.executable, "-m", "tactful", "import", folder / "past.jsonl"]
        subprocess.run([*command, "--data-dir", folder], check=True, stderr=subprocess.DEVNULL)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
        print(f"{turn}: {ROWS / (time.perf_counter() - started):.0f} a second, {peak:.0f} MB")
    encoder(SAMPLE)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
