"""Build the two policies whose language model generates a reason and a verdict."""

import functools
from collections.abc import Sequence

import torch

from tactful.bandit.igw.gibbs import Gibbs, GibbsConfig
from tactful.bandit.policy import Array, Tensors
from tactful.encoder.fingerprints import fingerprint
from tactful.language.generator import ModelSpeaker
from tactful.policies import recipes
from tactful.process import machine
from tactful.settings import Settings

# A study makes one policy after another on the same model.
_generator = functools.lru_cache(maxsize=1)(ModelSpeaker)

_CLEANING_VERSION = 2  # It is in this policy's fingerprint.


class GeneratingPolicy:
    rebuild_wait_per_row_s = 1.0
    lanes = 1

    def __init__(self, settings: Settings) -> None:
        torch.set_num_threads(settings.threads or machine.cores())
        self.name = settings.policy
        recipe = recipes.generating(settings)
        arguments = map(recipe.pop, ("generating_model", "max_tokens", "reason_tokens"))
        self._model = _generator(*arguments, machine.device(settings.device))
        self._prior = Gibbs.prior(self._model, GibbsConfig(self.name == "capped-igw", **recipe))
        self.context_key = fingerprint(self._model.fingerprint, _CLEANING_VERSION)
        self.fingerprint = fingerprint(self.name, self.context_key, self._prior.hyper.lam)

    def read(self, texts: Sequence[str]) -> list[Array]:
        return [self._model.prompt.read(text) for text in texts]

    def prior(self) -> Gibbs:
        return self._prior

    def restore(self, tensors: Tensors) -> Gibbs:
        return self._prior.restore(tensors)
