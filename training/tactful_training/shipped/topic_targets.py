"""Have sentence encoders say what each training text is about, for the topic table to imitate."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from tactful.bandit.policy import Array
from tactful.encoder.backends.torch_fp32 import load_model
from tactful.encoder.model_files import locate
from tactful.encoder.windowing import WINDOW_TOKENS
from tactful.process import machine
from tactful.settings import PROFILES

# The first is better, and knows only English. The second's vectors are mapped into its space.
ENGLISH, MULTILINGUAL = "sentence-transformers/all-MiniLM-L6-v2", PROFILES["multilingual"]
BRIDGE_ROWS = 20_000  # English texts that both read, to fit that map
BATCH = 128


def targets(in_english: Mapping[str, str], others: Sequence[str]) -> dict[str, Array]:
    """Return a vector of length 1 for each text.

    Args:
        in_english: Texts, each with itself or with its English translation.
        others: Texts that have no translation.
    """
    english = sorted(set(in_english.values()))
    vectors = _embedded(ENGLISH, english)
    step = max(1, len(english) // BRIDGE_ROWS)
    bridge = _embedded(MULTILINGUAL, english[::step])
    ridge = bridge.T @ bridge + np.eye(bridge.shape[1])
    mapping = np.linalg.solve(ridge, bridge.T @ vectors[::step]).astype(np.float32)
    mapped = _embedded(MULTILINGUAL, others) @ mapping
    mapped /= np.linalg.norm(mapped, axis=1, keepdims=True)
    by_english = dict(zip(english, vectors, strict=True))
    found = dict(zip(others, mapped, strict=True))
    return found | {text: by_english[each] for text, each in in_english.items()}


@torch.inference_mode()
def _embedded(name: str, texts: Sequence[str]) -> Array:
    files = locate(name)
    model = load_model(files).to(torch.bfloat16 if machine.has_bf16() else torch.float32)
    tokenizer = files.tokenizer()
    tokenizer.no_padding()
    tokenizer.enable_truncation(WINDOW_TOKENS)
    ids = [torch.tensor(tokenizer.encode(text).ids) for text in texts]
    order = np.argsort([len(each) for each in ids], kind="stable")
    vectors = np.zeros((len(texts), files.width), np.float32)
    for start in range(0, len(texts), BATCH):
        rows = order[start : start + BATCH]
        padded = torch.nn.utils.rnn.pad_sequence([ids[row] for row in rows], True, -1)
        is_real = padded >= 0
        states = model(padded.clamp(min=0), attention_mask=is_real).last_hidden_state.float()
        vectors[rows] = torch.nn.functional.normalize((states * is_real[..., None]).sum(1))
    return vectors
