"""Cache int8 encoders on disk. Each is built once, for this CPU's instructions."""

import contextlib
import logging
from collections.abc import Collection
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock

from tactful.encoder.adapter import Adapter
from tactful.encoder.backends import onnx_int8
from tactful.encoder.fingerprints import fingerprint
from tactful.encoder.model_files import ModelFiles
from tactful.errors import TactfulError
from tactful.process import child_process, machine

log = logging.getLogger(__name__)

GRAPH_VERSION = 3  # raise it with any change to int8_graph.py, to invalidate the cache


def weight_bits() -> int:
    """Return the bits of a weight. With eight, the sums would saturate on a CPU without VNNI."""
    return 8 if machine.cpu_flags() & {"avx512_vnni", "avx_vnni"} else 7


def words_path(files: ModelFiles, graph: Path) -> Path:
    """Return the path of the word embeddings, which all adapters share.

    The file is memory-mapped, so only the rows in use take memory.
    """
    return graph.with_name(f"words-{fingerprint(files.weights_digest)}.npy")


def load(
    files: ModelFiles, layers: int, adapter: Adapter, threads: int, cache: Path, key: str
) -> onnx_int8.OnnxBackend:
    """Load the cached graph, or build it first. Raise TactfulError if int8 is too inexact."""
    path = cache / "encoders" / f"{key}-{GRAPH_VERSION}-{weight_bits()}-{onnx_int8.RUNTIME}.onnx"
    refusal = path.with_suffix(".refused")

    def load_cached() -> onnx_int8.OnnxBackend:
        words = np.asarray(np.load(words_path(files, path), mmap_mode="r"))
        return onnx_int8.OnnxBackend(path, words, threads)

    with contextlib.suppress(Exception):  # not built yet, or damaged
        return load_cached()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        with contextlib.suppress(Exception):  # another process may have just built it
            return load_cached()
        if not refusal.exists():
            _build(files, layers, adapter, path)
        if refusal.exists():
            raise TactfulError(refusal.read_text())
        return load_cached()


def drop(cache: Path, prefix: str, but: Collection[str]) -> None:
    """Delete the graphs whose keys have the prefix, unless a name in `but` follows it."""
    kept = tuple(prefix + name for name in but)
    for path in (cache / "encoders").glob(f"{prefix}*"):
        if not path.name.startswith(kept):
            path.unlink(missing_ok=True)


def _build(files: ModelFiles, layers: int, adapter: Adapter, path: Path) -> None:
    """Build the graph in a child process, so that its memory does not stay in this one."""
    log.info("building the int8 encoder, once", extra={"weight_bits": weight_bits()})
    call = partial(_build_in_child, files, layers, adapter, path)
    child_process.run(call, error_prefix="cannot build the int8 encoder: ")


def _build_in_child(files: ModelFiles, layers: int, adapter: Adapter, path: Path) -> None:
    from tactful.encoder.backends import int8_build

    int8_build.build(files, layers, adapter, weight_bits(), path, words_path(files, path))
