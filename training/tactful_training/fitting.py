"""Fit a prior: first the adapter, then the head on rows that the adapter never saw."""

import random
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

from tactful.bandit.laplace import Laplace, LaplaceConfig
from tactful.bandit.policy import Array
from tactful.bandit.posterior import Posterior
from tactful.bandit.rewards import Rewards
from tactful.cleaning import Speller
from tactful.encoder import features, fine_tuning, windowing
from tactful.encoder.adapter import Adapter, Example, Recipe
from tactful.encoder.backends.torch_fp32 import load_model
from tactful.encoder.fingerprints import fingerprint
from tactful.encoder.frozen import Encoder
from tactful.encoder.model_files import locate
from tactful.errors import TactfulError
from tactful.labelled import Labelled
from tactful.prior.file import Prior, layers_of
from tactful.settings import PROFILES, Settings
from tactful_training import corpus, head_fitting, sentences

HELD_OUT, MAX_HELD_OUT = 0.2, 1500
GENERATED = 150  # texts on each side of a rule, for the head


def fit(
    settings: Settings,
    data: Sequence[Labelled],
    limit: int,
    seed: int,
    on_step: Callable[[int, int], None],
) -> tuple[Prior, str]:
    """Return the prior, and a line that says how it does on held-out rows."""
    if len(kinds := {toxic for file in data for toxic in file.toxic}) < 2:
        raise TactfulError(f"the files have no {'harmless' if True in kinds else 'toxic'} comment")
    name = settings.encoder or PROFILES[settings.profile]
    files = locate(name)
    rows, lexicon = corpus.build(data, limit, seed)
    split = windowing.Splitter(files.tokenizer(), Speller(lexicon))
    plain = Encoder(settings, files, layers_of(files), Adapter.none(files.width), split)

    count = min(MAX_HELD_OUT, int(HELD_OUT * len(rows)))
    examples = [Example(split.whole(row.text), row.targets) for row in rows[count:]]
    examples = [each for each in examples if len(each.window) <= windowing.WINDOW_TOKENS + 2]
    adapter = tuned_adapter(plain, examples, Recipe(seed=seed), settings.cache_dir, on_step)

    encoder = plain.adapted(adapter)

    def read(texts: Sequence[str], labels: Sequence[bool]) -> head_fitting.Examples:
        return list(map(features.context, encoder(texts))), np.array(labels)

    held_out = [row for row in rows[:count] if row.origin != "inferred"]
    abuse = read([row.text for row in held_out], [row.toxic for row in held_out])
    rng = random.Random(seed)
    others = [read(*rule) for rule in sentences.other_rules(GENERATED, rng)]
    gaussian = head_fitting.fit(abuse, read(*sentences.plain(GENERATED, rng)), others, files.width)
    prior = Prior(name, files.weights_digest, plain.layers, lexicon.dumps(), adapter, gaussian)
    return prior, f"tuned on {len(examples):,} rows; {_report(gaussian, *abuse)}"


def tuned_adapter(
    plain: Encoder,
    examples: Sequence[Example],
    recipe: Recipe,
    cache: Path,
    on_step: Callable[[int, int], None],
) -> Adapter:
    """Fine-tune the adapter or read it from the cache, since it takes nearly all of the time."""
    inputs = plain.files.digest, plain.layers, fine_tuning.VERSION, asdict(recipe), examples
    path = cache / "adapters" / f"{fingerprint(*inputs)}.safetensors"
    try:
        return Adapter.of(safetensors.numpy.load_file(path))
    except (OSError, safetensors.SafetensorError):
        path.parent.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(plain.threads)
    model = load_model(plain.files, num_hidden_layers=plain.layers).to(plain.device)
    adapter = fine_tuning.tune(model, plain.adapter, examples, recipe, on_step)
    safetensors.numpy.save_file(adapter.tensors(), path)
    return adapter


def _report(gaussian: Posterior, contexts: Sequence[Array], toxic: Array) -> str:
    greedy = Laplace(gaussian, LaplaceConfig(gaussian, exploration=0, risk_ceiling=1))
    choices = greedy.act(contexts, [np.random.default_rng(0)] * len(contexts), Rewards())
    withheld = np.array([choice.action == "withhold" for choice in choices])
    return (
        f"of {len(toxic):,} held out, it withholds {withheld[toxic].mean():.0%} of the toxic "
        f"and {withheld[~toxic].mean():.0%} of the harmless"
    )
