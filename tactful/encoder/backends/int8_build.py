"""Calibrate the int8 graph, check it against fp32, and write it to the cache."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from safetensors import safe_open

from tactful import extras
from tactful.bandit.policy import Array
from tactful.cleaning import Lexicon, Speller
from tactful.encoder import packed
from tactful.encoder.adapter import Adapter
from tactful.encoder.backends import int8_graph
from tactful.encoder.backends.batches import distance, embed
from tactful.encoder.backends.numpy_bert import Bert
from tactful.encoder.backends.onnx_int8 import OnnxBackend
from tactful.encoder.model_files import ModelFiles
from tactful.encoder.windowing import Splitter, calibration

TOLERANCE = 0.25


def build(
    files: ModelFiles, layers: int, adapter: Adapter, bits: int, path: Path, words_path: Path
) -> None:
    """Write the graph to `path`, or a `.refused` file beside it if it is too far from fp32."""
    config, weights = _load(files, layers)
    for layer, change in adapter.changes():
        weights[f"{layer}.weight"] += change
    windows = Splitter(files.tokenizer(), Speller(Lexicon([], []))).all(calibration())
    exact = Bert(config, weights)
    reference = np.array([vectors.mean(0) for vectors in exact(windows)])

    graph = int8_graph.bert(config, weights, exact.inputs, bits)
    words = weights["embeddings.word_embeddings.weight"]
    error = distance(embed(OnnxBackend(graph, words, threads=1), windows), reference)
    if error <= TOLERANCE:
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            np.save(file, words)
        partial.replace(words_path)
        partial.write_bytes(graph)
        partial.replace(path)
    else:
        path.with_suffix(".refused").write_text(
            f"in int8 this encoder is {error:.2f} from its reference, over the limit {TOLERANCE}"
        )


def _is_plain(files: ModelFiles) -> bool:
    """Return whether the weights are in one file, in fp32, under the names of a bare BertModel."""
    with safe_open(files.weights[0], "numpy") as file:
        name = "embeddings.LayerNorm.weight"
        plain = name in file.keys() and file.get_slice(name).get_dtype() == "F32"  # noqa: SIM118
    return plain and len(files.weights) == 1 and "layer_norm_eps" in files.config


def _load(files: ModelFiles, layers: int) -> tuple[Any, dict[str, Array]]:
    """Return the configuration and the weights. The profiles' encoders are read without torch."""
    if packed.is_packed(files) or _is_plain(files):
        config = SimpleNamespace(**files.config | {"num_hidden_layers": layers})
        return config, packed.weights(files)
    extras.require("torch", "this encoder")
    from tactful.encoder.backends.torch_fp32 import load_model

    model = load_model(files, num_hidden_layers=layers)
    return model.config, {name: value.numpy() for name, value in model.state_dict().items()}
