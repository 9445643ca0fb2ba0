"""Time two baselines: a bare transformers loop, and the matrix products alone."""

import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import transformers
from onnx import TensorProto, helper, numpy_helper

from tactful.encoder import packed
from tactful.encoder.backends import onnx_int8
from tactful.encoder.backends.torch_fp32 import load_model
from tactful.encoder.frozen import Encoder
from tactful.encoder.model_files import ModelFiles, locate

ROWS, SECONDS = 512, 0.5  # of the product whose rate is taken
UNCUT: dict[str, Any] = {"num_hidden_layers": 12, "intermediate_size": 1536}  # as it was downloaded
_BERT_SHAPE = ("vocab_size", "hidden_size", "num_attention_heads")


@contextmanager
def unmodified(files: ModelFiles) -> Iterator[ModelFiles]:
    """Yield the encoder as a peer would run it, with nothing left out.

    The shipped one was pruned from a download. Random weights in that shape take the same time.
    """
    if not packed.is_packed(files):
        yield files
        return
    with TemporaryDirectory() as folder:
        config = {key: value for key, value in files.config.items() if key in _BERT_SHAPE}
        model: Any = transformers.BertModel(transformers.BertConfig(**config | UNCUT))
        transformers.logging.disable_progress_bar()
        model.save_pretrained(folder)
        tokenizer = files.tokenizer()
        tokenizer.save(f"{folder}/tokenizer.json")
        # The peer has an older transformers, which does not know the class that ours would write.
        about = {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "pad_token": tokenizer.id_to_token(0),
        }
        Path(folder, "tokenizer_config.json").write_text(json.dumps(about))
        yield locate(folder)


class BareLoop:
    """What runs the unmodified encoder in fp32 on one comment at a time, cut to its token limit."""

    def __init__(self, files: ModelFiles, encoder: Encoder) -> None:
        self._model, self._threads = load_model(files).to(encoder.device), encoder.threads
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(files.folder)
        self._limit = min(512, self._model.config.max_position_embeddings)

    @torch.inference_mode()
    def seconds(self, text: str) -> float:
        torch.set_num_threads(self._threads)
        started = time.perf_counter()
        tokens = self._tokenizer(text, truncation=True, max_length=self._limit, return_tensors="pt")
        self._model(**tokens.to(self._model.device)).last_hidden_state.mean(1).cpu()
        return time.perf_counter() - started


def operations(encoder: Encoder, texts: Sequence[str]) -> float:
    """Count the matrix operations for an average comment: all that is read, and no padding."""
    parts = (part for each in encoder(texts) for part in [*each.windows, *each.passages])
    n = np.array([len(part.window) for part in parts])
    width, inner = _sizes(encoder)
    files = encoder.files
    attended = math.prod(packed.attention_shape(files.config)) if packed.is_packed(files) else width
    per_layer = n * width * (4 * attended + 2 * inner) + 2 * attended * n**2
    return float(2 * encoder.layers * per_layer.sum() / len(texts))


def peak_rate(encoder: Encoder) -> float:
    """Return the most operations a second that the machine reaches.

    On CUDA that is in fp16. On the CPU it is in int8 on all cores, by the faster of two libraries.
    """
    width, inner = _sizes(encoder)
    if encoder.device == "cuda":
        rows = 32 * ROWS
        a, b = (torch.randn(n, width, device="cuda").half() for n in (rows, inner))
        return 2 * rows * width * inner * _per_second(lambda: (a @ b.T)[0, 0].item(), 1)
    rng = np.random.default_rng(0)
    x, W = (rng.integers(0, 64, shape, np.int8) for shape in [(ROWS, width), (width, inner)])
    value = helper.make_tensor_value_info
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "W"], ["y"])],
        "product",
        [value("x", TensorProto.UINT8, x.shape)],
        [value("y", TensorProto.INT32, None)],
        [numpy_helper.from_array(W, "W")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    session = onnx_int8.session(model.SerializeToString(), 1)
    tensors = torch.tensor(x), torch.tensor(W)
    torch.set_num_threads(1)
    products = lambda: session.run(None, {"x": x.view(np.uint8)}), lambda: torch._int_mm(*tensors)
    return 2 * ROWS * width * inner * max(_per_second(p, encoder.threads) for p in products)


def _sizes(encoder: Encoder) -> tuple[int, int]:
    width = encoder.files.width
    return width, encoder.files.config.get("intermediate_size", 4 * width)


def _per_second(product: Callable[[], object], threads: int) -> float:
    def repeat(_: int) -> float:
        product()
        started, count = time.perf_counter(), 0
        while (passed := time.perf_counter() - started) < SECONDS:
            product()
            count += 1
        return count / passed

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(repeat, range(threads)))
