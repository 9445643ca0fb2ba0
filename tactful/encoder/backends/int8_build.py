"""Calibrate the int8 graph, check it against torch, and write it to the cache."""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

from tactful.cleaning import Lexicon, Speller
from tactful.encoder.adapter import Adapter
from tactful.encoder.backends import int8_cache, int8_graph
from tactful.encoder.backends.batches import distance, embed
from tactful.encoder.backends.onnx_int8 import OnnxBackend
from tactful.encoder.backends.torch_fp32 import TorchBackend
from tactful.encoder.model_files import ModelFiles
from tactful.encoder.windowing import Splitter, calibration

TOLERANCE = 0.25


def build(files: ModelFiles, layers: int, adapter: Adapter, path: Path) -> None:
    # One thread: on a busy machine, torch's threads wait for each other at every small product.
    backend = TorchBackend(files, layers, adapter, "cpu", threads=1)
    windows = Splitter(files.tokenizer(), Speller(Lexicon([], []))).all(calibration())
    seen = defaultdict(list)
    for name, module in backend.model.named_modules():
        if isinstance(module, torch.nn.Linear):
            module.register_forward_pre_hook(lambda _, x, name=name: seen[name].append(x[0][0]))
    # One at a time: padding must not calibrate.
    reference = np.concatenate([embed(backend, [window]) for window in windows])

    weights = {name: value.numpy() for name, value in backend.model.state_dict().items()}
    inputs = {name: torch.cat(rows).numpy() for name, rows in seen.items()}
    built = int8_graph.bert(backend.model.config, weights, inputs, int8_cache.weight_bits())
    words = weights["embeddings.word_embeddings.weight"]
    error = distance(embed(OnnxBackend(built, words, threads=1), windows), reference)
    if error <= TOLERANCE:
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            np.save(file, words)
        partial.replace(int8_cache.words_path(files, path))
        partial.write_bytes(built)
        partial.replace(path)
    else:
        path.with_suffix(".refused").write_text(
            f"in int8 this encoder is {error:.2f} from its reference, over the limit {TOLERANCE}"
        )


if __name__ == "__main__":
    folder, depth, out = sys.argv[1:]
    sent = Adapter.of(safetensors.numpy.load(sys.stdin.buffer.read()))
    build(ModelFiles(Path(folder)), int(depth), sent, Path(out))
