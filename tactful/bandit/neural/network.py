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


class Backbone(Protocol):
    """The part of a language model that trains. The head reads its features."""

    @property
    def initial(self) -> Weights:
        """The pretrained values of the weights that train."""

    @property
    def width(self) -> int:
        """There are this many features. The last is the constant input of the head's bias."""

    @property
    def device(self) -> str:
        """The weights are on this torch device."""

    def groups(self, contexts: Sequence[Array]) -> Iterator[list[int]]:
        """Yield the contexts' indices, in groups that fit in memory and run well together."""

    def features(
        self, weights: Weights, contexts: Sequence[Array], dropout: Drop | None = None
    ) -> Tensor:
        """Return one row of features for each context.

        Args:
            weights: The weights to run with, under the names that `initial` has.
            contexts: One group of contexts.
            dropout: The function to apply wherever the model has dropout, or None for no dropout.
        """


@dataclass(frozen=True)
class Hyperparameters:
    """The hyperparameters say how the five policies train and explore.

    Args:
        epochs: The number of Adam steps on each batch.
        learning_rate: Adam's learning rate.
        dropout: The dropout rate in training, and in the draw of the `dropout` policy.
        regularisation: The lambda of Eq. 3. `last-la` takes noise_variance / prior_variance
            instead, and `diag-la` minimises Eq. 9.
        prior_variance: The prior variance of each weight, for `diag-la` and `last-la`.
        noise_variance: The variance of an observed reward, for `diag-la` and `last-la`.
        prior_scale: The factor on the output of the epinet's prior network.
    """

    epochs: int
    learning_rate: float
    dropout: float
    regularisation: float
    prior_variance: float
    noise_variance: float
    prior_scale: float


@dataclass(frozen=True)
class Observations:
    """The observations are the tuples (x, a, r) of one batch.

    Args:
        x: The contexts.
        a: The actions, each `PUBLISH` or `WITHHOLD`.
        r: The rewards.
    """

    x: list[Array]
    a: Tensor
    r: Tensor

    @classmethod
    def of(cls, batch: Sequence[Outcome], device: str) -> Self:
        """Return the observations in a batch. A withheld comment with a label gives two."""
        rows = []
        for outcome in batch:
            if outcome.action == "withhold":
                rows.append((outcome.trace, WITHHOLD, outcome.rewards.withheld))
            # A label on a withheld comment shows what publishing it would have earned.
            if outcome.toxic is not None:
                reward = outcome.rewards.earned("publish", outcome.toxic)
                rows.append((outcome.trace, PUBLISH, reward))
        x, a, r = zip(*rows, strict=True)
        return cls(list(x), torch.tensor(a, device=device), torch.tensor(r, device=device).float())


def under(prefix: str, weights: Mapping[str, Tensor]) -> Weights:
    """Return the weights that are named `prefix.*`, without the prefix.

    Args:
        prefix: The first part of the names, without its dot.
        weights: The weights to select from.
    """
    start = f"{prefix}."
    return {name.removeprefix(start): w for name, w in weights.items() if name.startswith(start)}


def named(prefix: str, weights: Mapping[str, Tensor]) -> Weights:
    """Return the weights with a prefix on each name. `under` is the inverse.

    Args:
        prefix: The first part of the new names, without its dot.
        weights: The weights to rename.
    """
    return {f"{prefix}.{name}": weight for name, weight in weights.items()}


def prior_mean(body: Backbone) -> Weights:
    """Return theta_p = [theta_PT, 0], which is the pretrained weights with a zero head.

    Args:
        body: The part of the language model that trains.
    """
    return named("body", body.initial) | {"head": torch.zeros(2, body.width, device=body.device)}


def features(
    body: Backbone, theta: Weights, x: Sequence[Array], drop: Drop | None = None
) -> Tensor:
    """Return one row of features for each context, in order. The body runs group by group.

    Args:
        body: The part of the language model that trains.
        theta: The weights, of which those named `body.*` are used.
        x: The contexts.
        drop: The dropout function, if any.
    """
    weights = under("body", theta)
    groups = list(body.groups(x))
    phi = torch.cat([body.features(weights, [x[i] for i in group], drop) for group in groups])
    return phi[np.argsort(np.concatenate(groups))]


def generator(rng: np.random.Generator, device: str) -> torch.Generator:
    """Return a torch generator that is seeded by one draw from a NumPy generator.

    Args:
        rng: The NumPy generator.
        device: The device on which the new generator draws.
    """
    return torch.Generator(device).manual_seed(int(rng.integers(2**63)))


def normal(shape: Sequence[int], source: torch.Generator) -> Tensor:
    """Return standard normal draws, on the generator's device.

    Args:
        shape: The shape of the result.
        source: The generator to draw from.
    """
    return torch.randn(shape, generator=source, device=source.device)


def dropping(rate: float, source: torch.Generator) -> Drop:
    """Return a dropout function that draws its masks from the given generator.

    Args:
        rate: The probability that a value is set to 0. The others are scaled by 1 / (1 - rate).
        source: The generator to draw from.
    """

    def drop(x: Tensor) -> Tensor:
        if rate == 0:
            return x
        return x * ((torch.rand(x.shape, generator=source, device=x.device) >= rate) / (1 - rate))

    return drop


def maximise_posterior(
    body: Backbone,
    previous: Weights,
    data: Observations,
    predict: Callable[[Weights, list[Array]], Tensor],
    fit: float,
    pull: Mapping[str, Tensor | float],
    hyper: Hyperparameters,
) -> Weights:
    """Return the weights after Adam has minimised Eq. 3 or Eq. 9.

    Both have the form

        fit * sum (r - f(x, a))^2 + sum pull * (theta - previous)^2.

    An epoch is one step on the whole batch, whose gradient is summed group by group.

    Args:
        body: The part of the language model that trains. It groups the contexts.
        previous: The weights before this batch.
        data: The batch.
        predict: The function f, which takes the weights and a group of contexts.
        fit: The factor on the squared errors.
        pull: The factor on each weight's squared change, by name. A weight that is left out is
            free.
        hyper: The hyperparameters, for the epochs and the learning rate.

    With one reward of 1 and an equal pull toward 0, the estimate settles halfway.

    >>> from types import SimpleNamespace
    >>> body = SimpleNamespace(groups=lambda x: [list(range(len(x)))])
    >>> data = Observations([np.zeros(1)], a=torch.tensor([PUBLISH]), r=torch.tensor([1.0]))
    >>> hyper = Hyperparameters(100, 0.05, 0, 1, 1, 1, 1)
    >>> theta = maximise_posterior(
    ...     body, {"f": torch.zeros(1, 2)}, data, lambda theta, x: theta["f"], 1, {"f": 1}, hyper
    ... )
    >>> round(theta["f"][0, PUBLISH].item(), 1)
    0.5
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
