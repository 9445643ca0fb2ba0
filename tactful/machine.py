"""What this machine offers: cores and CUDA."""

import ctypes
import math
import os
import sys
from pathlib import Path

from tactful.errors import TactfulError


def cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may use. Libraries count the host's, past a container's quota."""
    count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join((cgroup / f).read_text() for f in files).split())
        except (OSError, ValueError):
            continue
        if quota > 0:
            return min(count, math.ceil(quota / period))
    return count


def device(wanted: str) -> str:
    """`cpu` or `cuda` for a device setting. Imports torch only where there is an NVIDIA driver."""
    if wanted != "cpu" and _has_driver():
        import torch

        if torch.cuda.is_available():
            return "cuda"
    if wanted == "cuda":
        raise TactfulError("TACTFUL_DEVICE is cuda, but torch finds no CUDA device here")
    return "cpu"


def _has_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
