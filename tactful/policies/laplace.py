"""Build the default policy."""

import copy
import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from tactful.bandit import gists
from tactful.bandit.background import Background
from tactful.bandit.features import WHOLE
from tactful.bandit.house.languages import Languages
from tactful.bandit.laplace import Laplace, LaplaceConfig
from tactful.bandit.policy import Array, Policy, Tensors
from tactful.bandit.posterior import Floats
from tactful.bandit.scores import Scorer
from tactful.bandit.two_factors import TwoFactors
from tactful.cleaning import Lexicon
from tactful.encoder.adapter import Adapter
from tactful.encoder.fingerprints import fingerprint
from tactful.encoder.frozen import EncodedText, Encoder
from tactful.encoder.gist_reader import GistReader
from tactful.encoder.model_files import locate
from tactful.encoder.windowing import Splitter
from tactful.prior import background, generations, head
from tactful.settings import Settings

_TUNED = "tuned-"  # begins the name of a tuned encoder's graph in the cache


class LaplacePolicy:
    """A policy that puts a Bayesian logistic head on an encoder that is fine-tuned for abuse.

    It implements `Policy` and `Tunable` of `tactful.bandit.policy`, which describe its methods.

    Args:
        settings: They choose the profile or encoder, the prior, the back end and the exploration.

    Attributes:
        languages: The codes of those that the model was made for, or None if they are unknown.
        scorer: What reads the scores from a context, or None if the prior has none.
        gist_reader: What reads a text for house rules, or None if the prior has no topic table.

    Raises:
        TactfulError: The encoder or the prior cannot be read, or they do not belong together.

    >>> "ko" in LaplacePolicy(Settings(device="cpu")).languages
    True
    """

    name = "laplace"
    rebuild_wait_per_row_s = 0.01

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._chosen = chosen = generations.choose(settings)
        self._prior = prior = chosen.prior
        files, generation = chosen.files, chosen.generation
        lexicon = Lexicon.loads(prior.words)
        self.languages = chosen.languages
        self.scorer = None
        if prior.outputs:
            self.scorer = Scorer(files.width, prior.outputs, prior.calibration)
        split = Splitter(files.tokenizer(), generation.reader(lexicon))
        self.gist_reader = None
        if prior.topics:
            self.gist_reader = GistReader(prior.topics, split, lexicon, background.assorted)
        self._kind = TwoFactors if self.gist_reader else Laplace
        self._use(
            Encoder(settings, files, prior.layers, prior.adapter, split, generation.text_versions)
        )

    def _use(self, encoder: Encoder) -> None:
        self.encoder = encoder
        settings = self._settings
        added = encoder.adapter.score_count - self._prior.adapter.score_count
        prior = head.with_scores(self._prior.head, added)
        if self.gist_reader:
            prior = head.with_scores(prior, gists.TOPIC_WIDTH, head.TOPIC_VARIANCE)
        shipped = Background(encoder.files.width, self._encode_background)
        self._config = LaplaceConfig(
            prior, settings.exploration, settings.risk_ceiling, settings.half_life, shipped
        )
        if reader := self.gist_reader:
            languages = Languages(background.by_language(), reader.read, self.read)
            self._config = replace(
                self._config, ordinary_gists=lambda: reader.ordinary, languages=languages
            )
        layout = self._chosen.generation.feature_version
        inputs = fingerprint("laplace", encoder.fingerprint, self._prior.words, layout)
        self.fingerprint = fingerprint(self.name, inputs, self._prior.digest)
        self.context_key = f"{inputs}-{settings.backend}-{settings.device}"

    @property
    def tunable(self) -> Self:
        return self

    @property
    def lanes(self) -> int:
        return self.encoder.lanes

    def read(self, texts: Sequence[str]) -> list[Array]:
        return list(map(self._context, self.encoder(texts)))

    def _context(self, encoded: EncodedText) -> Array:
        rows = self._chosen.generation.features(encoded)
        if self.gist_reader is None:
            return rows
        windows = (part.window for part in encoded.windows)
        return gists.joined(rows, self.gist_reader.of(encoded.words, windows))

    def prior(self) -> Laplace:
        return self._kind(self._config.prior, self._config)

    def restore(self, tensors: Tensors) -> Laplace:
        return self._kind.restore(self._config, tensors)

    def other_generations(self) -> dict[str, Callable[[], Policy]]:
        """Return what loads this policy on each other shipped model, by its fingerprint.

        There are none if the settings name a prior, since all communities then move to that.
        """
        if self._settings.prior or not self._chosen.is_shipped:
            return {}
        loaders: dict[str, Callable[[], Policy]] = {}
        for generation, settings in generations.each_model(self._settings):
            if generation is self._chosen.generation:
                continue
            load = functools.cache(functools.partial(type(self), settings))
            if settings.encoder:  # A local copy may have other files beside the weights.
                loaders[load().fingerprint] = load
            else:
                loaders[generation.fingerprints[self.name, settings.profile]] = load
        return loaders

    def tuned(self, name: str, adapter: Tensors) -> "LaplacePolicy":
        policy = copy.copy(self)
        policy._use(self.encoder.adapted(Adapter.of(adapter), label=f"{_TUNED}{name}-"))
        return policy

    def drop_tunings(self, but: Collection[str]) -> None:
        from tactful.encoder.backends import int8_cache

        int8_cache.drop(self._settings.cache_dir, _TUNED, but)

    def _encode_background(self) -> tuple[Floats, Floats]:
        """Return the row of the whole text, for each ordinary and each abusive comment."""

        def rows(texts: Sequence[str]) -> Floats:
            # Encode a few at a time, so that decisions get their turn on the encoder.
            batches = (self.read(texts[start : start + 16]) for start in range(0, len(texts), 16))
            whole = np.array([context[WHOLE] for batch in batches for context in batch])
            return (gists.for_the_head(whole) if self.gist_reader else whole).astype(float)

        return rows(background.ordinary()), rows(background.abusive())


@functools.cache
def shipped_gist_reader() -> GistReader:
    """Return that of the newest generation, for rules from examples under a model that has none."""
    newest = generations.GENERATIONS[-1]
    prior = newest.prior("english")
    lexicon = Lexicon.loads(prior.words)
    split = Splitter(locate(prior.encoder).tokenizer(), newest.reader(lexicon))
    return GistReader(prior.topics, split, lexicon, background.assorted)
