"""The catalogue of the models that Tactful has shipped, and the choice of one by the settings.

A community stays on its generation until an admin moves it, so a released generation never changes:
neither its files, nor what its reader and its features make of a text. To read texts in a new way,
add a generation. `tests/prior/golden` pins each one.
"""

import itertools
import logging
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from tactful.bandit.policy import Array
from tactful.cleaning import Lexicon, Reader, Speller, clean
from tactful.cleaning.parts_reader import PartsReader
from tactful.cleaning.slang import SlangReader
from tactful.encoder import features, packed
from tactful.encoder.adapter import Adapter
from tactful.encoder.frozen import EncodedText
from tactful.encoder.model_files import ModelFiles, locate
from tactful.errors import TactfulError
from tactful.prior import head
from tactful.prior.file import Prior, layers_of
from tactful.settings import PROFILES, Settings

log = logging.getLogger(__name__)

SHIPPED = Path(__file__).parent / "shipped"
ENGLISH = frozenset({"en"})


@dataclass(frozen=True)
class Generation:
    """One release's model: its files, its reader and its feature layout.

    Attributes:
        name: The release that first shipped it. `TACTFUL_PRIOR` takes this name.
        folder: The place of its prior.
        prior_format: A prior file of this format, from any source, is read as this generation's.
        reader: What makes the words that the tokenizer gets.
        features: What makes rows of features from the encoder's output.
        text_versions: The numbers of its reader and its windows, which are in its fingerprints.
        feature_version: The number of its feature layout, likewise.
        fingerprints: By policy and profile. They tell its communities without a download.
        languages: The codes of those that it was trained on, if one prior serves both profiles.
    """

    name: str
    folder: Path
    prior_format: int
    reader: Callable[[Lexicon], Speller | Reader]
    features: Callable[[EncodedText], Array]
    text_versions: tuple[int, int]
    feature_version: int
    fingerprints: Mapping[tuple[str, str], str]
    languages: frozenset[str] | None = None

    def prior(self, profile: str) -> Prior:
        name = "prior" if self.languages else profile
        return Prior.load(self.folder / f"{name}.safetensors")


# Oldest first. New communities start on the last.
GENERATIONS = [
    Generation(
        name="0.1.0",
        folder=SHIPPED / "0.1.0",
        prior_format=1,
        reader=Speller,
        features=features.context,
        text_versions=(2, 1),
        feature_version=3,
        fingerprints={
            ("laplace", "english"): "c61222e88a672d341f0c1a203bd1af69",
            ("laplace", "multilingual"): "99cbb61f3dafbd6d8112ad5a49a6eea5",
            ("igw", "english"): "b2bc37aedd1e004b8b0f3d1e8872ab7e",
            ("igw", "multilingual"): "3ce57504bb34cc6ab35fce4b000f13f5",
        },
    ),
    Generation(
        name="0.2.0",
        folder=SHIPPED,
        prior_format=2,
        reader=lambda lexicon: SlangReader(lexicon, clean),
        features=features.context,
        text_versions=(4, 1),
        feature_version=3,
        fingerprints={
            ("laplace", "english"): "0e87bfc9144b35aaa4e41ae2f705f454",
            ("laplace", "multilingual"): "eb6b807d9f25894bb1256a5ef1597890",
            ("igw", "english"): "f1b1b5e594c2fff89f7d227f58a26c85",
            ("igw", "multilingual"): "95a999892b164a513ff79912bf0fe327",
        },
    ),
    Generation(
        name="0.3.0",
        folder=SHIPPED / "0.3.0",
        prior_format=3,
        reader=lambda lexicon: PartsReader(lexicon, clean),
        features=lambda encoded: features.context(encoded, features.with_harm_and_tone),
        text_versions=(5, 1),
        feature_version=5,
        fingerprints={
            ("laplace", "english"): "94b100ee5bc138892d757b0837fdbf39",
            ("laplace", "multilingual"): "94b100ee5bc138892d757b0837fdbf39",
            ("igw", "english"): "bf551c6127d05a4365f7c468b2e528f8",
            ("igw", "multilingual"): "bf551c6127d05a4365f7c468b2e528f8",
        },
        languages=frozenset(
            {"en", "es", "de", "fr", "pt", "it", "nl", "pl", "ru", "uk", "tr", "id"}
            | {"ar", "hi", "zh", "ja", "ko"}
        ),
    ),
]


@dataclass(frozen=True)
class ChosenModel:
    """A prior with its encoder's files, and the generation that says how it reads."""

    prior: Prior
    files: ModelFiles
    generation: Generation
    is_shipped: bool = False

    @property
    def languages(self) -> frozenset[str] | None:
        """Return the codes of the languages that it was made for, or None if they are unknown."""
        is_english = self.prior.encoder == PROFILES["english"] or packed.is_packed(self.files)
        return self.generation.languages or (ENGLISH if is_english else None)


def named(name: str | None) -> Generation | None:
    """Return the generation of this name, if there is one."""
    return next((each for each in GENERATIONS if each.name == (name or "").strip()), None)


def choose(settings: Settings) -> ChosenModel:
    """Return the model that the settings name.

    An encoder of the operator's choice gets a blank prior, unless one was fitted on its weights.
    """
    wanted = (settings.prior or "").strip()
    if not wanted:
        return _newest(settings)
    if wanted.lower() == "none":
        return _blank(settings, settings.encoder or PROFILES[settings.profile])
    shipped = named(wanted)
    if not shipped and re.fullmatch(r"v?[\d.]+", wanted) and not Path(wanted).exists():
        names = ", ".join(each.name for each in GENERATIONS)
        raise TactfulError(f"no shipped model is named {wanted!r}; there are {names}")
    prior = shipped.prior(settings.profile) if shipped else Prior.load(Path(wanted).expanduser())
    name = settings.encoder or prior.encoder
    files = locate(name)
    if files.weights_digest != prior.encoder_digest:
        raise _mismatch(prior, name)
    return ChosenModel(prior, files, shipped or _reading(prior), is_shipped=shipped is not None)


def each_model(settings: Settings) -> Iterator[tuple[Generation, Settings]]:
    """Yield the settings that choose each generation under each profile.

    A local copy of an encoder stays in use for the models that are made on it.
    """
    digest = locate(settings.encoder).weights_digest if settings.encoder else None
    for generation, profile in itertools.product(GENERATIONS, PROFILES):
        is_copy = digest and digest == generation.prior(profile).encoder_digest
        encoder = settings.encoder if is_copy else None
        changes = {"prior": generation.name, "profile": profile, "encoder": encoder}
        yield generation, settings.model_copy(update=changes)


def _newest(settings: Settings) -> ChosenModel:
    newest = GENERATIONS[-1]
    prior = newest.prior(settings.profile)
    name = settings.encoder or prior.encoder
    files = locate(name)
    if files.weights_digest == prior.encoder_digest:
        return ChosenModel(prior, files, newest, is_shipped=True)
    if any(each.encoder for _, each in each_model(settings)):
        # This copy of a download is for the communities that are on an earlier generation.
        return ChosenModel(prior, locate(prior.encoder), newest, is_shipped=True)
    if name == prior.encoder or name in PROFILES.values():
        raise _mismatch(prior, name)
    log.warning("no prior for this encoder: `tactful prior fit` makes one", extra={"model": name})
    return _blank(settings, name)


def _reading(prior: Prior) -> Generation:
    return next(each for each in GENERATIONS if each.prior_format == prior.format)


def _blank(settings: Settings, name: str) -> ChosenModel:
    first = GENERATIONS[0]
    files = locate(name)
    words = first.prior(settings.profile).words
    adapter = Adapter.none(files.width)
    gaussian = head.blank(files.width)
    prior = Prior(name, files.weights_digest, layers_of(files), words, adapter, gaussian)
    return ChosenModel(prior, files, first)


def _mismatch(prior: Prior, name: str) -> TactfulError:
    return TactfulError(
        f"the prior was fitted on other weights than those of {name}: it needs "
        f"{prior.encoder}. Check TACTFUL_PROFILE and TACTFUL_ENCODER, or set TACTFUL_PRIOR=none."
    )
