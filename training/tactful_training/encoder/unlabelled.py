"""Draw batches of unlabelled text, and compare two encoders on them."""

import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tactful.bandit.policy import Array
from tactful.encoder.fine_tuning import has_bf16
from tactful.encoder.windowing import WINDOW_TOKENS, Window

ROW_TOKENS = 128
LONG_SHARE = 0.12  # Most comments are short, so this share of long windows is made from them.
TOKEN_WEIGHT, WINDOW_WEIGHT = 0.5, 2.0


@dataclass(frozen=True)
class Batch:
    """Each row holds several windows end to end, which do not attend to each other."""

    ids: Tensor
    positions: Tensor
    together: Tensor  # for each pair of a row's tokens, whether they are in the same window
    generator: torch.Generator

    def noise(self, like: Tensor) -> Tensor:
        return torch.randn(like.shape, generator=self.generator, device=like.device)

    def embedded(self, model: Any) -> Any:
        return model.embeddings(self.ids, torch.zeros_like(self.ids), self.positions)

    def states(self, model: Any) -> Tensor:
        device = self.ids.device
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device)):
            output = model(
                input_ids=self.ids,
                attention_mask=self.together[:, None],
                token_type_ids=torch.zeros_like(self.ids),
                position_ids=self.positions,
            )
        states: Tensor = output.last_hidden_state
        return states.float()


class Batches:
    def __init__(self, windows: Sequence[Window], device: torch.device, seed: int) -> None:
        self._device, self._seed = device, seed
        self._open, self._close = windows[0][0], windows[0][-1]
        ids = np.fromiter(itertools.chain.from_iterable(_with_long(windows, seed)), np.int64)
        self._ids = torch.from_numpy(ids).to(self._device)
        self._starts = (self._ids == self._open).nonzero()[:, 0]
        self._generator = torch.Generator(self._device).manual_seed(seed)

    def draw(self, rows: int, step: int | None = None) -> Batch:
        """Return the next batch, or else the step's own, which a break does not change."""
        if step is not None:
            self._generator.manual_seed(self._seed + step)
        places = torch.arange(ROW_TOKENS, device=self._device)
        drawn = torch.randint(
            len(self._starts), (rows, 1), generator=self._generator, device=self._device
        )
        ids = self._ids[(self._starts[drawn] + places) % len(self._ids)]
        ids[:, -1] = self._close  # The row's last window is cut short.
        opens = ids == self._open
        window = opens.cumsum(1)
        positions = places - (opens * places).cummax(1).values
        together = window[:, :, None] == window[:, None]
        return Batch(ids, positions, together, self._generator)


def _with_long(windows: Sequence[Window], seed: int) -> list[Window]:
    """Return the windows and some long ones, each joined from several, in random order."""
    rng, every = random.Random(seed), list(windows)
    for first in rng.sample(windows, round(LONG_SHARE * len(windows))):
        joined, least = first[:-1], rng.randint(WINDOW_TOKENS // 2, WINDOW_TOKENS)
        while len(joined) < least:
            joined += rng.choice(windows)[1:-1]
        every.append([*joined[: WINDOW_TOKENS + 1], first[-1]])
    rng.shuffle(every)
    return every


class Loss:
    """What measures a student's distance from the teacher, in all that is read from an encoder.

    That is each token's vector and logits, and each window's mean vector and scores.
    """

    def __init__(self, teacher: Any, scorer: Array, importance: Array, sample: Batch) -> None:
        """Take the scales from the sample. `importance` has a weight for each score."""
        self._teacher = teacher
        states = sample.states(teacher)
        self._scorer = states.new_tensor(scorer)
        self._importance = states.new_tensor(importance / importance.mean()).sqrt()
        together = sample.together.float()
        self._spread = states.std((0, 1))
        self._pooled_spread = (together @ states / together.sum(2, keepdim=True)).std((0, 1))

    def __call__(self, student: Any, batch: Batch) -> Tensor:
        given, wanted = (self.views(batch.states(each), batch) for each in (student, self._teacher))
        return torch.stack(
            [(a - b).square().sum() for a, b in zip(given, wanted, strict=True)]
        ).sum()

    def views(self, states: Tensor, batch: Batch) -> list[Tensor]:
        """Return what is read from the states, scaled so that the loss is a sum of squared errors.

        Logits go through asinh, so that an error counts most near 0, where decisions change.
        """
        together = batch.together.float()
        lengths = together.sum(2, keepdim=True)
        logits = states @ self._scorer[:-1] + self._scorer[-1]
        scores = (together @ logits.clamp(-40, 40).exp()).log()
        # Every token holds its window's figures, so a short window needs more weight for each.
        by_window = WINDOW_WEIGHT * lengths.rsqrt() / lengths.rsqrt().mean()
        weighted: list[tuple[Tensor, Tensor | float]] = [
            (states / self._spread, TOKEN_WEIGHT),
            (logits.asinh() * self._importance, TOKEN_WEIGHT),
            (together @ states / lengths / self._pooled_spread, by_window),
            (scores.asinh() * self._importance, by_window),
        ]
        return [view * (weight / view.numel()) ** 0.5 for view, weight in weighted]
