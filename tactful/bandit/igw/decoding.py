"""Decode reasons token by token: greedily by the logit difference, or drawn from mu.

mu is the frozen language model, and pi is that model with an adapter. An answer is a reason and
then a generated verdict, which is one of the two actions.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from tactful.bandit.policy import Array

# Greedy decoding skips a token that has less than this share of the likeliest one's probability
# under mu, because the ratio of so rare a token is noise.
PLAUSIBLE = 0.1
# Log mu breaks ties with this weight, so that an untrained adapter picks mu's likeliest token.
_TIES = 1e-3


class Speech(Protocol):
    """A batch of answers that are being generated.

    Its methods return log-probabilities under pi, stacked on those under mu.
    """

    def next(self) -> Tensor:
        """Return the log-probabilities of the next token, with the shape (2, answers, tokens)."""

    def say(self, tokens: Tensor, going: Tensor) -> None:
        """Append one of `tokens` to each answer for which `going` is true."""

    def verdicts(self) -> Tensor:
        """Return the log-probabilities of the generated verdicts, in the shape (2, answers, 2)."""


class Speaker(Protocol):
    """A causal language model that answers about comments, under mu or under pi.

    An adapter is one flat vector. Its last `width` entries act on the output layer, and their input
    is the comment's summary.
    """

    initial: Tensor  # an adapter that changes nothing
    width: int  # the length of a summary
    max_reason: int  # the most tokens in a reason
    ends: Tensor  # for each token of the vocabulary, whether it ends a reason

    def groups(self, contexts: Sequence[Array]) -> Iterator[list[int]]:
        """Yield the indices of the contexts, in groups that are efficient to run together."""

    def listen(self, contexts: Sequence[Array]) -> Any:
        """Read the prompt of each comment. The other methods take the result as `heard`."""

    def summary(self, heard: Any) -> Tensor:
        """Return `width` features of each comment, of which the last is a constant 1."""

    def speak(self, heard: Any, each: int, adapter: Tensor) -> Speech:
        """Begin `each` answers for every comment, with `adapter` as pi's."""

    def score(self, heard: Any, reasons: Sequence[Array], adapter: Tensor | None) -> Tensor:
        """Return log P(reason, generated verdict), with the shape (comments, 2).

        `reasons` has the tokens of one reason for each comment. With no adapter, P is mu.
        """

    def words(self, tokens: Sequence[int]) -> str:
        """Return the text of a reason."""


@dataclass(frozen=True)
class Reason:
    """One decoded text, with the figures of both generated verdicts that may follow.

    Args:
        tokens: The reason's token ids.
        log_ratio: The log of pi over mu, for the reason with each generated verdict.
        mu: The probability under mu of each generated verdict, given the reason.
    """

    tokens: list[int]
    log_ratio: Array
    mu: Array


def decode(
    speaker: Speaker, heard: Any, adapter: Tensor, best: int, draws: int, rngs: Sequence[Generator]
) -> list[list[Reason]]:
    """Return the reasons of each comment: the greedy one if it is asked for, and then the draws.

    Args:
        speaker: The language model.
        heard: What `speaker.listen` returned for the comments.
        adapter: The adapter of pi.
        best: 1 to decode a greedy reason, and 0 not to.
        draws: The number of reasons to draw from mu for each comment.
        rngs: One generator for each comment.

    This stand-in has two tokens, and either ends a reason. pi favours token 1, and mu token 0.

    >>> from types import SimpleNamespace
    >>> log_p = torch.tensor([[[0.5, 0.5]] * 2, [[0.8, 0.2]] * 2]).log()
    >>> speech = SimpleNamespace(next=lambda: log_p, say=lambda *_: None, verdicts=lambda: log_p)
    >>> ends = torch.tensor([True, True])
    >>> speaker = SimpleNamespace(max_reason=4, ends=ends, speak=lambda *_: speech)
    >>> [[greedy, drawn]] = decode(speaker, None, torch.zeros(1), 1, 1, [np.random.default_rng(1)])
    >>> greedy.tokens, drawn.tokens
    ([1], [0])
    """
    each = best + draws
    speech = speaker.speak(heard, each, adapter)
    uniforms = np.concatenate([rng.random((each, speaker.max_reason)) for rng in rngs])
    greedy = torch.arange(len(uniforms), device=adapter.device) % each < best
    going = torch.ones_like(greedy)
    log_ratio = adapter.new_zeros(len(uniforms))
    steps = []
    for uniform in adapter.new_tensor(uniforms).T:
        pi, mu = speech.next()
        plausible = mu >= mu.amax(1, keepdim=True) + math.log(PLAUSIBLE)
        top = torch.where(plausible, pi - mu + _TIES * mu, -math.inf).argmax(1)
        cdf = mu.exp().cumsum(1)  # for inverse transform sampling
        drawn = (cdf < (uniform * cdf[:, -1]).clamp(min=1e-30)[:, None]).sum(1)
        tokens = torch.where(greedy, top, drawn)
        log_ratio += going * (pi - mu).gather(1, tokens[:, None])[:, 0]
        speech.say(tokens, going)
        steps.append(torch.where(going, tokens, -1))  # -1 pads a reason that has ended.
        going = going & ~speaker.ends[tokens]
        if not going.any():
            break
    pi, mu = speech.verdicts()
    unpadded = [[token for token in row if token >= 0] for row in torch.stack(steps, 1).tolist()]
    log_ratios = (log_ratio[:, None] + pi - mu).cpu().numpy()
    probabilities = mu.double().exp().cpu().numpy()
    reasons = [Reason(*fields) for fields in zip(unpadded, log_ratios, probabilities, strict=True)]
    return [reasons[start : start + each] for start in range(0, len(reasons), each)]
