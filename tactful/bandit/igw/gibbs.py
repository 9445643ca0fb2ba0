"""`gibbs-igw` and `capped-igw`: the action is a language model's reason z and verdict a.

mu is the frozen model and pi is that model with an adapter. A Gibbs policy's log-ratio to mu is its
reward, so the estimate is  r(x, z, a) = log(pi(z, a | x) / mu(z, a | x)) / lambda + b(x).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from tactful.bandit.igw import ridge, samplers
from tactful.bandit.igw.decoding import Reason, Speaker, decode
from tactful.bandit.policy import Array, Choice, Outcome, Tensors, Term
from tactful.bandit.rewards import ACTIONS, Rewards

Play = tuple[Reason, int]  # with the verdict's place in ACTIONS

KEPT = 0.9  # of b's rows at each update, since what it must offset moves as pi learns


@dataclass(frozen=True)
class Hyperparameters:
    capped: bool
    gamma: float
    tau: float
    prior_draws: int
    epochs: int
    learning_rate: float
    lam: float = 2.0
    length_penalty: float = 0.002  # for each token of the reason
    level: float = 0.1  # the weight in the loss of what both verdicts share, which moves neither


@dataclass(frozen=True)
class Gibbs:
    speaker: Speaker
    hyper: Hyperparameters
    theta: Tensor  # the adapter, then the weights of b
    moments: Tensor  # Adam's two
    sums: Array  # of two regressions: the output layer's, and b's
    steps: int = 0
    rounds: int = 0

    @classmethod
    def prior(cls, speaker: Speaker, hyper: Hyperparameters) -> Self:
        theta = torch.nn.functional.pad(speaker.initial, (0, speaker.width))
        return cls(
            speaker,
            hyper,
            theta,
            theta.new_zeros(2, len(theta)),
            np.stack([ridge.empty(speaker.width)] * 2),
        )

    @torch.no_grad()
    def act(
        self, contexts: Sequence[Array], rngs: Sequence[Generator], rewards: Rewards
    ) -> list[Choice]:
        choices, adapter = {}, self.theta[: -self.speaker.width]
        best, draws = (0, self.hyper.prior_draws) if self.hyper.capped else (1, 1)
        for group in self.speaker.groups(contexts):
            heard = self.speaker.listen([contexts[i] for i in group])
            reasons = decode(self.speaker, heard, adapter, best, draws, [rngs[i] for i in group])
            for i, own in zip(group, reasons, strict=True):
                choices[i] = self._choose(contexts[i], own, rngs[i], rewards)
        return [choices[i] for i in range(len(contexts))]

    def _estimate(self, play: Play) -> float:
        """Without b(x), which cancels in every gap."""
        return float(play[0].log_ratio[play[1]]) / self.hyper.lam

    def _choose(
        self, context: Array, reasons: Sequence[Reason], rng: Generator, rewards: Rewards
    ) -> Choice:
        gamma, estimate = samplers.schedule(self.hyper.gamma, self.rounds), self._estimate
        plays = [(reason, a) for reason in reasons for a in range(2)]
        best = max(plays if self.hyper.capped else plays[:2], key=estimate)
        if self.hyper.capped:  # each drawn reason stands with both of its verdicts
            mass = np.concatenate([reason.mu for reason in reasons])
            tau = self.hyper.tau  # it is 1 / h, and the schedule is of h gamma
            play = samplers.capped_among(plays, mass, estimate, gamma * tau, tau, rng).action
        else:
            drawn = plays[2 + int(rng.random() >= reasons[1].mu[0])]
            play = samplers.smoothed(best, lambda _: drawn, estimate, gamma, rng)
        reason, action = play[0], ACTIONS[play[1]]
        trace = np.array([len(context), *context, *reason.tokens], np.int32)
        explored = play[1] != best[1] and estimate(play) < estimate(best)
        gap = estimate((best[0], 0)) - estimate((best[0], 1))
        risk = rewards.risk_from(gap, ACTIONS[best[1]] if explored else action)
        words = self.speaker.words(reason.tokens)
        return Choice(action, risk, 0, None, explored, trace, words)

    def estimates(self, theta: Tensor, heard: Any, reasons: Sequence[Array], mu: Tensor) -> Tensor:
        """By comment and verdict, given their log mu."""
        width = self.speaker.width
        pi = self.speaker.score(heard, reasons, theta[:-width])
        b = self.speaker.summary(heard) @ theta[-width:]
        return (pi - mu) / self.hyper.lam + b[:, None]

    def update(
        self, batch: Sequence[Outcome], retracted: Sequence[tuple[Outcome, Term]] = ()
    ) -> tuple[Self, list[Term | None]]:
        """Adam fits the blocks. The output layer and b are linear, and are solved for.

        Gradient steps cannot be taken back: a retracted outcome stays in until the rebuild.
        """
        theta, (first, second) = self.theta.clone().requires_grad_(), self.moments.clone()
        adam, step = torch.optim.Adam([theta], self.hyper.learning_rate), float(self.steps)
        adam.state[theta] = {"step": torch.tensor(step), "exp_avg": first, "exp_avg_sq": second}
        width, sums = self.speaker.width, self.sums * np.array([1, KEPT])[:, None, None]
        output, b = self.theta[-2 * width :].chunk(2)
        for heard, reasons, mu, targets in self._parts(batch):
            for _ in range(self.hyper.epochs):
                estimates = self.estimates(theta, heard, reasons, mu)
                loss = _loss(estimates, targets, self.hyper.level)
                theta.grad = torch.autograd.grad(loss, theta)[0]
                theta.grad[-2 * width :] = 0
                torch.nn.utils.clip_grad_norm_([theta], 1.0)
                adam.step()
            errors, summary = targets - estimates, self.speaker.summary(heard)
            gap = self.hyper.lam * (errors[:, 0] - errors[:, 1]) + summary @ output
            for i, y in enumerate([gap, errors.nanmean(1) + summary @ b]):
                sums[i] = ridge.added(sums[i], summary.cpu().numpy(), y.detach().cpu().numpy())
        steps, theta = int(adam.state[theta]["step"]), theta.detach()
        theta[-2 * width :] = theta.new_tensor(np.concatenate([*map(ridge.solve, sums)]))
        moments, rounds = torch.stack([first, second]), self.rounds + len(batch)
        updated = replace(self, theta=theta, moments=moments, sums=sums, steps=steps, rounds=rounds)
        return updated, [Term(0.0)] * len(batch)

    def _parts(self, batch: Sequence[Outcome]) -> Iterator[tuple[Any, list[Array], Tensor, Tensor]]:
        contexts = [o.trace[1 : 1 + o.trace[0]] for o in batch]
        for group in self.speaker.groups(contexts):
            reasons = [batch[i].trace[1 + len(contexts[i]) :] for i in group]
            with torch.no_grad():
                heard = self.speaker.listen([contexts[i] for i in group])
                mu = self.speaker.score(heard, reasons, None)
            targets = [self._targets(batch[i], len(z)) for i, z in zip(group, reasons, strict=True)]
            yield heard, reasons, mu, mu.new_tensor(targets)

    def _targets(self, outcome: Outcome, length: int) -> list[float]:
        """The reward of each verdict after the reason, less that of withholding. NaN: unknown."""
        rewards, penalty = outcome.rewards, self.hyper.length_penalty * length
        published = np.nan if outcome.toxic is None else rewards.earned("publish", outcome.toxic)
        return [published - rewards.withheld - penalty, -penalty]

    @property
    def nbytes(self) -> int:
        return self.theta.nbytes + self.moments.nbytes + self.sums.nbytes

    def steered(self, exploration: float | None, risk_ceiling: float | None) -> Self:
        return self

    def for_acting(self) -> Self:
        return replace(self, moments=self.moments.new_zeros(0), sums=np.zeros(0))

    def tensors(self) -> Tensors:
        arrays = {"theta": self.theta.cpu().numpy(), "moments": self.moments.cpu().numpy()}
        return arrays | {"sums": self.sums, "counts": np.array([self.steps, self.rounds])}

    def restore(self, tensors: Tensors) -> Self:
        theta, moments = (self.theta.new_tensor(tensors[name]) for name in ("theta", "moments"))
        steps, rounds = tensors["counts"].tolist()
        return replace(
            self, theta=theta, moments=moments, sums=tensors["sums"], steps=steps, rounds=rounds
        )


def _loss(estimates: Tensor, targets: Tensor, weight: float) -> Tensor:
    """Squared error, split into that of the gap between the verdicts and that of their level."""
    known = ~targets.isnan()
    errors = (estimates - targets.nan_to_num()) * known
    gap, level = (errors[:, 0] - errors[:, 1]) * known[:, 0], errors.sum(1) / known.sum(1)
    return (gap**2 + weight * level**2).mean()
