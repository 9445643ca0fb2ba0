"""Calibrate the int8 graph, check it against torch, and write it to the cache."""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

from tactful.cleaning import Lexicon, Speller
from tactful.encoder import graph
from tactful.encoder.adapter import Adapter
from tactful.encoder.batches import Vectors, embed
from tactful.encoder.files import ModelFiles
from tactful.encoder.int8 import OnnxBackend
from tactful.encoder.reference import TorchBackend
from tactful.encoder.text import Splitter, calibration

TOLERANCE = 0.25


def distance(vectors: Vectors, reference: Vectors) -> float:
    """The mean error, as a share of how far the reference's vectors lie from their centre."""
    spread = np.linalg.norm(reference - reference.mean(0), axis=1)
    return float(np.linalg.norm(vectors - reference, axis=1).mean() / spread.mean())


def build(files: ModelFiles, layers: int, adapter: Adapter, threads: int, path: Path) -> None:
    # One thread: on a busy machine, torch's threads wait for each other at every small product.
    backend = TorchBackend(files, layers, adapter, "cpu", threads=1)
    windows = Splitter(files.tokenizer(), Speller(Lexicon([], []))).all(calibration())
    seen = defaultdict(list)
    for name, module in backend.model.named_modules():
        if isinstance(module, torch.nn.Linear):
            module.register_forward_pre_hook(lambda _, x, name=name: seen[name].append(x[0][0]))
    reference = embed(backend, windows, tokens=1)  # one at a time: padding must not calibrate

    weights = {name: value.numpy() for name, value in backend.model.state_dict().items()}
    inputs = {name: torch.cat(rows).numpy() for name, rows in seen.items()}
    built = graph.bert(backend.model.config, weights, inputs)
    error = distance(embed(OnnxBackend(built, threads), windows), reference)
    if error <= TOLERANCE:
        partial = path.with_suffix(".partial")
        partial.write_bytes(built)
        partial.replace(path)
    else:
        path.with_suffix(".refused").write_text(
            f"in int8 this encoder is {error:.2f} from its reference, over the limit {TOLERANCE}"
        )


if __name__ == "__main__":
    folder, depth, cores, out = sys.argv[1:]
    sent = Adapter.of(safetensors.numpy.load(sys.stdin.buffer.read()))
    build(ModelFiles(Path(folder)), int(depth), sent, int(cores), Path(out))
