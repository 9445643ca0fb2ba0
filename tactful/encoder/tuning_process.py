"""Run a tuning in a child process, which has a low priority and frees its memory."""

import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from safetensors.numpy import load_file, save_file

from tactful.encoder.adapter import Adapter, Example, Recipe
from tactful.encoder.frozen import Encoder
from tactful.encoder.model_files import ModelFiles
from tactful.process import child_process


def tune(
    encoder: Encoder,
    examples: Sequence[Example],
    recipe: Recipe,
    on_progress: Callable[[float], None],
) -> Adapter:
    """Return a new adapter, trained from the encoder's current one.

    `on_progress` gets the share of the steps that is done. An exception from it kills the child.
    """
    model = (encoder.files, encoder.layers, encoder.device, encoder.threads)
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "adapter.safetensors")
        child_process.run(
            partial(_tune_in_child, *model, encoder.adapter, list(examples), recipe, out),
            lambda line: on_progress(float(line)),
            error_prefix="cannot tune the encoder: ",
        )
        return Adapter.of(load_file(out))


def _tune_in_child(
    files: ModelFiles,
    layers: int,
    device: str,
    threads: int,
    adapter: Adapter,
    examples: Sequence[Example],
    recipe: Recipe,
    out: Path,
) -> None:
    if sys.platform != "win32":
        os.nice(15)
    import torch

    from tactful.encoder import fine_tuning
    from tactful.encoder.backends.torch_fp32 import load_model

    def report(step: int, total: int) -> None:
        print(step / total, flush=True)  # this fails, and ends the child, once the parent is gone

    torch.set_num_threads(threads)
    model = load_model(files, num_hidden_layers=layers).to(device)
    save_file(fine_tuning.tune(model, adapter, examples, recipe, report).tensors(), out)
