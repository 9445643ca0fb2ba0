"""A back end that runs torch in fp32. It is the reference for the others, and the last fallback."""

import threading
from collections.abc import Sequence
from typing import Any, cast

import torch
import transformers

from tactful.encoder import packed
from tactful.encoder.adapter import Adapter
from tactful.encoder.backends import batches
from tactful.encoder.backends.batches import Ints, States, Vectors
from tactful.encoder.model_files import ModelFiles
from tactful.encoder.windowing import Window
from tactful.errors import TactfulError, first_line


def load_model(files: ModelFiles, kind: Any = None, **config: Any) -> Any:
    """Load the model in fp32, without its task's output layer unless the class `kind` has one."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if packed.is_packed(files):
        return _unpacked(files, files.config | config)
    kind = kind or transformers.AutoModel
    safely = {"use_safetensors": True, "trust_remote_code": False}
    try:
        return kind.from_pretrained(files.folder, dtype=torch.float32, **safely, **config).eval()
    except Exception as error:
        cause = first_line(error)
        raise TactfulError(f"cannot load the model in {files.folder}: {cause}") from None


def _unpacked(files: ModelFiles, config: dict[str, Any]) -> Any:
    model: Any = transformers.BertModel(transformers.BertConfig(**config), add_pooling_layer=False)
    # transformers has no setting for pruned heads, but its attention takes any number of them.
    heads, head_width = packed.attention_shape(config)
    for layer in model.encoder.layer:
        for part in ("query", "key", "value"):
            setattr(layer.attention.self, part, torch.nn.Linear(files.width, heads * head_width))
        layer.attention.output.dense = torch.nn.Linear(heads * head_width, files.width)
    weights = packed.weights(files)
    model.load_state_dict({name: torch.from_numpy(weights[name]) for name in model.state_dict()})
    return model.eval()


class TorchBackend:
    def __init__(
        self, files: ModelFiles, layers: int, adapter: Adapter, device: str, threads: int
    ) -> None:
        torch.set_num_threads(threads)
        self.model = load_model(files, num_hidden_layers=layers).requires_grad_(False)
        for layer, change in adapter.changes():
            self.model.get_submodule(layer).weight += torch.from_numpy(change)
        self.model.to(device)
        self.tokens = 16384 if device == "cuda" else 256  # in a batch
        self._lock = threading.Lock()  # a call takes every core

    def __call__(self, windows: Sequence[Window]) -> States:
        return batches.padded(self._run, windows, self.tokens)

    @torch.inference_mode()
    def _run(self, ids: Ints, mask: Ints) -> Vectors:
        tokens, real = (torch.from_numpy(array).to(self.model.device) for array in (ids, mask))
        with self._lock:
            output = self.model(input_ids=tokens, attention_mask=real)
        return cast(Vectors, output.last_hidden_state.cpu().numpy())
