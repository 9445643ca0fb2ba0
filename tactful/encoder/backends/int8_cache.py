"""Int8 encoders on disk: built once from the hub weights, for the instructions of this CPU."""

import contextlib
import logging
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path

import numpy as np
import safetensors.numpy
from filelock import FileLock

from tactful import machine
from tactful.encoder.adapter import Adapter
from tactful.encoder.backends import onnx_int8
from tactful.encoder.fingerprints import fingerprint
from tactful.encoder.model_files import ModelFiles
from tactful.errors import TactfulError, last_words

log = logging.getLogger(__name__)

GRAPH_VERSION = 3  # raise it with any change to graph.py, to leave cached graphs behind


def weight_bits() -> int:
    """With eight, the sums saturate on a CPU without VNNI."""
    return 8 if machine.cpu_flags() & {"avx512_vnni", "avx_vnni"} else 7


def words_path(files: ModelFiles, graph: Path) -> Path:
    """All adapters share the table, and it is mapped: only the rows in use take memory."""
    return graph.with_name(f"words-{fingerprint(files.weights_digest)}.npy")


def load(
    files: ModelFiles, layers: int, adapter: Adapter, threads: int, cache: Path, key: str
) -> onnx_int8.OnnxBackend:
    path = cache / "encoders" / f"{key}-{GRAPH_VERSION}-{weight_bits()}-{onnx_int8.RUNTIME}.onnx"
    refusal = path.with_suffix(".refused")

    def built() -> onnx_int8.OnnxBackend:
        words = np.asarray(np.load(words_path(files, path), mmap_mode="r"))
        return onnx_int8.OnnxBackend(path, words, threads)

    with contextlib.suppress(Exception):  # not built yet, or damaged
        return built()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        with contextlib.suppress(Exception):  # a replica beside this one may have just built it
            return built()
        if not refusal.exists():
            _build(files, layers, adapter, path)
        if refusal.exists():
            raise TactfulError(refusal.read_text())
        return built()


def drop(cache: Path, prefix: str, but: Collection[str]) -> None:
    """Delete the graphs whose keys have the prefix, but for those that go on with a kept name."""
    kept = tuple(prefix + name for name in but)
    for path in (cache / "encoders").glob(f"{prefix}*"):
        if not path.name.startswith(kept):
            path.unlink(missing_ok=True)


def _build(files: ModelFiles, layers: int, adapter: Adapter, path: Path) -> None:
    """In a process of its own, so that torch's memory does not stay in this one."""
    log.info("building the int8 encoder, once", extra={"weight_bits": weight_bits()})
    command = [sys.executable, "-P", "-m", "tactful.encoder.backends.int8_build"]
    arguments = map(str, [files.folder, layers, path])
    sent = safetensors.numpy.save(adapter.tensors())
    built = subprocess.run([*command, *arguments], input=sent, capture_output=True, check=False)
    if built.returncode:
        cause = last_words(built.stderr.decode(errors="replace"), built.returncode)
        raise TactfulError(f"cannot build the int8 encoder: {cause}")
