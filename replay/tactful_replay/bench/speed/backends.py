"""Compare the encoder's back ends: speed, error, and dependence on the batch."""

import logging
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from tactful.encoder.backends import onnx_int8
from tactful.encoder.backends.batches import Backend, distance, embed, pad, padded
from tactful.encoder.backends.torch_fp32 import TorchBackend
from tactful.encoder.backends.torch_half import HalfBackend
from tactful.encoder.frozen import Encoder
from tactful.encoder.windowing import calibration
from tactful.policies.laplace import LaplacePolicy
from tactful.process import machine
from tactful.settings import Settings
from tactful_replay.bench import markdown, peers
from tactful_replay.bench.speed import exports
from tactful_replay.tasks import read

COMMENTS, ROUNDS, TOKENS = 256, 5, 256


def on_onnx(graph: Path, threads: int) -> Backend:
    session = onnx_int8.session(graph, threads)

    def states(*inputs: Any) -> Any:
        return session.run(None, dict(zip(exports.INPUTS, inputs, strict=True)))[0]

    return lambda windows: padded(states, windows, TOKENS)


def backends(encoder: Encoder, folder: Path) -> dict[str, Backend]:
    # This turns OpenVINO's telemetry off, if it is set before the import.
    os.environ["CI"] = "true"
    openvino, nncf = (peers.library(name, optional=False) for name in ("openvino", "nncf"))
    threads = encoder.threads

    def on_torch() -> TorchBackend:
        return TorchBackend(encoder.files, encoder.layers, encoder.adapter, "cpu", threads)

    def on_openvino(model: object) -> Backend:
        compiled = openvino.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": threads})
        return lambda windows: padded(lambda *inputs: compiled(inputs)[0], windows, TOKENS)

    reference = on_torch()
    plain, fused, dynamic = exports.export(on_torch().model, folder)  # Exporting changes the model.
    logging.disable(logging.WARNING)
    read_model = openvino.Core().read_model
    samples = nncf.Dataset([pad([window]) for window in encoder.split.all(calibration())])
    static = nncf.quantize(read_model(plain), samples, model_type=nncf.ModelType.TRANSFORMER)
    return {
        "torch fp32": reference,
        **({"torch bf16": HalfBackend(reference, graphs=False)} if machine.has_bf16() else {}),
        "ONNX Runtime fp32": on_onnx(fused, threads),
        "ONNX Runtime int8, dynamic scales": on_onnx(dynamic, threads),
        "ONNX Runtime int8, static scales (ours)": encoder.backend,
        "OpenVINO, not quantised": on_openvino(read_model(plain)),
        "OpenVINO int8, static scales by NNCF": on_openvino(static),
    }


def run(path: Path) -> None:
    encoder = LaplacePolicy(Settings(backend="onnx", device="cpu")).encoder
    windows = encoder.split.all(read(path, at_least=2).texts[:COMMENTS])
    with tempfile.TemporaryDirectory() as folder:
        runners = backends(encoder, Path(folder))
    rates: dict[str, list[float]] = {name: [] for name in runners}
    vectors = {}
    for _ in range(ROUNDS):  # They take turns, so that noise falls on all alike.
        for name, backend in runners.items():
            started = time.perf_counter()
            vectors[name] = embed(backend, windows)
            rates[name].append(len(windows) / (time.perf_counter() - started))
    markdown.header("back end", "comments a second", "error", "change when alone")
    for name, backend in runners.items():
        error = distance(vectors[name], vectors["torch fp32"])
        change = distance(np.concatenate([embed(backend, [w]) for w in windows]), vectors[name])
        markdown.row(name, f"{statistics.median(rates[name]):.0f}", f"{error:.3f}", f"{change:.3f}")
