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
import warnings
from pathlib import Path

os.environ["CI"] = "true"  # turns OpenVINO's telemetry off
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import nncf
import openvino
import torch
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

from tactful import labelled
from tactful.encoder.batches import Backend, Ints, Vectors, embed, pad
from tactful.encoder.build import distance
from tactful.encoder.frozen import Encoder
from tactful.encoder.int8 import OnnxBackend
from tactful.encoder.reference import TorchBackend
from tactful.encoder.text import calibration
from tactful.policies.laplace import LaplacePolicy
from tactful.settings import Settings

COMMENTS, ROUNDS = 256, 5


class States(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=ids, attention_mask=mask).last_hidden_state


def on_openvino(model: openvino.Model, threads: int) -> Backend:
    compiled = openvino.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": threads})

    def run(ids: Ints, mask: Ints) -> Vectors:
        return compiled([ids, mask])[0]

    return run


def backends(encoder: Encoder, folder: Path) -> dict[str, Backend]:
    threads = encoder.threads
    reference = TorchBackend(encoder.files, encoder.layers, encoder.adapter, "cpu", threads)
    reference.model.set_attn_implementation("eager")  # the form that both optimisers fuse
    windows = encoder.split.all(calibration())
    plain, fused, dynamic = (folder / f"{name}.onnx" for name in ("plain", "fused", "dynamic"))
    torch.onnx.export(
        States(reference.model).eval(),
        tuple(map(torch.from_numpy, pad(windows[:2]))),
        plain,
        dynamo=False,
        input_names=["ids", "mask"],
        dynamic_axes={name: {0: "rows", 1: "tokens"} for name in ("ids", "mask")},
    )
    optimize_model(str(plain), "bert", opt_level=0).save_model_to_file(str(fused))
    quantize_dynamic(
        fused,
        dynamic,
        op_types_to_quantize=["MatMul", "Attention"],
        per_channel=True,
        reduce_range=True,
        extra_options={"DefaultTensorType": 1},
    )
    read = openvino.Core().read_model
    samples = nncf.Dataset([pad([window]) for window in windows])
    static = nncf.quantize(read(plain), samples, model_type=nncf.ModelType.TRANSFORMER)
    return {
        "torch fp32": reference,
        "ONNX Runtime fp32": OnnxBackend(fused, threads),
        "ONNX Runtime int8, dynamic scales": OnnxBackend(dynamic, threads),
        "ONNX Runtime int8, static scales (ours)": encoder.backend,
        "OpenVINO fp32": on_openvino(read(plain), threads),
        "OpenVINO int8, static scales (NNCF)": on_openvino(static, threads),
    }


def main(path: Path) -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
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
        change = distance(embed(backend, windows, tokens=1), vectors[name])
        print(f"| {name} | {statistics.median(rates[name]):.0f} | {error:.3f} | {change:.3f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
