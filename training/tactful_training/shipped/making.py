"""Make the shipped model: the data, the encoder, the scores and the head, and the topic table."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer

from tactful.bandit.policy import Array, Tensors
from tactful.cleaning import Lexicon
from tactful.encoder import gist_reader, packed
from tactful.encoder.adapter import Adapter
from tactful.encoder.backends.torch_fp32 import load_model
from tactful.encoder.frozen import Encoder
from tactful.encoder.model_files import ModelFiles, locate
from tactful.encoder.windowing import Splitter
from tactful.policies.laplace import LaplacePolicy
from tactful.prior import file, generations
from tactful.prior.file import Prior
from tactful.process import machine
from tactful.settings import PROFILES, Settings
from tactful_training.encoder.full_tuning import Network
from tactful_training.shipped import (
    public,
    spellings,
    stages,
    start,
    topic_targets,
    topics,
    vocabulary,
    written,
)
from tactful_training.shipped.real_comments import RealComments, by_policy
from tactful_training.shipped.rows import OUTPUTS, Row, is_held_out
from tactful_training.shipped.sources import SOURCES

BASE, LAYERS, PIECES = PROFILES["multilingual"], 6, 110_000
TEACHER = "0.2.0"
RELABELLED = 1.6  # the share of each source's quota that gets a predicted label
ENCODER = file.BESIDE + "encoder"
GENERATION = generations.GENERATIONS[-1]


@dataclass(frozen=True)
class Prepared:
    """What the training starts from."""

    model: Any
    tokenizer: Tokenizer
    lexicon: Lexicon
    real: RealComments
    public: Sequence[Row]  # also those that `real` leaves out

    @property
    def split(self) -> Splitter:
        return Splitter(self.tokenizer, GENERATION.reader(self.lexicon))


def make(
    settings: Settings, folder: Path, out: Path, scale: float, on_step: Callable[[int, int], None]
) -> Path:
    """Train on the data in `folder`, write the prior into the folder `out`, and return its path."""
    torch.set_num_threads(settings.threads or machine.cores())
    prepared = prepare(settings, folder, scale)
    model = prepared.model.to(machine.device(settings.device))
    checkpoints = settings.cache_dir / "training"
    network = stages.train(model, prepared.split, prepared.real, scale, checkpoints, on_step)
    return write(settings, prepared, network, out, scale)


def prepare(settings: Settings, folder: Path, scale: float) -> Prepared:
    english = Lexicon.loads(generations.GENERATIONS[0].prior("english").words)
    rows = [row for source in SOURCES for row in public.read(folder, source, english)]
    every = rows + written.comments()
    lexicon = spellings.extended(english, written.rude_words(), every)
    reader, base = GENERATION.reader(lexicon), locate(BASE)
    texts = defaultdict(list)
    for row in every + written.rude_words():
        texts[row.language].append(reader(row.text))
    model = load_model(base, num_hidden_layers=min(LAYERS, base.depth))
    tokenizer = vocabulary.trimmed(model, base.tokenizer(), texts, PIECES)
    changes = {"prior": TEACHER, "profile": "english", "encoder": None}
    teacher = LaplacePolicy(settings.model_copy(update=changes)).encoder
    real = by_policy(rows, Splitter(tokenizer, reader), teacher, scale * RELABELLED)
    return Prepared(model, tokenizer, lexicon, real, rows)


def write(
    settings: Settings, prepared: Prepared, network: Network, out: Path, scale: float
) -> Path:
    """Pack the encoder, and fit the scores and the head on what the packed one gives."""
    config = network.model.config
    files = packed.save(out / ENCODER, config.to_dict(), network.weights(), prepared.tokenizer)
    adapter = start.at_everyday_rates(Adapter({}, network.scorer()))
    encoder = Encoder(settings, files, files.depth, adapter, prepared.split)

    def read(texts: Sequence[str]) -> list[Array]:
        return list(map(GENERATION.features, encoder(texts)))

    def contexts(rows: Sequence[Row]) -> list[Array]:
        return read([row.text for row in rows])

    step = max(1, round(1 / scale))
    real = prepared.real.held_out()[::step]
    ours = [row for row in written.comments() if is_held_out(row.text)][::step]
    every = real + ours
    held_out = contexts(every)
    head = start.fit(every, held_out, files.width, read)
    calibration = start.calibration(every, held_out, files.width)
    words, path = prepared.lexicon.dumps(), out / "prior.safetensors"
    about = ENCODER, files.weights_digest, files.depth, words
    table = topic_table(prepared.public, prepared.split, files, prepared.lexicon, scale)
    Prior(*about, adapter, head, OUTPUTS, calibration, GENERATION.prior_format, table).save(path)
    return path


def topic_table(
    rows: Sequence[Row], split: Splitter, files: ModelFiles, lexicon: Lexicon, scale: float
) -> Tensors:
    targets = topic_targets.targets(*topics.texts(rows, files.tokenizer(), lexicon, scale))
    word_table = packed.weights(files)["embeddings.word_embeddings.weight"]
    return gist_reader.packed_table(topics.train(targets, split, word_table))
