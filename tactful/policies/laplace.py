"""The default policy: an encoder that is tuned for abuse, under a Bayesian logistic head."""

import copy
from collections.abc import Collection, Sequence
from typing import Self

import numpy as np

from tactful.bandit.background import Background
from tactful.bandit.features import WHOLE
from tactful.bandit.laplace import Laplace, Rules
from tactful.bandit.policy import Array, Tensors
from tactful.bandit.posterior import Floats
from tactful.cleaning import Lexicon, Speller
from tactful.encoder import features
from tactful.encoder.adapter import Adapter
from tactful.encoder.fingerprints import fingerprint
from tactful.encoder.frozen import Encoder
from tactful.encoder.windowing import Splitter
from tactful.prior import background, file, head
from tactful.settings import PROFILES, Settings

_TUNED = "tuned-"  # begins the name of a tuned encoder's graph in the cache


class LaplacePolicy:
    name = "laplace"
    rebuild_wait_per_row_s = 0.01

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._prior, files = file.resolve(settings)
        lexicon = Lexicon.loads(self._prior.words)
        # The words to tell other languages by, where the encoder reads only English.
        self.english = lexicon if self._prior.encoder == PROFILES["english"] else None
        split = Splitter(files.tokenizer(), Speller(lexicon))
        self._use(Encoder(settings, files, self._prior.layers, self._prior.adapter, split))

    def _use(self, encoder: Encoder) -> None:
        settings, self.encoder = self._settings, encoder
        added = encoder.adapter.scorer.shape[1] - self._prior.adapter.scorer.shape[1]
        belief = head.with_scores(self._prior.head, added)
        shipped = Background(encoder.files.width, lambda: _encode_background(encoder))
        self._rules = Rules(
            belief, settings.exploration, settings.risk_ceiling, settings.half_life, shipped
        )
        inputs = fingerprint("laplace", encoder.fingerprint, self._prior.words, features.VERSION)
        self.fingerprint = fingerprint(self.name, inputs, self._prior.digest)
        self.context_key = f"{inputs}-{settings.backend}-{settings.device}"

    @property
    def tunable(self) -> Self:
        return self

    @property
    def lanes(self) -> int:
        return self.encoder.lanes

    def read(self, texts: Sequence[str]) -> list[Array]:
        return [features.context(reading) for reading in self.encoder(texts)]

    def prior(self) -> Laplace:
        return Laplace(self._rules.prior, self._rules)

    def restore(self, tensors: Tensors) -> Laplace:
        return Laplace.restore(self._rules, tensors)

    def tuned(self, name: str, adapter: Tensors) -> "LaplacePolicy":
        other = copy.copy(self)
        other._use(self.encoder.adapted(Adapter.of(adapter), f"{_TUNED}{name}-"))
        return other

    def drop_tunings(self, but: Collection[str]) -> None:
        from tactful.encoder.backends import int8_cache

        int8_cache.drop(self._settings.cache_dir, _TUNED, but)


def _encode_background(encoder: Encoder) -> tuple[Floats, Floats]:
    """Return the row of the whole text, for each ordinary and each abusive comment."""

    def rows(texts: Sequence[str]) -> Floats:
        # A few at a time, so that decisions get their turn on the encoder.
        parts = (texts[start : start + 16] for start in range(0, len(texts), 16))
        return np.array(
            [features.context(each)[WHOLE] for part in parts for each in encoder(part)], float
        )

    return rows(background.ordinary()), rows(background.abusive())
