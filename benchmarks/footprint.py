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

from serving import TACTFUL, serving


def measure(folder: str, file: str) -> str:
    started = time.perf_counter()
    with serving(folder, "--cache-dir", folder) as (url, pid):
        ready = time.perf_counter()
        replay = [*TACTFUL, "replay", file, "--url", url, "--json"]
        result = json.loads(subprocess.run(replay, capture_output=True, check=True).stdout)
        played = time.perf_counter() - ready
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return (
        f"ready in {ready - started:.1f} s, {result['comments']} comments in {played:.0f} s, "
        f"regret {result['regret']:.3f}, peak {int(peak[0]) / 1024:.0f} MiB resident"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for start in ("first", "second"):
            print(f"{start} start: {measure(scratch, sys.argv[1])}")
