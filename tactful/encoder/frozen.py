"""A frozen encoder: a unit vector for each window of a text."""

import logging
import math
import threading
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tactful import machine
from tactful.encoder import text
from tactful.encoder.batches import Backend, Vectors, embed
from tactful.encoder.files import locate
from tactful.encoder.fingerprints import fingerprint
from tactful.errors import TactfulError
from tactful.settings import Settings

log = logging.getLogger(__name__)


class Encoder:
    """Loads its back end on first use: a worker that only updates heads never needs one."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._files = locate(settings.encoder)
        self._device = machine.device(settings.device)
        self._split = text.Splitter(self._files.tokenizer())
        self._loading = threading.Lock()
        # The top third of an encoder adds nothing that a linear head can use.
        self.layers = math.ceil(self._files.depth * 2 / 3)
        self.width = self._files.width
        self.fingerprint = fingerprint(
            self._files.digest, self.layers, text.VERSION, text.calibration()
        )

    def __call__(self, texts: Sequence[str]) -> list[Vectors]:
        """For each text, the vectors of its windows."""
        with self._loading:
            centre, spread = self._standard
        split = [self._split(comment) for comment in texts]
        if not split:
            return []
        vectors = (self._embed([window for each in split for window in each]) - centre) / spread
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.split(vectors, np.cumsum([len(each) for each in split])[:-1])

    def _embed(self, windows: Sequence[text.Window]) -> Vectors:
        return embed(self.backend, windows, tokens=16384 if self._device == "cuda" else 256)

    @cached_property
    def _standard(self) -> tuple[Vectors, Vectors]:
        vectors = self._embed(self._split.all(text.calibration()))
        return vectors.mean(0), vectors.std(0) + 1e-6

    @cached_property
    def backend(self) -> Backend:
        settings, files = self._settings, self._files
        threads = settings.threads or machine.cores()
        if files.config.get("max_position_embeddings", math.inf) < text.WINDOW_TOKENS + 4:
            raise TactfulError(f"the encoder must take {text.WINDOW_TOKENS + 4} tokens or more")
        if settings.backend == "onnx" or (settings.backend, self._device) == ("auto", "cpu"):
            try:
                return self._int8(threads)
            except (TactfulError, OSError, ImportError) as error:
                if settings.backend == "onnx":
                    raise
                log.warning("using torch instead of int8", extra={"cause": str(error)})
        from tactful.encoder.reference import TorchBackend

        backend = TorchBackend(files, self.layers, self._device, threads)
        log.info("encoder loaded", extra={"backend": "torch", "device": self._device})
        return backend

    def _int8(self, threads: int) -> Backend:
        from tactful.encoder import graph, int8

        if not graph.supports(self._files.config):
            raise TactfulError("the int8 back end takes BERT encoders only")
        cache = self._settings.cache_dir
        backend = int8.load(self._files, self.layers, threads, cache, self.fingerprint)
        log.info("encoder loaded", extra={"backend": "onnx", "threads": threads})
        return backend
