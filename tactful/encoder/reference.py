"""The torch back end: the reference, the fallback, and the one for CUDA."""

from typing import Any

import torch
import transformers

from tactful.encoder.adapter import Adapter
from tactful.encoder.batches import Ints, Vectors
from tactful.encoder.files import ModelFiles
from tactful.errors import TactfulError, first_line


def load_model(files: ModelFiles, **config: Any) -> Any:
    """The model without its task head, in fp32."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return transformers.AutoModel.from_pretrained(
            files.folder,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            **config,
        ).eval()
    except Exception as error:
        cause = first_line(error)
        raise TactfulError(f"cannot load the model in {files.folder}: {cause}") from None


class TorchBackend:
    def __init__(
        self, files: ModelFiles, layers: int, adapter: Adapter, device: str, threads: int
    ) -> None:
        torch.set_num_threads(threads)
        self.model = load_model(files, num_hidden_layers=layers).requires_grad_(False)
        for layer, change in adapter.changes():
            self.model.get_submodule(layer).weight += torch.from_numpy(change)
        self.model.to(device)
        self._device = device

    @torch.inference_mode()
    def __call__(self, ids: Ints, mask: Ints) -> Vectors:
        tokens, real = (torch.from_numpy(array).to(self._device) for array in (ids, mask))
        hidden: torch.Tensor = self.model(input_ids=tokens, attention_mask=real).last_hidden_state
        return hidden.cpu().numpy()
