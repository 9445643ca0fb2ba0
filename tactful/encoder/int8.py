"""The ONNX Runtime back end: built once from the hub weights, then loaded from the cache."""

import contextlib
import logging
import os
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path

# Unless this is set before its import, ONNX Runtime reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime
import safetensors.numpy
from filelock import FileLock

from tactful.encoder.adapter import Adapter
from tactful.encoder.batches import Ints, Vectors
from tactful.encoder.files import ModelFiles
from tactful.errors import TactfulError

log = logging.getLogger(__name__)

GRAPH_VERSION = 2  # raise it with any change to graph.py, to leave cached graphs behind


class OnnxBackend:
    def __init__(self, graph: Path | bytes, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        # Between batches, idle threads would spin on the cores that HTTP and training need.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def __call__(self, ids: Ints, mask: Ints) -> Vectors:
        hidden: Vectors = self._session.run(None, {"ids": ids, "mask": mask})[0]
        return hidden


def load(
    files: ModelFiles, layers: int, adapter: Adapter, threads: int, cache: Path, key: str
) -> OnnxBackend:
    path = cache / "encoders" / f"{key}-{GRAPH_VERSION}-{onnxruntime.__version__}.onnx"
    refusal = path.with_suffix(".refused")
    with contextlib.suppress(Exception):  # not built yet, or damaged
        return OnnxBackend(path, threads)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        with contextlib.suppress(Exception):  # a replica beside this one may have just built it
            return OnnxBackend(path, threads)
        if not refusal.exists():
            _build(files, layers, adapter, threads, path)
        if refusal.exists():
            raise TactfulError(refusal.read_text())
        return OnnxBackend(path, threads)


def drop(cache: Path, prefix: str, but: Collection[str]) -> None:
    """Delete the graphs whose keys have the prefix, but for those that go on with a kept name."""
    kept = tuple(prefix + name for name in but)
    for path in (cache / "encoders").glob(f"{prefix}*"):
        if not path.name.startswith(kept):
            path.unlink(missing_ok=True)


def _build(files: ModelFiles, layers: int, adapter: Adapter, threads: int, path: Path) -> None:
    """In a process of its own, so that torch's memory does not stay in this one."""
    log.info("building the int8 encoder, once")
    command = [sys.executable, "-P", "-m", "tactful.encoder.build"]
    arguments = map(str, [files.folder, layers, threads, path])
    sent = safetensors.numpy.save(adapter.tensors())
    built = subprocess.run([*command, *arguments], input=sent, capture_output=True, check=False)
    if built.returncode:
        said = built.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        cause = said or f"exit status {built.returncode}"
        raise TactfulError(f"cannot build the int8 encoder: {cause}")
