"""`tuning.tune` in a process of its own, which takes only idle CPU time and returns its memory."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

from safetensors.numpy import load_file, save_file

from tactful.encoder.adapter import Adapter, Example, Recipe
from tactful.encoder.frozen import Encoder
from tactful.encoder.model_files import ModelFiles
from tactful.errors import TactfulError, last_words


def tune(
    encoder: Encoder,
    examples: Sequence[Example],
    recipe: Recipe,
    on_progress: Callable[[float], None],
) -> Adapter:
    """Go on from the encoder's adapter. An error from `on_progress` ends the process."""
    job = {
        "folder": str(encoder.files.folder),
        "layers": encoder.layers,
        "machine": [encoder.device, encoder.threads],
        "recipe": asdict(recipe),
        "examples": [[example.window, example.targets] for example in examples],
    }
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
        path = Path(folder, "adapter.safetensors")
        save_file(encoder.adapter.tensors(), path)
        command = [sys.executable, "-P", "-m", __name__, str(path)]
        # The examples are comments: a file without a name does not outlast a crash.
        with tempfile.TemporaryFile("w+") as sent:
            json.dump(job, sent)
            sent.seek(0)
            process = subprocess.Popen(command, stdin=sent, stdout=subprocess.PIPE, stderr=errors)
        with process:
            try:
                for line in process.stdout or ():
                    on_progress(float(line))
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            errors.seek(0)
            cause = last_words(errors.read(), process.returncode)
            raise TactfulError(f"cannot tune the encoder: {cause}")
        return Adapter.of(load_file(path))


def _main(path: Path) -> None:
    if sys.platform != "win32":
        os.nice(15)
    import torch

    from tactful.encoder.backends.torch_fp32 import load_model
    from tactful.encoder.training import fine_tuning

    job = json.load(sys.stdin)
    device, threads = job["machine"]
    torch.set_num_threads(threads)
    model = load_model(ModelFiles(Path(job["folder"])), num_hidden_layers=job["layers"]).to(device)
    adapter = fine_tuning.tune(
        model,
        Adapter.of(load_file(path)),
        [Example(*example) for example in job["examples"]],
        Recipe(**job["recipe"]),
        # Once the parent is gone, this print fails, and ends the process.
        lambda step, total: print(step / total, flush=True),
    )
    save_file(adapter.tensors(), path)


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
