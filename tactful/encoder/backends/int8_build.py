"""This module calibrates the int8 graph, checks it against torch, and writes it to the cache."""

from collections import defaultdict
from pathlib import Path

import numpy as np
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
    """Write the graph to `path`, or a `.refused` file beside it if it is too far from torch."""
    # Use one thread: on a busy machine, torch's threads wait for each other at each small product.
    backend = TorchBackend(files, layers, adapter, "cpu", threads=1)
    windows = Splitter(files.tokenizer(), Speller(Lexicon([], []))).all(calibration())
    recorded = defaultdict(list)
    for name, module in backend.model.named_modules():
        if isinstance(module, torch.nn.Linear):
            module.register_forward_pre_hook(lambda _, x, name=name: recorded[name].append(x[0][0]))
    # Embed one window at a time, so that no padding enters the calibration.
    reference = np.concatenate([embed(backend, [window]) for window in windows])

    weights = {name: value.numpy() for name, value in backend.model.state_dict().items()}
    inputs = {name: torch.cat(rows).numpy() for name, rows in recorded.items()}
    graph = int8_graph.bert(backend.model.config, weights, inputs, int8_cache.weight_bits())
    words = weights["embeddings.word_embeddings.weight"]
    error = distance(embed(OnnxBackend(graph, words, threads=1), windows), reference)
    if error <= TOLERANCE:
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            np.save(file, words)
        partial.replace(int8_cache.words_path(files, path))
        partial.write_bytes(graph)
        partial.replace(path)
    else:
        path.with_suffix(".refused").write_text(
            f"in int8 this encoder is {error:.2f} from its reference, over the limit {TOLERANCE}"
        )
