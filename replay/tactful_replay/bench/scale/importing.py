"""Time `tactful import` of a long history, and the encoder alone around it."""

import itertools
import json
import resource
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from tactful import policies
from tactful.errors import TactfulError, last_words
from tactful.settings import Settings
from tactful_replay.bench.speed import servers
from tactful_replay.runs import BATCH
from tactful_replay.tasks import read

SAMPLE = 3200  # comments that the encoder reads alone, each time


def run(file: Path, rows: int) -> None:
    data, policy = read(file), policies.load(Settings())
    texts = [f"{data.texts[n % len(data.texts)]} {n}" for n in range(rows)]
    labels = itertools.cycle(data.toxic)
    size = min(SAMPLE, rows // 2)

    def encode(sample: list[str]) -> None:
        started = time.perf_counter()
        with ThreadPoolExecutor(policy.lanes) as pool:
            list(pool.map(policy.read, (sample[n : n + BATCH] for n in range(0, size, BATCH))))
        print(f"the encoder alone: {size / (time.perf_counter() - started):.0f} a second")

    policy.read(["Build the encoder first."])
    encode(texts[:size])
    with TemporaryDirectory() as folder:
        history = Path(folder, "past.jsonl")
        history.write_text("\n".join(json.dumps({"text": t, "label": next(labels)}) for t in texts))
        command = [*servers.TACTFUL, "import", str(history), "--data-dir", folder]
        env = servers.environment(servers.inherited_settings() | {"policy": policy.name})
        for turn in ("import", "the same again"):
            started = time.perf_counter()
            ended = subprocess.run(command, env=env, stderr=subprocess.PIPE, text=True)
            if ended.returncode:
                raise TactfulError(f"{turn} failed: {last_words(ended.stderr, ended.returncode)}")
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
            print(f"{turn}: {rows / (time.perf_counter() - started):.0f} a second, {peak:.0f} MB")
    encode(texts[size : 2 * size])
