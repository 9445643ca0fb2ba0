"""Store an encoder in a quarter of its size or less, and read it again without torch.

Each row of a large matrix is held as whole numbers with one scale: bytes, or fewer bits in the word
table. The encoder's weights are the product of the two, for every back end and for tuning.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from tokenizers import Tokenizer

from tactful.bandit.policy import Array
from tactful.encoder.model_files import ModelFiles
from tactful.encoder.windowing import WINDOW_TOKENS
from tactful.errors import TactfulError, first_line

MARK = "tactful_packed"  # a key of config.json
HEADS = "kept_attention_heads"  # a key for the heads that pruning left in each layer
POSITIONS = WINDOW_TOKENS + 32
_KEPT_SETTINGS = re.compile(r"model_type|hidden_(?:size|act)|\w+_(?:size|heads|layers|eps)")
WORD_BITS = 5
_SCALE = ".scale"


def is_packed(files: ModelFiles) -> bool:
    return bool(files.config.get(MARK))


def attention_shape(config: Mapping[str, Any]) -> tuple[int, int]:
    """Return the number of attention heads in a layer, and the width of one."""
    unpruned = config["num_attention_heads"]
    return config.get(HEADS, unpruned), config["hidden_size"] // unpruned


def save(
    folder: Path, config: Mapping[str, Any], weights: Mapping[str, Array], tokenizer: Tokenizer
) -> ModelFiles:
    tensors = {}
    for name, values in weights.items():
        if "position_embeddings" in name:
            tensors[name] = values[:POSITIONS]
        elif "word_embeddings" in name:
            tensors[name], tensors[name + _SCALE] = as_planes(values, WORD_BITS)
        elif values.ndim == 2 and "token_type" not in name:
            scale = tensors[name + _SCALE] = np.abs(values).max(1, keepdims=True) / 127 + 1e-12
            tensors[name] = np.round(values / scale).astype(np.int8)
        else:
            tensors[name] = values
    folder.mkdir(parents=True, exist_ok=True)
    contiguous = {name: np.ascontiguousarray(values) for name, values in tensors.items()}
    (folder / "model.safetensors").write_bytes(safetensors.numpy.save(contiguous))
    kept = {key: value for key, value in config.items() if _KEPT_SETTINGS.fullmatch(key)}
    kept |= {"max_position_embeddings": POSITIONS, MARK: 1}
    (folder / "config.json").write_text(json.dumps(kept, indent=2, sort_keys=True) + "\n")
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    return ModelFiles(folder)


def weights(files: ModelFiles) -> dict[str, Array]:
    """Return the weights in fp32, under the names that transformers gives them."""
    try:
        tensors = safetensors.numpy.load_file(files.weights[0])
    except (OSError, safetensors.SafetensorError) as error:
        raise TactfulError(f"cannot read {files.weights[0]}: {first_line(error)}") from None
    return {
        name: _numbers(values) * tensors[name + _SCALE] if name + _SCALE in tensors else values
        for name, values in tensors.items()
        if not name.endswith(_SCALE)
    }


def as_planes(values: Array, bits: int) -> tuple[Array, Array]:
    """Return a plane of packed bits for each bit of the rounded values, and each row's scale."""
    middle = (2**bits - 1) / 2
    scale = np.abs(values).max(1, keepdims=True) / middle + 1e-12
    rounded = np.round(values / scale + middle).astype(np.uint8)
    return np.packbits([rounded >> bit & 1 for bit in range(bits)], axis=2), scale


def levels(planes: Array) -> Array:
    """Return twice the rounded values of `as_planes`, which makes them whole numbers."""
    bits = (np.unpackbits(plane, axis=1) << bit + 1 for bit, plane in enumerate(planes))
    return np.asarray(sum(bits), np.int8) - np.int8(2 ** len(planes) - 1)


def _numbers(stored: Array) -> Array:
    return stored if stored.dtype == np.int8 else levels(stored) / np.float32(2)
