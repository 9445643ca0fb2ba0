"""This module builds the default policy."""

import copy
import threading
from collections.abc import Collection, Sequence
from typing import Self

import numpy as np

from tactful.bandit.background import Background
from tactful.bandit.features import WHOLE
from tactful.bandit.laplace import Laplace, Rules
from tactful.bandit.policy import Array, Tensors
from tactful.bandit.posterior import Floats
from tactful.bandit.scores import Scorer
from tactful.cleaning import Lexicon, Speller, clean
from tactful.cleaning.slang import SlangReader
from tactful.encoder import features, packed
from tactful.encoder.adapter import Adapter
from tactful.encoder.fingerprints import fingerprint
from tactful.encoder.frozen import Encoder
from tactful.encoder.model_files import locate
from tactful.encoder.windowing import Splitter
from tactful.prior import background, file, head
from tactful.settings import PROFILES, Settings

_TUNED = "tuned-"  # begins the name of a tuned encoder's graph in the cache
# These are the fingerprints of the earlier shipped models, which are known without a download.
EARLIER = {
    ("laplace", "english"): "c61222e88a672d341f0c1a203bd1af69",
    ("laplace", "multilingual"): "99cbb61f3dafbd6d8112ad5a49a6eea5",
    ("igw", "english"): "b2bc37aedd1e004b8b0f3d1e8872ab7e",
    ("igw", "multilingual"): "3ce57504bb34cc6ab35fce4b000f13f5",
}


class LaplacePolicy:
    """This policy puts a Bayesian logistic head on an encoder that is fine-tuned for abuse.

    It implements `Policy` and `Tunable` of `tactful.bandit.policy`, which describe its methods.

    Args:
        settings: They choose the profile or encoder, the prior, the back end and the exploration.

    Attributes:
        english: The lexicon that tells other languages from English, or None unless the encoder is
            the English profile's.
        scorer: What reads the scores from a context, or None if the prior has none.

    Raises:
        TactfulError: The encoder or the prior cannot be read, or they do not belong together.

    >>> policy = LaplacePolicy(Settings(device="cpu"))
    >>> policy.english.is_foreign("eu acho que o juiz errou naquele lance")
    True
    """

    name = "laplace"
    rebuild_wait_per_row_s = 0.01

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._prior, files = file.resolve(settings)
        lexicon = Lexicon.loads(self._prior.words)
        outputs = self._prior.outputs
        in_english = self._prior.encoder == PROFILES["english"] or packed.is_packed(files)
        self.english = lexicon if in_english else None
        self.scorer = Scorer(files.width, outputs, self._prior.calibration) if outputs else None
        reader = SlangReader(lexicon, clean) if outputs else Speller(lexicon)
        split = Splitter(files.tokenizer(), reader)
        self._earlier: LaplacePolicy | None = None
        self._loading_earlier = threading.Lock()
        self._use(Encoder(settings, files, self._prior.layers, self._prior.adapter, split))

    def _use(self, encoder: Encoder) -> None:
        self.encoder = encoder
        settings = self._settings
        added = encoder.adapter.score_count - self._prior.adapter.score_count
        prior = head.with_scores(self._prior.head, added)
        shipped = Background(encoder.files.width, lambda: _encode_background(encoder))
        self._rules = Rules(
            prior, settings.exploration, settings.risk_ceiling, settings.half_life, shipped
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

    def earlier(self, fingerprint: str) -> "LaplacePolicy | None":
        """Return this policy on the profile's earlier model, if that has the fingerprint."""
        settings = self._settings
        # A local copy of the download may have other files beside the weights.
        copied = settings.encoder and not packed.is_packed(locate(settings.encoder))
        may_match = copied or fingerprint == EARLIER.get((self.name, settings.profile))
        if settings.prior or not self.scorer or not may_match:
            return None
        with self._loading_earlier:
            if self._earlier is None:
                changes = {"prior": file.EARLIER, "encoder": settings.encoder if copied else None}
                self._earlier = type(self)(settings.model_copy(update=changes))
        return self._earlier if self._earlier.fingerprint == fingerprint else None

    def tuned(self, name: str, adapter: Tensors) -> "LaplacePolicy":
        policy = copy.copy(self)
        policy._use(self.encoder.adapted(Adapter.of(adapter), f"{_TUNED}{name}-"))
        return policy

    def drop_tunings(self, but: Collection[str]) -> None:
        from tactful.encoder.backends import int8_cache

        int8_cache.drop(self._settings.cache_dir, _TUNED, but)


def _encode_background(encoder: Encoder) -> tuple[Floats, Floats]:
    """Return the row of the whole text, for each ordinary and each abusive comment."""

    def rows(texts: Sequence[str]) -> Floats:
        # Encode a few at a time, so that decisions get their turn on the encoder.
        batches = (encoder(texts[start : start + 16]) for start in range(0, len(texts), 16))
        return np.array([features.context(r)[WHOLE] for batch in batches for r in batch], float)

    return rows(background.ordinary()), rows(background.abusive())
