"""This back end runs torch in half precision: on CUDA, or on a bf16 CPU where int8 cannot run."""

import copy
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
from tactful.encoder.windowing import Window
from tactful.errors import first_line

log = logging.getLogger(__name__)

TOLERANCE = 0.05
LENGTH_STEP = 16

_Run = Callable[[Tensor, Tensor], Tensor]


def bucket(rows: int, length: int) -> tuple[int, int]:
    """Return the shape that holds the batch, which is one of a few dozen."""
    return 1 << (rows - 1).bit_length(), math.ceil(length / LENGTH_STEP) * LENGTH_STEP


class HalfBackend:
    """With `graphs`, a batch is padded to its bucket, whose kernels replay as one CUDA graph."""

    def __init__(self, reference: TorchBackend, graphs: bool) -> None:
        self.graphs, self._tokens = graphs, reference.tokens
        half = torch.float16 if reference.model.device.type == "cuda" else torch.bfloat16
        self.model = copy.deepcopy(reference.model).to(half)
        self._replays: dict[tuple[int, int], _Run] = {}
        self._pool: Any = None
        self._lock = threading.Lock()

    def __call__(self, windows: Sequence[Window]) -> States:
        return batches.padded(self._run, windows, self._tokens)

    @torch.inference_mode()
    def _run(self, ids: Ints, mask: Ints) -> Vectors:
        rows, length = ids.shape
        shape = bucket(rows, length) if self.graphs else (rows, length)
        tokens, real = torch.zeros(shape, dtype=torch.long), torch.zeros(shape, dtype=torch.bool)
        tokens[:rows, :length], real[:rows, :length] = torch.from_numpy(ids), torch.from_numpy(mask)
        real[:, 0] = True  # a row that attends to nothing would give NaN
        with self._lock:  # the graphs share their memory
            run = self._replay(shape) if self.graphs else self._forward
            hidden = run(tokens.to(self.model.device), real.to(self.model.device))
            return hidden[:rows, :length].float().cpu().numpy()

    def _forward(self, ids: Tensor, real: Tensor) -> Tensor:
        # From a flat mask transformers reads a value back to the host, which no graph can hold.
        mask = real[:, None, None].expand(-1, 1, ids.shape[1], -1) if self.graphs else real
        return cast(Tensor, self.model(input_ids=ids, attention_mask=mask).last_hidden_state)

    def _replay(self, shape: tuple[int, int]) -> _Run:
        if shape not in self._replays:
            self._replays[shape] = self._record(shape)
        return self._replays[shape]

    def _record(self, shape: tuple[int, int]) -> _Run:
        ids = torch.zeros(shape, dtype=torch.long, device="cuda")
        real = torch.ones(shape, dtype=torch.bool, device="cuda")
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # libraries set themselves up outside the graph
            self._forward(ids, real)
        stream.synchronize()
        with torch.cuda.graph(graph, self._pool, stream, capture_error_mode="thread_local"):
            hidden = self._forward(ids, real)
        self._pool = graph.pool()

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
