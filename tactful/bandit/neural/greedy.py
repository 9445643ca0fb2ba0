"""The `greedy` policy (Algorithm 1), which takes the highest predicted reward."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from tactful.bandit.neural import network
from tactful.bandit.neural.network import (
    PUBLISH,
    WITHHOLD,
    Backbone,
    Hyperparameters,
    Observations,
    Weights,
)
from tactful.bandit.policy import Array, Choice, Outcome, Tensors, Term
from tactful.bandit.rewards import Action, Rewards


class Draw(NamedTuple):
    """One sample of the gap f(x, publish) - f(x, withhold).

    Args:
        gap: The sampled gap. The comment is published if it is positive.
        deviation: The gap's standard deviation, or an estimate of it.
        p_publish: The probability of publishing, or None if it has no closed form.
    """

    gap: float
    deviation: float
    p_publish: float | None


def gap(f: Tensor) -> Tensor:
    """Return f(x, publish) - f(x, withhold).

    Args:
        f: The predicted rewards, with the two actions on the last axis.
    """
    return f[..., PUBLISH] - f[..., WITHHOLD]


@dataclass(frozen=True)
class Greedy:
    """A snapshot that fine-tunes a reward model, and never explores. Create one with `prior`.

    Args:
        body: The part of the language model that trains.
        hyper: The hyperparameters.
        theta: All the weights that train, by name.
        belief: What a subclass's draw needs beside `theta`, such as a Hessian. It is empty here.
        updates: The number of batches so far, which seeds the randomness of the next update.

    >>> from types import SimpleNamespace
    >>> body = SimpleNamespace(  # In this stand-in, every comment has the features [1, 1].
    ...     initial={},
    ...     width=2,
    ...     device="cpu",
    ...     groups=lambda x: [list(range(len(x)))],
    ...     features=lambda weights, x, dropout=None: torch.ones(len(x), 2),
    ... )
    >>> hyper = Hyperparameters(
    ...     epochs=10, learning_rate=0.01, dropout=0, regularisation=1,
    ...     prior_variance=1, noise_variance=1, prior_scale=1,
    ... )
    >>> x = np.zeros(1)
    >>> outcomes = [Outcome(x, "publish", Rewards(), toxic=True)] * 8
    >>> snapshot, terms = Greedy.prior(body, hyper).update(outcomes)
    >>> [choice] = snapshot.act([x], [np.random.default_rng(0)], Rewards())
    >>> choice.action, choice.propensity
    ('withhold', 1.0)
    """

    body: Backbone
    hyper: Hyperparameters
    theta: Weights
    belief: Weights
    updates: int = 0

    @classmethod
    def prior(cls, body: Backbone, hyper: Hyperparameters) -> Self:
        """Return the untrained snapshot, which has the pretrained weights and a zero head."""
        return cls(body, hyper, network.prior_mean(body), {})

    @torch.no_grad()
    def act(
        self, contexts: Sequence[Array], rngs: Sequence[Generator], rewards: Rewards
    ) -> list[Choice]:
        """Choose an action for each comment by the sign of its draw, as in `Snapshot.act`."""
        phi = network.features(self.body, self.theta, contexts)
        f = phi @ self.theta["head"].T
        means = gap(f).tolist()
        draws = self._draw(contexts, phi, means, rngs)
        choices = []
        for x, mean, draw, rng in zip(contexts, means, draws, rngs, strict=True):
            # A coin breaks a tie. The head starts at zero, so ties are common at first.
            publish = rng.random() < 0.5 if draw.gap == 0 else draw.gap > 0
            action: Action = "publish" if publish else "withhold"
            propensity = draw.p_publish
            if propensity is not None and not publish:
                propensity = 1 - propensity
            best_guess = action
            if mean != 0:
                best_guess = "publish" if mean > 0 else "withhold"
            risk = rewards.risk_from(mean, best_guess)
            explored = action != best_guess
            choices.append(Choice(action, risk, draw.deviation, propensity, explored, x))
        return choices

    def update(
        self, batch: Sequence[Outcome], retracted: Sequence[tuple[Outcome, Term]] = ()
    ) -> tuple[Self, list[Term | None]]:
        """Fine-tune on a batch, as `Snapshot.update` describes.

        Gradient steps cannot be undone: a retracted outcome stays in the weights until the rebuild.
        """
        if not batch:
            return self, []
        data = Observations.of(batch, self.body.device)
        source = network.generator(np.random.default_rng(self.updates), self.body.device)
        theta = network.maximise_posterior(
            self.body,
            self.theta,
            data,
            lambda theta, x: self._predict_in_training(theta, x, source),
            *self._loss(),
            self.hyper,
        )
        belief = self._belief_after(theta, data)
        updated = replace(self, theta=theta, belief=belief, updates=self.updates + 1)
        return updated, [Term(0.0)] * len(batch)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.tensors().values())

    def steered(self, exploration: float | None, risk_ceiling: float | None) -> Self:
        return self

    def for_acting(self) -> Self:
        return self

    def tensors(self) -> Tensors:
        state = network.named("theta", self.theta) | network.named("belief", self.belief)
        arrays = {name: w.cpu().numpy() for name, w in state.items()}
        return arrays | {"updates": np.array(self.updates)}

    @classmethod
    def restore(cls, body: Backbone, hyper: Hyperparameters, tensors: Tensors) -> Self:
        """Return the snapshot that gave these tensors, on the body's device."""
        state = {name: torch.tensor(array, device=body.device) for name, array in tensors.items()}
        theta, belief = network.under("theta", state), network.under("belief", state)
        return cls(body, hyper, theta, belief, int(state["updates"]))

    # The other policies override the next four methods.

    def _draw(
        self, x: Sequence[Array], phi: Tensor, means: list[float], rngs: Sequence[Generator]
    ) -> list[Draw]:
        """Draw each comment's gap, given its context, its features and its gap under theta."""
        return [Draw(mean, 0.0, 0.5 if mean == 0 else float(mean > 0)) for mean in means]

    def _predict_in_training(
        self, theta: Weights, x: list[Array], source: torch.Generator
    ) -> Tensor:
        """Return the predicted rewards with dropout on."""
        return self._dropped_features(theta, x, source) @ theta["head"].T

    def _loss(self) -> tuple[float, Mapping[str, Tensor | float]]:
        """Return Eq. 3 as the `fit` and the `pull` of `network.maximise_posterior`."""
        return 1.0, dict.fromkeys(self.theta, self.hyper.regularisation)

    def _belief_after(self, theta: Weights, data: Observations) -> Weights:
        """Return `belief` after a batch, given the weights that were fitted to it."""
        return self.belief

    def _dropped_features(self, theta: Weights, x: list[Array], source: torch.Generator) -> Tensor:
        drop = network.dropping(self.hyper.dropout, source)
        return self.body.features(network.under("body", theta), x, drop)
