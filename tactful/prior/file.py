"""A prior as one safetensors file, and which prior a set of settings means."""

import json
import logging
import math
from dataclasses import dataclass, replace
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
        belief = {"mean": self.head.mean, "covariance": self.head.covariance}
        tensors = self.adapter.tensors() | belief | {"about": np.frombuffer(text, np.uint8)}
        partial = path.with_name(path.name + ".partial")
        partial.write_bytes(
            safetensors.numpy.save({k: np.ascontiguousarray(a) for k, a in tensors.items()})
        )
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
            belief = Posterior(tensors["mean"], tensors["covariance"])
            prior = cls(
                **{name: about[name] for name in _ABOUT}, adapter=Adapter.of(tensors), head=belief
            )
            if prior.digest != about["digest"]:
                raise ValueError("it does not match its checksum")
        except KeyError:
            raise TactfulError(f"{path} is not a prior from `tactful prior fit`") from None
        except (OSError, ValueError, TypeError, safetensors.SafetensorError) as error:
            raise TactfulError(f"cannot read the prior {path}: {first_line(error)}") from None
        return prior


def shipped(profile: str) -> Prior:
    with resources.as_file(
        resources.files(__package__) / "shipped" / f"{profile}.safetensors"
    ) as path:
        return Prior.load(path)


def layers_of(files: ModelFiles) -> int:
    """The top third of an encoder adds nothing that a linear head can use."""
    return math.ceil(files.depth * 2 / 3)


def resolve(settings: Settings) -> tuple[Prior, ModelFiles]:
    """An encoder of the operator's choice knows nothing, unless it comes with a prior."""
    wanted = (settings.prior or "").strip()
    own = wanted.lower() not in ("", "none")
    prior = Prior.load(Path(wanted).expanduser()) if own else shipped(settings.profile)
    name = settings.encoder or prior.encoder
    files = locate(name)
    if wanted.lower() != "none":
        if files.weights_digest == prior.encoder_digest:
            return prior, files
        if own or name in PROFILES.values():
            raise TactfulError(
                f"the prior was fitted on other weights than those of {name}: it needs "
                f"{prior.encoder}. Check TACTFUL_PROFILE and TACTFUL_ENCODER, "
                "or set TACTFUL_PRIOR=none."
            )
        log.warning(
            "no prior for this encoder: `tactful prior fit` makes one", extra={"model": name}
        )
    blank = replace(
        prior,
        encoder=name,
        encoder_digest=files.weights_digest,
        layers=layers_of(files),
        adapter=Adapter.none(files.width),
        head=head.blank(files.width),
    )
    return blank, files
