"""Encoder back ends side by side: speed, error, and dependence on the batch.

.venv/bin/pip install '.[peers]'
.venv/bin/python benchmarks/backends.py DIR/offensive.csv
"""

import logging
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

os.environ["CI"] = "true"  # turns OpenVINO's telemetry off

import nncf
import numpy as np
import openvino

from tactful import labelled, machine
from tactful.encoder.backends import onnx_int8
from tactful.encoder.backends.batches import Backend, distance, embed, pad, padded
from tactful.encoder.backends.torch_fp32 import TorchBackend
from tactful.encoder.backends.torch_half import HalfBackend
from tactful.encoder.frozen import Encoder
from tactful.encoder.windowing import calibration
from tactful.policies.laplace import LaplacePolicy
from tactful.settings import Settings
from tactful_replay.bench.speed import exports

COMMENTS, ROUNDS, TOKENS = 256, 5, 256


def on_openvino(model: openvino.Model, threads: int) -> Backend:
    compiled = openvino.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": threads})
    return lambda windows: padded(lambda *inputs: compiled(inputs)[0], windows, TOKENS)


def on_onnx(graph: Path, threads: int) -> Backend:
    session = onnx_int8.session(graph, threads)

    def run(*inputs: np.ndarray) -> np.ndarray:
        return session.run(None, dict(zip(exports.INPUTS, inputs, strict=True)))[0]

    return lambda windows: padded(run, windows, TOKENS)


def backends(encoder: Encoder, folder: Path) -> dict[str, Backend]:
    threads = encoder.threads
    reference, exported = (
        TorchBackend(encoder.files, encoder.layers, encoder.adapter, "cpu", threads) for _ in "ab"
    )
    plain, fused, dynamic = exports.export(exported.model, folder)
    logging.disable(logging.WARNING)
    read = openvino.Core().read_model
    samples = nncf.Dataset([pad([window]) for window in encoder.split.all(calibration())])
    static = nncf.quantize(read(plain), samples, model_type=nncf.ModelType.TRANSFORMER)
    return {
        "torch fp32": reference,
        **({"torch bf16": HalfBackend(reference, graphs=False)} if machine.has_bf16() else {}),
        "ONNX Runtime fp32": on_onnx(fused, threads),
        "ONNX Runtime int8, dynamic scales": on_onnx(dynamic, threads),
        "ONNX Runtime int8, static scales (ours)": encoder.backend,
        "OpenVINO, not quantised": on_openvino(read(plain), threads),
        "OpenVINO int8, static scales by NNCF": on_openvino(static, threads),
    }


def main(path: Path) -> None:
    encoder = LaplacePolicy(Settings(backend="onnx", device="cpu")).encoder
    windows = encoder.split.all(labelled.read(path).texts[:COMMENTS])
    with tempfile.TemporaryDirectory() as folder:
        runners = backends(encoder, Path(folder))
    rates: dict[str, list[float]] = {name: [] for name in runners}
    vectors = {}
    for _ in range(ROUNDS):  # in turn, so that noise falls on all alike
        for name, backend in runners.items():
            started = time.perf_counter()
            vectors[name] = embed(backend, windows)
            rates[name].append(COMMENTS / (time.perf_counter() - started))
    print("| back end | comments a second | error | change when alone |\n|---|---|---|---|")
    for name, backend in runners.items():
        error = distance(vectors[name], vectors["torch fp32"])
        change = distance(np.concatenate([embed(backend, [w]) for w in windows]), vectors[name])
        print(f"| {name} | {statistics.median(rates[name]):.0f} | {error:.3f} | {change:.3f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
