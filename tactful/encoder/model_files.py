"""Find a pretrained model's files, in a local folder or on the Hugging Face hub."""

import hashlib
import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from tokenizers import Tokenizer

from tactful import extras
from tactful.errors import TactfulError, first_line

log = logging.getLogger(__name__)

TIMEOUT_S = 20
# The models that Tactful names are pinned, so that a change upstream cannot stop an install.
REVISIONS = {
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "unitary/toxic-bert": "4d6c22e74ba2fdd26bc4f7238f50766b045a0d94",
    "openai-community/gpt2": "607a30d783dfa663caf39e06633721c8d4cfcd7e",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
}
_DOWNLOADED = [
    "config.json",
    "model*.safetensors",
    "model.safetensors.index.json",
    "tokenizer*",
    "special_tokens_map.json",
    "chat_template.jinja",
    "vocab.*",
    "merges.txt",
]


@dataclass(frozen=True)
class ModelFiles:
    folder: Path

    @property
    def weights(self) -> list[Path]:
        return sorted(self.folder.glob("model*.safetensors"))

    @property
    def missing(self) -> str | None:
        """Return the name of a required file that the folder lacks, or None."""
        if not (self.folder / "config.json").is_file():
            return "config.json"
        if not self.weights:
            return "model.safetensors (pickled weights are never loaded)"
        if not self._vocabulary:
            return "tokenizer.json"
        return None

    @property
    def _vocabulary(self) -> list[Path]:
        names = ["tokenizer.json", "tokenizer.model", "vocab.txt", "vocab.json"]
        return [path for name in names if (path := self.folder / name).is_file()][:1]

    @cached_property
    def config(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / "config.json").read_bytes()))
        except (ValueError, TypeError) as error:
            raise TactfulError(f"{self.folder / 'config.json'} is damaged: {error}") from None

    @property
    def depth(self) -> int:
        return self._size("num_hidden_layers", "n_layers", "n_layer")

    @property
    def width(self) -> int:
        return self._size("hidden_size", "dim", "n_embd")

    def _size(self, *names: str) -> int:
        for name in names:
            if name in self.config:
                return int(self.config[name])
        raise TactfulError(f"{self.folder / 'config.json'} has no {names[0]}")

    @cached_property
    def digest(self) -> str:
        """Return a hash of the contents, so that a copy in another folder is the same model."""
        return _digest([self.folder / "config.json", *self._vocabulary]) + self.weights_digest

    @cached_property
    def weights_digest(self) -> str:
        return _digest(self.weights)

    def tokenizer(self) -> Tokenizer:
        try:
            if (path := self.folder / "tokenizer.json").is_file():
                return Tokenizer.from_file(str(path))
            extras.require("transformers", "a model without tokenizer.json")
            from transformers import AutoTokenizer

            converted: Any = AutoTokenizer.from_pretrained(self.folder, trust_remote_code=False)
            return cast(Tokenizer, converted.backend_tokenizer)
        except Exception as error:
            raise TactfulError(f"cannot read the tokenizer in {self.folder}: {error}") from None


def _digest(paths: Iterable[Path]) -> str:
    total = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()


def locate(name: str) -> ModelFiles:
    """Return the model that a folder or a hub name holds. A cached one needs no network."""
    folder = Path(name).expanduser()
    if not folder.is_dir() and (folder.is_absolute() or name.startswith(".")):
        raise TactfulError(f"the model folder {name} does not exist")
    files = ModelFiles(folder) if folder.is_dir() else _from_hub(name)
    if files.missing:
        raise TactfulError(f"the model {name} has no {files.missing}")
    return files


def _from_hub(name: str) -> ModelFiles:
    revision = REVISIONS.get(name)
    if files := _cached(name, revision):
        return files
    log.info("downloading the model", extra={"model": name})
    try:
        return _download(name, revision)
    except Exception as error:  # the hub raises its own, its HTTP client's and the system's
        if files := _cached(name, None):  # a release that did not pin may have left this
            return files
        raise TactfulError(
            f"cannot download the model {name} ({first_line(error)}). "
            "Check the name and the network, or give a local folder instead of the name."
        ) from None


def _cached(name: str, revision: str | None) -> ModelFiles | None:
    from huggingface_hub import snapshot_download

    try:
        folder = snapshot_download(
            name, revision=revision, allow_patterns=_DOWNLOADED, local_files_only=True
        )
    except (OSError, ValueError):
        return None
    return None if (files := ModelFiles(Path(folder))).missing else files


def _download(name: str, revision: str | None) -> ModelFiles:
    """Fetch file by file, as transformers does: some mirrors cannot list a revision's tree.

    The hub's client has timeouts for files, but none for the list of them.
    """
    from huggingface_hub import hf_hub_download, model_info

    siblings = model_info(name, revision=revision, timeout=TIMEOUT_S).siblings or ()
    listed = [file.rfilename for file in siblings]
    wanted = [file for file in listed if any(fnmatch(file, each) for each in _DOWNLOADED)]
    # The weights come last, because a folder that has them counts as complete.
    wanted.sort(key=lambda file: file.endswith(".safetensors"))
    files = dict.fromkeys(["config.json", *wanted])
    fetched = [hf_hub_download(name, file, revision=revision) for file in files]
    return ModelFiles(Path(fetched[0]).parent)
