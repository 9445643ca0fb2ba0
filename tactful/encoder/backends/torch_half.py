"""A back end that runs torch in half precision: on CUDA, or on a bf16 CPU where int8 cannot run."""

import copy
import itertools
import logging
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, cast

import torch
from torch import Tensor

from tactful.encoder.backends import batches
from tactful.encoder.backends.batches import Backend, Ints, States, Vectors
from tactful.encoder.backends.torch_fp32 import TorchBackend
from tactful.encoder.windowing import WINDOW_TOKENS, Window
from tactful.errors import first_line

log = logging.getLogger(__name__)

TOLERANCE = 0.05
LENGTH_STEP = 16
GRAPH_ROWS = 64  # A larger batch has no graph, since launching its kernels is a small share of it.

_CAPTURING = threading.Lock()  # torch allows one capture at a time in a process.

_Run = Callable[[Tensor, Tensor], Tensor]


def bucket(rows: int, length: int) -> tuple[int, int]:
    """Return the shape that holds the batch, which is one of a few dozen."""
    return 1 << (rows - 1).bit_length(), math.ceil(length / LENGTH_STEP) * LENGTH_STEP


def buckets() -> list[tuple[int, int]]:
    """Return the shapes that get a graph. The largest is first, so the others fit in its memory."""
    sizes = itertools.product(range(1, GRAPH_ROWS + 1), range(1, WINDOW_TOKENS + 5))
    return sorted({bucket(*size) for size in sizes}, key=math.prod, reverse=True)


class HalfBackend:
    """With `graphs`, a batch is padded to its bucket, whose kernels replay as one CUDA graph.

    The constructor captures all the graphs, so that no request waits for one or fails on one. A
    batch of any other shape runs without a graph.
    """

    def __init__(self, reference: TorchBackend, graphs: bool) -> None:
        self.graphs, self._tokens = graphs, reference.tokens
        half = torch.float16 if reference.model.device.type == "cuda" else torch.bfloat16
        self.model = copy.deepcopy(reference.model).to(half)
        self._lock = threading.Lock()
        with _CAPTURING:
            self._replays = self._record_all() if graphs else {}

    def __call__(self, windows: Sequence[Window]) -> States:
        return batches.padded(self._run, windows, self._tokens)

    @torch.inference_mode()
    def _run(self, ids: Ints, mask: Ints) -> Vectors:
        rows, length = ids.shape
        if (shape := bucket(rows, length)) not in self._replays:
            shape = rows, length
        tokens, real = torch.zeros(shape, dtype=torch.long), torch.zeros(shape, dtype=torch.bool)
        tokens[:rows, :length], real[:rows, :length] = torch.from_numpy(ids), torch.from_numpy(mask)
        real[:, 0] = True  # a row that attends to nothing would give NaN
        with self._lock:  # the graphs share their memory
            run = self._replays.get(shape, self._forward)
            hidden = run(tokens.to(self.model.device), real.to(self.model.device))
            return hidden[:rows, :length].float().cpu().numpy()

    def _forward(self, ids: Tensor, real: Tensor) -> Tensor:
        # From a flat mask transformers reads a value back to the host, which no graph can hold.
        mask = real[:, None, None].expand(-1, 1, ids.shape[1], -1) if self.graphs else real
        return cast(Tensor, self.model(input_ids=ids, attention_mask=mask).last_hidden_state)

    @torch.inference_mode()
    def _record_all(self) -> dict[tuple[int, int], _Run]:
        # Graphs that share a pool of memory must be captured on one stream.
        stream, pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        return {shape: self._record(shape, stream, pool) for shape in buckets()}

    def _record(self, shape: tuple[int, int], stream: torch.cuda.Stream, pool: Any) -> _Run:
        ids = torch.zeros(shape, dtype=torch.long, device=self.model.device)
        real = torch.ones(shape, dtype=torch.bool, device=self.model.device)
        graph = torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # libraries set themselves up outside the graph
            self._forward(ids, real)
        stream.synchronize()
        with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
            hidden = self._forward(ids, real)

        def replay(new_ids: Tensor, new_real: Tensor) -> Tensor:
            ids.copy_(new_ids)
            real.copy_(new_real)
            graph.replay()
            return hidden

        return replay


def fastest(reference: TorchBackend, windows: Sequence[Window]) -> Backend:
    """Return the fastest back end that runs here and agrees with the reference on the windows."""
    expected = batches.embed(reference, windows)
    for graphs in (True, False) if reference.model.device.type == "cuda" else (False,):
        try:
            backend = HalfBackend(reference, graphs)
            error = batches.distance(batches.embed(backend, windows), expected)
        except (RuntimeError, ValueError, IndexError) as failure:
            cause = first_line(failure)
        else:
            if error <= TOLERANCE:
                return backend
            cause = f"it is {error:.2f} from its reference, over the limit {TOLERANCE}"
        log.warning("half precision failed its check", extra={"graphs": graphs, "cause": cause})
    return reference
