"""A prior, and its safetensors file."""

import hashlib
import json
import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy

from tactful.bandit.policy import Array, Tensors
from tactful.bandit.posterior import Posterior
from tactful.encoder.adapter import Adapter
from tactful.encoder.fingerprints import fingerprint
from tactful.encoder.model_files import ModelFiles
from tactful.errors import TactfulError, first_line

NEWEST_FORMAT = 3
BESIDE = "./"  # begins the name of an encoder whose folder is beside the prior's file
MAX_BYTES = 256 * 2**20
_TOPICS = "topics."
_ABOUT = ("encoder", "encoder_digest", "layers", "words")


@dataclass(frozen=True)
class Prior:
    """An adapter for one encoder, a lexicon, and a Gaussian over the head's weights.

    From format 2, it also names its outputs and calibrates the scores among them. The format says
    which generation's reader it was trained with. From format 3, it has a topic table.
    """

    encoder: str
    encoder_digest: str  # of the weights that the adapter changes
    layers: int
    words: str  # `Lexicon.dumps`
    adapter: Adapter
    head: Posterior
    outputs: tuple[str, ...] = ()
    calibration: Array = field(default_factory=lambda: np.zeros((2, 0)))  # as `Scorer` takes it
    format: int = 1
    topics: Tensors = field(default_factory=dict)  # as `GistReader` takes them

    @cached_property
    def digest(self) -> str:
        numbers = self.head.mean.tobytes() + self.head.covariance.tobytes()
        about = [getattr(self, name) for name in _ABOUT if name != "encoder"]
        if self.outputs:
            about += [self.outputs, self.calibration.tobytes().hex()]
        about += [
            hashlib.sha256(self.topics[name].data).hexdigest() for name in sorted(self.topics)
        ]
        return fingerprint(about, self.adapter.digest, numbers.hex())

    def save(self, path: Path) -> None:
        about = {name: getattr(self, name) for name in _ABOUT}
        about |= {"format": self.format, "digest": self.digest}
        gaussian = {"mean": self.head.mean, "covariance": self.head.covariance}
        tensors = self.adapter.tensors() | gaussian
        tensors |= {_TOPICS + name: array for name, array in self.topics.items()}
        if self.outputs:
            about["outputs"] = self.outputs
            tensors["calibration"] = self.calibration
        tensors["about"] = np.frombuffer(json.dumps(about).encode(), np.uint8)
        contiguous = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
        partial = path.with_name(path.name + ".partial")
        partial.write_bytes(safetensors.numpy.save(contiguous))
        partial.replace(path)

    @classmethod
    def load(cls, path: Path) -> "Prior":
        try:
            if not path.is_file() or path.stat().st_size > MAX_BYTES:
                raise ValueError("it is not a file, or is over 256 MiB")
            tensors = safetensors.numpy.load(path.read_bytes())
            about = json.loads(tensors["about"].tobytes())
            if about["format"] > NEWEST_FORMAT:
                raise ValueError("it is from a newer Tactful")
            gaussian = Posterior(tensors["mean"], tensors["covariance"])
            fields = {name: about[name] for name in _ABOUT}
            topics = [name for name in tensors if name.startswith(_TOPICS)]
            fields["topics"] = {name.removeprefix(_TOPICS): tensors.pop(name) for name in topics}
            if about["format"] > 1:
                fields |= {
                    "outputs": tuple(about["outputs"]),
                    "calibration": tensors["calibration"],
                }
                if about["encoder"].startswith(BESIDE):
                    fields["encoder"] = str(path.absolute().parent / about["encoder"])
            prior = cls(
                **fields, adapter=Adapter.of(tensors), head=gaussian, format=about["format"]
            )
            if prior.digest != about["digest"]:
                raise ValueError("it does not match its checksum")
        except KeyError:
            raise TactfulError(f"{path} is not a prior from `tactful prior fit`") from None
        except (OSError, ValueError, TypeError, safetensors.SafetensorError) as error:
            raise TactfulError(f"cannot read the prior {path}: {first_line(error)}") from None
        return prior


def layers_of(files: ModelFiles) -> int:
    """Return how many layers to keep. The top third adds nothing that a linear head can use."""
    return math.ceil(files.depth * 2 / 3)
