import csv
import json
import subprocess
import sys
import time

import pytest

from tactful import policies
from tests import gpu_check
from tests.support import KIND, ROOT, RUDE


@pytest.mark.timeout(600)
def test_the_cpu_form_writes_every_result(tmp_path):
    file, out = tmp_path / "comments.csv", tmp_path / "results.json"
    with file.open("w", newline="") as opened:
        csv.writer(opened).writerows([("text", "label"), *((t, +(t in RUDE)) for t in KIND + RUDE)])
    small = "--device cpu --limit-s 560 --seconds 0.05 --seeds 1 --steps 2 --batch 2 --epochs 1"
    command = [sys.executable, "-m", "tests.gpu_check", file, "--out", out, *small.split()]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, out.read_text() if out.exists() else done.stderr
    results = json.loads(out.read_text())
    assert "passed" in results["tests"]["summary"]
    assert results["speed"]["replica"]["risk_change_with_batch"] < 1e-6
    assert {name: len(each["regrets"]) for name, each in results["policies"].items()} == (
        dict.fromkeys(policies.PAPER, 1)
    )


def test_a_part_that_hangs_is_ended():
    hanging = ["-c", "import time; time.sleep(600)"]
    assert gpu_check.python(hanging, "cpu", time.monotonic() + 0.5) == ("", "out of time")
