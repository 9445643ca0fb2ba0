"""This module stores a prior as one safetensors file, and finds the one that the settings name."""

import json
import logging
import math
from dataclasses import dataclass
from functools import cached_property
from importlib import resources
from pathlib import Path

import numpy as np
import safetensors.numpy

from tactful.bandit.posterior import Posterior
from tactful.encoder.adapter import Adapter
from tactful.encoder.fingerprints import fingerprint
from tactful.encoder.model_files import ModelFiles, locate
from tactful.errors import TactfulError, first_line
from tactful.prior import head
from tactful.settings import PROFILES, Settings

log = logging.getLogger(__name__)

FORMAT = 1
MAX_BYTES = 256 * 2**20
_ABOUT = ("encoder", "encoder_digest", "layers", "words")


@dataclass(frozen=True)
class Prior:
    """A prior is an adapter for one encoder, a lexicon, and a Gaussian over the head's weights."""

    encoder: str
    encoder_digest: str  # of the weights that the adapter changes
    layers: int
    words: str  # `Lexicon.dumps`
    adapter: Adapter
    head: Posterior

    @cached_property
    def digest(self) -> str:
        numbers = self.head.mean.tobytes() + self.head.covariance.tobytes()
        about = [getattr(self, name) for name in _ABOUT if name != "encoder"]
        return fingerprint(about, self.adapter.digest, numbers.hex())

    def save(self, path: Path) -> None:
        about = {name: getattr(self, name) for name in _ABOUT}
        text = json.dumps(about | {"format": FORMAT, "digest": self.digest}).encode()
        gaussian = {"mean": self.head.mean, "covariance": self.head.covariance}
        tensors = self.adapter.tensors() | gaussian | {"about": np.frombuffer(text, np.uint8)}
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
            if about["format"] > FORMAT:
                raise ValueError("it is from a newer Tactful")
            gaussian = Posterior(tensors["mean"], tensors["covariance"])
            fields = {name: about[name] for name in _ABOUT}
            prior = cls(**fields, adapter=Adapter.of(tensors), head=gaussian)
            if prior.digest != about["digest"]:
                raise ValueError("it does not match its checksum")
        except KeyError:
            raise TactfulError(f"{path} is not a prior from `tactful prior fit`") from None
        except (OSError, ValueError, TypeError, safetensors.SafetensorError) as error:
            raise TactfulError(f"cannot read the prior {path}: {first_line(error)}") from None
        return prior


def shipped(profile: str) -> Prior:
    resource = resources.files(__package__) / "shipped" / f"{profile}.safetensors"
    with resources.as_file(resource) as path:
        return Prior.load(path)


def layers_of(files: ModelFiles) -> int:
    """Return how many layers to keep. The top third adds nothing that a linear head can use."""
    return math.ceil(files.depth * 2 / 3)


def resolve(settings: Settings) -> tuple[Prior, ModelFiles]:
    """Return the prior that the settings name, and its encoder's files.

    An encoder of the operator's choice gets a blank prior, unless one was fitted on its weights.
    """
    wanted = (settings.prior or "").strip()
    custom = wanted.lower() not in ("", "none")
    prior = Prior.load(Path(wanted).expanduser()) if custom else shipped(settings.profile)
    name = settings.encoder or prior.encoder
    files = locate(name)
    if wanted.lower() != "none":
        if files.weights_digest == prior.encoder_digest:
            return prior, files
        if custom or name in PROFILES.values():
            raise TactfulError(
                f"the prior was fitted on other weights than those of {name}: it needs "
                f"{prior.encoder}. Check TACTFUL_PROFILE and TACTFUL_ENCODER, "
                "or set TACTFUL_PRIOR=none."
            )
        log.warning(
            "no prior for this encoder: `tactful prior fit` makes one", extra={"model": name}
        )
    adapter, gaussian = Adapter.none(files.width), head.blank(files.width)
    blank = Prior(name, files.weights_digest, layers_of(files), prior.words, adapter, gaussian)
    return blank, files
