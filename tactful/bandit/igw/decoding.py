"""Reasons, token by token: the best by the logit difference, and draws from the prior."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from tactful.bandit.policy import Array

PLAUSIBLE = 0.1  # of the likeliest token's probability under mu. A rarer token's ratio is noise.
_TIES = 1e-3  # of log mu, so that an untrained adapter's best is mu's likeliest


class Speech(Protocol):
    """Answers under way. Log-probabilities come as (pi, mu), by answer and by token."""

    def next(self) -> Tensor: ...

    def say(self, tokens: Tensor, going: Tensor) -> None:
        """Answers that are not going on take no token."""

    def verdicts(self) -> Tensor: ...


class Speaker(Protocol):
    initial: Tensor  # an adapter that changes nothing; its last `width` act on the output layer
    width: int  # of a summary, which is their input
    max_reason: int
    ends: Tensor  # by token: it ends a reason

    def groups(self, contexts: Sequence[Array]) -> Iterator[list[int]]: ...

    def listen(self, contexts: Sequence[Array]) -> Any: ...

    def summary(self, heard: Any) -> Tensor: ...

    def speak(self, heard: Any, each: int, adapter: Tensor) -> Speech: ...

    def score(self, heard: Any, reasons: Sequence[Array], adapter: Tensor | None) -> Tensor:
        """log P(reason, verdict), by comment and verdict."""

    def words(self, tokens: Sequence[int]) -> str: ...


@dataclass(frozen=True)
class Reason:
    tokens: list[int]
    log_ratio: Array  # of pi to mu, for the reason with each verdict
    mu: Array  # of each verdict, given the reason


def decode(
    speaker: Speaker, heard: Any, adapter: Tensor, best: int, draws: int, rngs: Sequence[Generator]
) -> list[list[Reason]]:
    """For each comment, the greedy best reason if `best` is 1, and then the draws."""
    each, device = best + draws, adapter.device
    speech = speaker.speak(heard, each, adapter)
    lots = np.concatenate([rng.random((each, speaker.max_reason)) for rng in rngs])
    greedy = torch.arange(len(lots), device=device) % each < best
    going, ratio = torch.ones_like(greedy), adapter.new_zeros(len(lots))
    said = []
    for lot in adapter.new_tensor(lots).T:
        pi, mu = speech.next()
        plausible = mu >= mu.amax(1, keepdim=True) + math.log(PLAUSIBLE)
        top = torch.where(plausible, pi - mu + _TIES * mu, -math.inf).argmax(1)
        below = mu.exp().cumsum(1)
        drawn = (below < (lot * below[:, -1]).clamp(min=1e-30)[:, None]).sum(1)
        tokens = torch.where(greedy, top, drawn)
        ratio += going * (pi - mu).gather(1, tokens[:, None])[:, 0]
        speech.say(tokens, going)
        said.append(torch.where(going, tokens, -1))
        if not (going := going & ~speaker.ends[tokens]).any():
            break
    pi, mu = speech.verdicts()
    found = [
        Reason([token for token in own if token >= 0], *numbers)
        for own, *numbers in zip(
            torch.stack(said, 1).tolist(),
            (ratio[:, None] + pi - mu).cpu().numpy(),
            mu.double().exp().cpu().numpy(),
            strict=True,
        )
    ]
    return [found[start : start + each] for start in range(0, len(found), each)]
