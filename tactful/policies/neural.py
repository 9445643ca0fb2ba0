"""Build the five policies that fine-tune a language model."""

import functools
from collections.abc import Sequence

import torch

from tactful.bandit.neural import KINDS
from tactful.bandit.neural.greedy import Greedy
from tactful.bandit.neural.network import Hyperparameters
from tactful.bandit.policy import Array, Tensors
from tactful.encoder import windowing
from tactful.encoder.fingerprints import fingerprint
from tactful.language.split_model import LanguageModel
from tactful.policies import recipes
from tactful.process import machine
from tactful.settings import Settings

# A study makes one policy after another on the same model.
_language_model = functools.lru_cache(maxsize=1)(LanguageModel)


class NeuralPolicy:
    rebuild_wait_per_row_s = 1.0
    lanes = 1

    def __init__(self, settings: Settings) -> None:
        torch.set_num_threads(settings.threads or machine.cores())
        device = machine.device(settings.device)
        recipe = recipes.resolve(settings, device)
        tune, max_tokens, standardise = map(recipe.pop, ("tune", "max_tokens", "standardise"))
        self._body = _language_model(settings.language_model, tune, max_tokens, standardise, device)
        self._hyper = Hyperparameters(**recipe)
        self.name = settings.policy
        self._prior = KINDS[self.name].prior(self._body, self._hyper)
        self.context_key = f"{self._body.fingerprint}-torch"
        calibration = windowing.calibration() if standardise else False
        # The other hyperparameters are left out, since a model can go on learning if they change.
        self.fingerprint = fingerprint(self.name, self._body.fingerprint, calibration)

    def read(self, texts: Sequence[str]) -> list[Array]:
        return self._body.read(texts)

    def prior(self) -> Greedy:
        return self._prior

    def restore(self, tensors: Tensors) -> Greedy:
        return self._prior.restore(self._body, self._hyper, tensors)
