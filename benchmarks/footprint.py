"""Time to ready and peak memory of the embedded service, from an empty cache and then again.

.venv/bin/python benchmarks/footprint.py DIR/offensive.csv    (Linux)
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

TACTFUL = [sys.executable, "-m", "tactful"]


def measure(folder: str, file: str) -> str:
    serve = [*TACTFUL, "serve", "--port", "0", "--data-dir", folder, "--cache-dir", folder]
    started = time.perf_counter()
    with open(f"{folder}/log", "w") as log, subprocess.Popen(serve, stderr=log) as service:  # noqa: PTH123
        try:
            while not (found := re.search(r'"url": "(.*?)"', Path(log.name).read_text())):
                if service.poll() is not None:
                    sys.exit(Path(log.name).read_text())
                time.sleep(0.02)
            httpx.get(f"{found[1]}/readyz", timeout=60).raise_for_status()
            ready = time.perf_counter()
            replay = [*TACTFUL, "replay", file, "--url", found[1], "--json"]
            result = json.loads(subprocess.run(replay, capture_output=True, check=True).stdout)
            played = time.perf_counter() - ready
            peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{service.pid}/status").read_text())
        finally:
            service.terminate()
    return (
        f"ready in {ready - started:.1f} s, {result['comments']} comments in {played:.0f} s, "
        f"regret {result['regret']:.3f}, peak {int(peak[0]) / 1024:.0f} MiB resident"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for start in ("first", "second"):
            print(f"{start} start: {measure(scratch, sys.argv[1])}")
