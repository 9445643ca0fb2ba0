"""This module finds a pretrained model's files, in a local folder or on the Hugging Face hub."""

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

from tactful.errors import TactfulError, first_line

log = logging.getLogger(__name__)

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
    from huggingface_hub import hf_hub_download, model_info, snapshot_download

    try:
        cached = snapshot_download(name, allow_patterns=_DOWNLOADED, local_files_only=True)
        if not (files := ModelFiles(Path(cached))).missing:
            return files
    except (OSError, ValueError):
        pass
    log.info("downloading the model", extra={"model": name})
    try:
        # Fetch file by file, as transformers does: some mirrors cannot list a revision's tree.
        listed = [file.rfilename for file in model_info(name).siblings or ()]
        wanted = [file for file in listed if any(fnmatch(file, each) for each in _DOWNLOADED)]
        # The weights come last, because a folder that has them counts as complete.
        wanted.sort(key=lambda file: file.endswith(".safetensors"))
        fetched = [hf_hub_download(name, file) for file in dict.fromkeys(["config.json", *wanted])]
        return ModelFiles(Path(fetched[0]).parent)
    except Exception as error:  # the hub raises its own, its HTTP client's and the system's
        raise TactfulError(
            f"cannot download the model {name} ({first_line(error)}). "
            "Check the name and the network, or give a local folder instead of the name."
        ) from None
