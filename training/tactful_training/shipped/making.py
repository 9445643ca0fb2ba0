"""Make a profile's shipped prior: first the encoder, then the scores and the head."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tactful.bandit.policy import Array
from tactful.cleaning import Lexicon, Reader, clean
from tactful.cleaning.slang import SlangReader
from tactful.encoder import features
from tactful.encoder.adapter import Adapter, Recipe
from tactful.encoder.frozen import Encoder
from tactful.encoder.model_files import locate
from tactful.encoder.windowing import Splitter
from tactful.prior import file
from tactful.prior.file import Prior
from tactful.prior.generations import GENERATIONS
from tactful.settings import PROFILES, Settings
from tactful_training import fitting
from tactful_training.shipped import english, start
from tactful_training.shipped.mixtures import Data
from tactful_training.shipped.rows import OUTPUTS

ENGLISH_ENCODER = "english-encoder"
# The multilingual adapter sees this share of the written comments, and so many generated ones.
WRITTEN_SHARE, GENERATED = 0.6, 2500
MULTILINGUAL = Recipe(anchor=1.0, learning_rate=1.5e-3)


def make(
    settings: Settings, folder: Path, out: Path, scale: float, on_step: Callable[[int, int], None]
) -> Path:
    """Train on the data in `folder`, write the prior into the folder `out`, and return its path."""
    name, words = PROFILES[settings.profile], GENERATIONS[0].prior(settings.profile).words
    lexicon = Lexicon.loads(words)
    reader, data = Reader(lexicon, clean), Data(folder, settings.profile, lexicon)
    files = locate(name)
    layers, serving = file.layers_of(files), SlangReader(lexicon, clean)
    if settings.profile == "english":
        name = file.BESIDE + ENGLISH_ENCODER
        teacher, adapter = english.train(settings, files, reader, data, scale, on_step)
        adapter = start.at_everyday_rates(adapter)
        files = english.distil(
            settings, teacher, adapter, serving, data, scale, out / name, on_step
        )
    else:
        split = Splitter(files.tokenizer(), reader)
        plain = Encoder(settings, files, layers, Adapter.none(files.width), split)
        rows = data.draw(scale, scale * WRITTEN_SHARE, round(scale * GENERATED), seed=1)
        examples = english.examples(rows, split)
        adapter = fitting.tuned_adapter(plain, examples, MULTILINGUAL, settings.cache_dir, on_step)
        adapter = start.at_everyday_rates(adapter)
    encoder = Encoder(settings, files, layers, adapter, Splitter(files.tokenizer(), serving))

    def read(texts: Sequence[str]) -> list[Array]:
        return list(map(features.context, encoder(texts)))

    held_out = data.held_out[:: max(1, round(1 / scale))]
    contexts = read([row.text for row in held_out])
    head = start.fit(held_out, contexts, files.width, read)
    calibration = start.calibration(held_out, contexts, files.width)
    path = out / f"{settings.profile}.safetensors"
    Prior(name, files.weights_digest, layers, words, adapter, head, OUTPUTS, calibration).save(path)
    return path
