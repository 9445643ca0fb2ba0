"""Resolve the hyperparameters of the policies that fine-tune.

The user's settings take precedence over a preset, and a preset over the defaults.
"""

from typing import Any

from tactful.settings import Settings

Recipe = dict[str, Any]

# These are from Appendix D of Felicioni et al., which omits the scale of the epinet's prior.
PAPER: Recipe = {
    "tune": "all",
    "max_tokens": 128,
    "standardise": False,
    "epochs": 50,
    "learning_rate": 3e-5,
    "dropout": 0.1,
    "regularisation": 1.0,
    "prior_variance": 0.01,
    "noise_variance": 0.01,
    "prior_scale": 1.0,
}
_PAPER_BY_POLICY: dict[str, Recipe] = {"diag-la": {"prior_variance": 1e-4}}
PAPER_TOKENS = {"toxic": 128, "imdb": 256, "offensive": 64, "hate": 64}

# A CPU can afford these. A search, `tactful study --tune head`, chose the values for each policy.
_DEFAULT: Recipe = PAPER | {
    "tune": 1,
    "standardise": True,
    "epochs": 10,
    "learning_rate": 3e-4,
    "regularisation": 3e3,
    "prior_variance": 3e-6,
    "prior_scale": 0.1,
}
_DEFAULT_BY_POLICY: dict[str, Recipe] = {
    "diag-la": {"prior_variance": 1e-5, "noise_variance": 0.03},
    "epinet": {"prior_scale": 0.03},
}
_CUDA_EPOCHS = 20

_GENERATING: Recipe = {"max_tokens": 128, "epochs": 1, "learning_rate": 5e-5, "gamma": 2.0}


def resolve(settings: Settings, device: str) -> Recipe:
    if settings.preset == "paper":
        recipe = PAPER | _PAPER_BY_POLICY.get(settings.policy, {})
    else:
        recipe = _DEFAULT | _DEFAULT_BY_POLICY.get(settings.policy, {})
        if device == "cuda":
            recipe["epochs"] = _CUDA_EPOCHS
    return recipe | settings.model_dump(include=set(recipe), exclude_none=True)


def generating(settings: Settings) -> Recipe:
    names = {*_GENERATING, "generating_model", "reason_tokens", "tau", "prior_draws"}
    return _GENERATING | settings.model_dump(include=names, exclude_none=True)


def for_task(settings: Settings, task: str) -> Settings:
    """Return the settings with the paper's token limit for the task, unless they set their own."""
    return settings.model_copy(update={"max_tokens": settings.max_tokens or PAPER_TOKENS.get(task)})
