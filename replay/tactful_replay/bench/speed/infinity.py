"""Run the unmodified encoder in infinity-emb, a server with dynamic batching."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tactful.encoder.backends.torch_fp32 import load_model
from tactful.encoder.frozen import Encoder
from tactful.encoder.model_files import ModelFiles
from tactful.errors import TactfulError
from tactful.process import machine
from tactful.process.messages import messages
from tactful_replay.bench.speed import exports, load, servers

BATCH_SIZES = ("1", "2", "4", "8", "32")
_ALWAYS = "v2 --host 127.0.0.1 --served-model-name encoder --log-level error --no-model-warmup"


@dataclass(frozen=True)
class Infinity:
    port: int
    options: str

    def rate(self, texts: Sequence[str], callers: int) -> float:
        bodies = [{"model": "encoder", "input": t, "encoding_format": "base64"} for t in texts]
        return load.per_second(load.callers(self.port, "/embeddings", bodies, callers))


@contextmanager
def fastest(
    program: str, files: ModelFiles, encoder: Encoder, trial: Sequence[str], callers: int
) -> Iterator[Infinity]:
    """Yield the server with the engine, and then the batch size, that is fastest on the trial."""
    with TemporaryDirectory() as folder:

        def rate(options: str) -> float:
            try:
                with _serving(program, encoder, Path(folder), options) as server:
                    server.rate(trial[:callers], callers)
                    per_second = server.rate(trial, callers)
            except TactfulError as error:
                messages.print(f"infinity-emb {options}: {error}")
                return 0
            messages.print(f"infinity-emb {options}: {per_second:.1f} a second")
            return per_second

        def best() -> str:
            return max(rates, key=rates.__getitem__)

        engines = _engines(files, encoder, Path(folder))
        rates = {options: rate(options) for options in (f"{e} --batch-size 8" for e in engines)}
        sized = [f"{best().rpartition(' ')[0]} {size}" for size in BATCH_SIZES]
        rates |= {options: rate(options) for options in sized if options not in rates}
        with _serving(program, encoder, Path(folder), best()) as server:
            server.rate(trial, callers)
            yield server


def _engines(files: ModelFiles, encoder: Encoder, folder: Path) -> list[str]:
    """Lay the model out in the folder, and return the options of each engine to try."""
    shutil.copytree(files.folder, folder, dirs_exist_ok=True)
    torch = "--engine torch --no-bettertransformer --dtype"
    if encoder.device == "cuda":
        return [f"{torch} float16"]
    with TemporaryDirectory() as scratch:
        int8 = exports.export(load_model(files), Path(scratch)).dynamic_int8
        shutil.move(int8, folder / "model_quantized.onnx")
    half = [f"{torch} bfloat16"] if machine.has_bf16() else []
    return [f"{torch} float32", *half, "--engine optimum --onnx-disable-optimize"]


@contextmanager
def _serving(program: str, encoder: Encoder, folder: Path, options: str) -> Iterator[Infinity]:
    # Its ONNX engine finds a local model only in the working folder.
    model = ["--model-id", ".", "--device", encoder.device, "--no-trust-remote-code"]
    command = [program, *_ALWAYS.split(), *model, *options.split(), "--port"]
    quiet = dict.fromkeys(["DO_NOT_TRACK", "ORT_DISABLE_TELEMETRY", "HF_HUB_OFFLINE"], "1")
    local = {"INFINITY_HOME": str(folder / "home"), "OMP_NUM_THREADS": str(encoder.threads)}
    with servers.running(command, "/health", os.environ | quiet | local, folder) as server:
        yield Infinity(server.port, options)
