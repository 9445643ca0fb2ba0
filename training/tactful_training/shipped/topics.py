"""Train the topic table: a short vector for each token, whose sum says what a text is about."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from tokenizers import Tokenizer
from torch.nn import functional

from tactful.bandit.gists import TOPIC_WIDTH
from tactful.bandit.policy import Array
from tactful.cleaning import Lexicon
from tactful.encoder.windowing import WINDOW_TOKENS, Splitter
from tactful_training.shipped.rows import Row

WORD_START = "\u2581"
EPOCHS, BATCH, LEARNING_RATE = 4, 2048, 0.004
RIDGE = 0.02


def texts(
    rows: Sequence[Row], tokenizer: Tokenizer, lexicon: Lexicon, scale: float
) -> tuple[dict[str, str], list[str]]:
    """Return the texts to train on, as `topic_targets.targets` takes them.

    The corpus leaves most subjects out, so each known word and each token is a text too.
    """
    step = max(1, round(1 / scale))
    in_english = {word: word for word in sorted(lexicon.cost)[::step]}
    pieces = sorted(tokenizer.get_vocab())[::step]
    others = [piece[1:] for piece in pieces if piece.startswith(WORD_START) and piece[1:].isalpha()]
    others += [piece for piece in pieces if piece.isalpha() and min(piece) >= "\u3040"]
    for row in rows[::step]:
        if row.language == "en":
            in_english[row.text] = row.text
        elif row.translation:
            in_english[row.text] = row.translation
        else:
            others.append(row.text)
    return in_english, [text for text in dict.fromkeys(others) if text not in in_english]


def train(targets: Mapping[str, Array], split: Splitter, word_table: Array) -> Array:
    """Return a table whose sum over a text's distinct tokens points as its target does.

    It starts as a linear map of the encoder's word table, where translations are close already.
    """
    bags = [torch.tensor(_tokens(split, text), dtype=torch.long) for text in targets]
    wanted = _main_axes(torch.from_numpy(np.array(list(targets.values()), np.float32)))
    words = torch.from_numpy(word_table).float()
    sums = functional.normalize(_summed(bags, words - words.mean(0)))
    ridge = sums.T @ sums + RIDGE * len(sums) / sums.shape[1] * torch.eye(sums.shape[1])
    table = (words - words.mean(0)) @ torch.linalg.solve(ridge, sums.T @ wanted)
    table = (table / table.norm(dim=1).mean()).requires_grad_()
    optimiser = torch.optim.Adam([table], LEARNING_RATE, fused=True)
    generator = torch.Generator().manual_seed(0)
    orders = (torch.randperm(len(bags), generator=generator) for _ in range(EPOCHS))
    batches = [batch for order in orders for batch in order.split(BATCH)]
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.05, len(batches))
    for batch in batches:
        found = functional.normalize(_summed([bags[row] for row in batch.tolist()], table))
        optimiser.zero_grad()
        torch.autograd.backward(-(found * wanted[batch]).sum())
        optimiser.step()
        schedule.step()
    return np.asarray(table.detach())


def _tokens(split: Splitter, text: str) -> list[int]:
    return sorted(set(split.whole(split.words(text))[split.inside][:WINDOW_TOKENS]))


def _main_axes(vectors: torch.Tensor) -> torch.Tensor:
    """Return the vectors on their principal axes, at length 1."""
    centred = vectors - vectors.mean(0)
    _, axes = torch.linalg.eigh(centred.T @ centred)
    return functional.normalize(centred @ axes.flip(1)[:, :TOPIC_WIDTH])


def _summed(bags: Sequence[torch.Tensor], table: torch.Tensor) -> torch.Tensor:
    starts = torch.tensor([0, *map(len, bags[:-1])]).cumsum(0)
    return functional.embedding_bag(torch.cat(list(bags)), table, starts, mode="sum")
