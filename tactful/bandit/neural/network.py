"""The reward model f(x) = linear(features(x)) of Eq. 1, and its MAP estimate."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor

from tactful.bandit.policy import Array, Outcome

Weights = dict[str, Tensor]
Drop = Callable[[Tensor], Tensor]

PUBLISH, WITHHOLD = 0, 1  # the outputs of f


class Body(Protocol):
    """The part of a language model that trains."""

    @property
    def initial(self) -> Weights: ...

    @property
    def width(self) -> int:
        """Of the features, the last of which is the constant input of the head's bias."""

    @property
    def device(self) -> str: ...

    def groups(self, contexts: Sequence[Array]) -> Iterator[list[int]]:
        """Indices in groups that are efficient to run together, and fit in memory."""

    def features(
        self, weights: Weights, contexts: Sequence[Array], dropout: Drop | None = None
    ) -> Tensor: ...


@dataclass(frozen=True)
class Hyperparameters:
    epochs: int
    learning_rate: float
    dropout: float
    regularisation: float  # lambda; `last-la` takes noise_variance / prior_variance instead
    prior_variance: float
    noise_variance: float
    prior_scale: float  # of the epinet's prior network


@dataclass(frozen=True)
class Observations:
    """The tuples (x, a, r) of one batch."""

    x: list[Array]
    a: Tensor
    r: Tensor

    @classmethod
    def of(cls, batch: Sequence[Outcome], device: str) -> Self:
        rows = []
        for each in batch:
            if each.action == "withhold":
                rows.append((each.trace, WITHHOLD, each.rewards.withheld))
            # A label on a withheld comment shows what publishing it would have earned.
            if each.toxic is not None:
                rows.append((each.trace, PUBLISH, each.rewards.earned("publish", each.toxic)))
        x, a, r = zip(*rows, strict=True)
        return cls(list(x), torch.tensor(a, device=device), torch.tensor(r, device=device).float())


def under(prefix: str, weights: Mapping[str, Tensor]) -> Weights:
    """The weights named `prefix.*`, without the prefix."""
    start = f"{prefix}."
    return {name.removeprefix(start): w for name, w in weights.items() if name.startswith(start)}


def named(prefix: str, weights: Mapping[str, Tensor]) -> Weights:
    return {f"{prefix}.{name}": weight for name, weight in weights.items()}


def prior_mean(body: Body) -> Weights:
    """theta_p = [theta_PT, 0]."""
    return named("body", body.initial) | {"head": torch.zeros(2, body.width, device=body.device)}


def features(body: Body, theta: Weights, x: Sequence[Array], drop: Drop | None = None) -> Tensor:
    weights, groups = under("body", theta), list(body.groups(x))
    found = torch.cat([body.features(weights, [x[i] for i in group], drop) for group in groups])
    return found[np.argsort(np.concatenate(groups))]


def generator(rng: np.random.Generator, device: str) -> torch.Generator:
    return torch.Generator(device).manual_seed(int(rng.integers(2**63)))


def normal(shape: Sequence[int], source: torch.Generator) -> Tensor:
    return torch.randn(shape, generator=source, device=source.device)


def dropping(rate: float, source: torch.Generator) -> Drop:
    def drop(x: Tensor) -> Tensor:
        if rate == 0:
            return x
        return x * ((torch.rand(x.shape, generator=source, device=x.device) >= rate) / (1 - rate))

    return drop


def maximise_posterior(
    body: Body,
    previous: Weights,
    data: Observations,
    predict: Callable[[Weights, list[Array]], Tensor],
    fit: float,
    pull: Mapping[str, Tensor | float],
    hyper: Hyperparameters,
) -> Weights:
    """Adam on  fit * sum (r - f(x, a))^2 + sum pull * (theta - previous)^2:  Eq. 3 or Eq. 9.

    An epoch is one step on the whole batch, whose gradient is summed group by group.
    """
    theta = {name: weight.clone().requires_grad_() for name, weight in previous.items()}
    adam = torch.optim.Adam(theta.values(), lr=hyper.learning_rate, fused=True)
    groups = [([data.x[i] for i in g], data.a[g, None], data.r[g]) for g in body.groups(data.x)]
    for _ in range(hyper.epochs):
        for name, weight in theta.items():
            weight.grad = (weight.detach() - previous[name]).mul_(pull.get(name, 0.0)).mul_(2)
        for x, a, r in groups:
            f = predict(theta, x).gather(1, a)[:, 0]
            (fit * (r - f).square().sum()).backward()
        adam.step()
    return {name: weight.detach() for name, weight in theta.items()}
