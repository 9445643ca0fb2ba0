"""`greedy` (Algorithm 1): the action with the highest predicted reward."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from tactful.bandit.neural import network
from tactful.bandit.neural.network import (
    PUBLISH,
    WITHHOLD,
    Body,
    Hyperparameters,
    Observations,
    Weights,
)
from tactful.bandit.policy import Array, Choice, Outcome, Tensors, Term
from tactful.bandit.rewards import Action, Rewards, opposite


class Draw(NamedTuple):
    """Of the gap, f(x, publish) - f(x, withhold)."""

    gap: float
    deviation: float
    p_publish: float | None  # None where it has no closed form


def gap(f: Tensor) -> Tensor:
    return f[..., PUBLISH] - f[..., WITHHOLD]


@dataclass(frozen=True)
class Greedy:
    body: Body
    hyper: Hyperparameters
    theta: Weights  # all that trains
    belief: Weights  # what the draw needs beside it
    updates: int = 0

    @classmethod
    def prior(cls, body: Body, hyper: Hyperparameters) -> Self:
        return cls(body, hyper, network.prior_mean(body), {})

    @torch.no_grad()
    def act(
        self, contexts: Sequence[Array], rngs: Sequence[np.random.Generator], rewards: Rewards
    ) -> list[Choice]:
        phi = network.features(self.body, self.theta, contexts)
        f = phi @ self.theta["head"].T
        means, choices = gap(f).tolist(), []
        draws = self._draw(contexts, phi, means, rngs)
        for x, mean, draw, rng in zip(contexts, means, draws, rngs, strict=True):
            publish = draw.gap > 0 if draw.gap else rng.random() < 0.5  # the zero head ties
            action: Action = "publish" if publish else "withhold"
            p = draw.p_publish if publish or draw.p_publish is None else 1 - draw.p_publish
            explored = mean != 0 and publish != (mean > 0)
            risk = rewards.risk_from(mean, opposite(action) if explored else action)
            choices.append(Choice(action, risk, draw.deviation, p, explored, x))
        return choices

    def update(
        self, batch: Sequence[Outcome], retracted: Sequence[tuple[Outcome, Term]] = ()
    ) -> tuple[Self, list[Term | None]]:
        """Gradient steps cannot be taken back: a retracted outcome stays in until the rebuild."""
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
        return {name: w.cpu().numpy() for name, w in state.items()} | {
            "updates": np.array(self.updates)
        }

    @classmethod
    def restore(cls, body: Body, hyper: Hyperparameters, tensors: Tensors) -> Self:
        state = {name: torch.tensor(array, device=body.device) for name, array in tensors.items()}
        theta, belief = network.under("theta", state), network.under("belief", state)
        return cls(body, hyper, theta, belief, int(state["updates"]))

    # The four that follow are what the other policies change.

    def _draw(
        self,
        x: Sequence[Array],
        phi: Tensor,
        means: list[float],
        rngs: Sequence[np.random.Generator],
    ) -> list[Draw]:
        return [Draw(mean, 0.0, float(mean > 0) if mean else 0.5) for mean in means]

    def _predict_in_training(
        self, theta: Weights, x: list[Array], source: torch.Generator
    ) -> Tensor:
        return self._dropped_features(theta, x, source) @ theta["head"].T

    def _loss(self) -> tuple[float, Mapping[str, Tensor | float]]:
        """Eq. 3, as the weight of the errors and the pull on each weight."""
        return 1.0, dict.fromkeys(self.theta, self.hyper.regularisation)

    def _belief_after(self, theta: Weights, data: Observations) -> Weights:
        return self.belief

    def _dropped_features(self, theta: Weights, x: list[Array], source: torch.Generator) -> Tensor:
        drop = network.dropping(self.hyper.dropout, source)
        return self.body.features(network.under("body", theta), x, drop)
