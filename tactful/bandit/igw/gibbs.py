"""`gibbs-igw` and `capped-igw`, which play a reason z and a generated verdict a.

mu is the frozen language model, and pi is that model with an adapter. A Gibbs policy's log-ratio to
mu is its reward, so the estimate is

    r(x, z, a) = log(pi(z, a | x) / mu(z, a | x)) / lambda + b(x).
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

Play = tuple[Reason, int]  # a reason, and the index of its generated verdict in ACTIONS
_PUBLISH, _WITHHOLD = 0, 1

# Each update keeps this share of the weight of b's old rows, as what b offsets moves with pi.
KEPT = 0.9


@dataclass(frozen=True)
class GibbsConfig:
    """The hyperparameters say how a generating policy explores and learns.

    Args:
        capped: Whether to sample by Capped IGW, and not by Smoothed IGW.
        gamma: The strength of exploitation at the start. It grows with the rounds.
        tau: The cap on the density, for Capped IGW.
        prior_draws: The number of reasons that Capped IGW draws from mu for each comment.
        epochs: The number of Adam steps on each group of a batch.
        learning_rate: Adam's learning rate.
        lam: The lambda of the estimate.
        length_penalty: What each token of the reason takes off the reward.
        level: The weight in the loss of the error that both generated verdicts share. That error
            favours neither of them.
    """

    capped: bool
    gamma: float
    tau: float
    prior_draws: int
    epochs: int
    learning_rate: float
    lam: float = 2.0
    length_penalty: float = 0.002
    level: float = 0.1


@dataclass(frozen=True)
class Gibbs:
    """A snapshot that holds one community's adapter, and the state of its training.

    A trace is the length of the context, the context, and then the tokens of the reason.

    Args:
        speaker: The language model, which all communities share.
        hyper: The hyperparameters.
        theta: The adapter, followed by the weights of b.
        moments: Adam's first and second moments.
        sums: The running sums of two ridge regressions: the output layer's, and b's.
        steps: The number of Adam steps so far.
        rounds: The number of feedbacks so far, with which gamma grows.

    This stand-in has one token. Its adapter is a bias for publishing, which toxic labels lower.

    >>> from types import SimpleNamespace
    >>> def score(heard, reasons, adapter):
    ...     bias = 0 if adapter is None else adapter[-1]
    ...     return (bias * torch.tensor([[1.0, 0.0]] * len(reasons))).log_softmax(1)
    >>> speaker = SimpleNamespace(
    ...     initial=torch.zeros(2),
    ...     width=2,
    ...     groups=lambda contexts: [range(len(contexts))],
    ...     listen=len,
    ...     summary=lambda count: torch.tensor([[0.0, 1.0]] * count),
    ...     score=score,
    ... )
    >>> hyper = GibbsConfig(False, gamma=1, tau=1, prior_draws=1, epochs=1, learning_rate=0.01)
    >>> outcome = Outcome(np.array([1, 0, 0]), "publish", Rewards(), toxic=True)
    >>> snapshot, terms = Gibbs.prior(speaker, hyper).update([outcome] * 36)
    >>> mu = score(1, [[0]], None)
    >>> [[publish, withhold]] = snapshot.estimates(snapshot.theta, 1, [[0]], mu).tolist()
    >>> round(publish - withhold, 2)
    -0.9
    """

    speaker: Speaker
    hyper: GibbsConfig
    theta: Tensor
    moments: Tensor
    sums: Array
    steps: int = 0
    rounds: int = 0

    @classmethod
    def prior(cls, speaker: Speaker, hyper: GibbsConfig) -> Self:
        """Return the untrained snapshot, in which pi equals mu and b is 0."""
        theta = torch.nn.functional.pad(speaker.initial, (0, speaker.width))
        moments = theta.new_zeros(2, len(theta))
        sums = np.stack([ridge.empty(speaker.width)] * 2)
        return cls(speaker, hyper, theta, moments, sums)

    @torch.no_grad()
    def act(
        self, contexts: Sequence[Array], rngs: Sequence[Generator], rewards: Rewards
    ) -> list[Choice]:
        """Choose an action and a reason for each comment, as `Snapshot.act` describes."""
        choices = {}
        adapter = self.theta[: -self.speaker.width]
        best, draws = (0, self.hyper.prior_draws) if self.hyper.capped else (1, 1)
        for group in self.speaker.groups(contexts):
            heard = self.speaker.listen([contexts[i] for i in group])
            decoded = decode(self.speaker, heard, adapter, best, draws, [rngs[i] for i in group])
            for i, reasons in zip(group, decoded, strict=True):
                choices[i] = self._choose(contexts[i], reasons, rngs[i], rewards)
        return [choices[i] for i in range(len(contexts))]

    def _estimate(self, play: Play) -> float:
        """Return the play's estimated reward without b(x), which cancels in every gap."""
        reason, a = play
        return float(reason.log_ratio[a]) / self.hyper.lam

    def _choose(
        self, context: Array, reasons: Sequence[Reason], rng: Generator, rewards: Rewards
    ) -> Choice:
        gamma = samplers.schedule(self.hyper.gamma, self.rounds)
        estimate = self._estimate
        if self.hyper.capped:  # Each drawn reason is a candidate with both generated verdicts.
            plays = [(reason, a) for reason in reasons for a in (_PUBLISH, _WITHHOLD)]
            best = max(plays, key=estimate)
            mass = np.concatenate([reason.mu for reason in reasons])
            tau = self.hyper.tau  # tau is 1 / h, and the schedule gives h times gamma.
            play = samplers.capped_among(plays, mass, estimate, gamma * tau, tau, rng).action
        else:
            greedy, drawn = reasons
            best = max((greedy, _PUBLISH), (greedy, _WITHHOLD), key=estimate)
            other = (drawn, _WITHHOLD if rng.random() >= drawn.mu[_PUBLISH] else _PUBLISH)
            play = samplers.smoothed(best, lambda _: other, estimate, gamma, rng)
        reason, a = play
        best_reason, best_a = best
        trace = np.array([len(context), *context, *reason.tokens], np.int32)
        explored = a != best_a and estimate(play) < estimate(best)
        gap = estimate((best_reason, _PUBLISH)) - estimate((best_reason, _WITHHOLD))
        risk = rewards.risk_from(gap, ACTIONS[best_a if explored else a])
        return Choice(ACTIONS[a], risk, 0, None, explored, trace, self.speaker.words(reason.tokens))

    def estimates(self, theta: Tensor, heard: Any, reasons: Sequence[Array], mu: Tensor) -> Tensor:
        """Return the estimate r(x, z, a), with the shape (comments, 2).

        Args:
            theta: The adapter, followed by the weights of b.
            heard: What `Speaker.listen` returned for the comments.
            reasons: The tokens of one reason for each comment.
            mu: The log-probabilities under mu, as `Speaker.score` returns them with no adapter.
        """
        width = self.speaker.width
        pi = self.speaker.score(heard, reasons, theta[:-width])
        b = self.speaker.summary(heard) @ theta[-width:]
        return (pi - mu) / self.hyper.lam + b[:, None]

    def update(
        self, batch: Sequence[Outcome], retracted: Sequence[tuple[Outcome, Term]] = ()
    ) -> tuple[Self, list[Term | None]]:
        """Learn from a batch, as `Snapshot.update` describes.

        Adam fits the adapter of the blocks. The output layer and b are linear, so ridge regression
        solves for them. Gradient steps cannot be undone: a retracted outcome stays in the weights
        until the rebuild.
        """
        theta = self.theta.clone().requires_grad_()
        first, second = self.moments.clone()
        adam = torch.optim.Adam([theta], self.hyper.learning_rate)
        step = torch.tensor(float(self.steps))
        adam.state[theta] = {"step": step, "exp_avg": first, "exp_avg_sq": second}
        width = self.speaker.width
        sums = self.sums * np.array([1, KEPT])[:, None, None]
        output, b = self.theta[-2 * width :].chunk(2)
        for heard, reasons, mu, targets in self._parts(batch):
            for _ in range(self.hyper.epochs):
                estimates = self.estimates(theta, heard, reasons, mu)
                loss = _loss(estimates, targets, self.hyper.level)
                theta.grad = torch.autograd.grad(loss, theta)[0]
                theta.grad[-2 * width :] = 0
                torch.nn.utils.clip_grad_norm_([theta], 1.0)
                adam.step()
            errors = targets - estimates
            summary = self.speaker.summary(heard)
            gap = self.hyper.lam * (errors[:, _PUBLISH] - errors[:, _WITHHOLD]) + summary @ output
            for i, y in enumerate([gap, errors.nanmean(1) + summary @ b]):
                sums[i] = ridge.added(sums[i], summary.cpu().numpy(), y.detach().cpu().numpy())
        steps = int(adam.state[theta]["step"])
        theta = theta.detach()
        theta[-2 * width :] = theta.new_tensor(np.concatenate([*map(ridge.solve, sums)]))
        moments = torch.stack([first, second])
        rounds = self.rounds + len(batch)
        updated = replace(self, theta=theta, moments=moments, sums=sums, steps=steps, rounds=rounds)
        return updated, [Term(0.0)] * len(batch)

    def _parts(self, batch: Sequence[Outcome]) -> Iterator[tuple[Any, list[Array], Tensor, Tensor]]:
        """Yield the prompts as read, the reasons, log mu and the targets of each group."""
        contexts = [o.trace[1 : 1 + o.trace[0]] for o in batch]
        for group in self.speaker.groups(contexts):
            reasons = [batch[i].trace[1 + len(contexts[i]) :] for i in group]
            with torch.no_grad():
                heard = self.speaker.listen([contexts[i] for i in group])
                mu = self.speaker.score(heard, reasons, None)
            targets = [self._targets(batch[i], len(z)) for i, z in zip(group, reasons, strict=True)]
            yield heard, reasons, mu, mu.new_tensor(targets)

    def _targets(self, outcome: Outcome, length: int) -> list[float]:
        """Return each generated verdict's reward after a reason of this length, or NaN if unknown.

        The reward of withholding is subtracted from both.
        """
        rewards = outcome.rewards
        penalty = self.hyper.length_penalty * length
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
        """Return the snapshot that gave these tensors, with this one's speaker and settings."""
        theta, moments = (self.theta.new_tensor(tensors[name]) for name in ("theta", "moments"))
        steps, rounds = tensors["counts"].tolist()
        return replace(
            self, theta=theta, moments=moments, sums=tensors["sums"], steps=steps, rounds=rounds
        )


def _loss(estimates: Tensor, targets: Tensor, weight: float) -> Tensor:
    """Return the squared error of the gap between the two estimates, plus that of their level.

    `weight` scales the second part.
    """
    known = ~targets.isnan()
    errors = (estimates - targets.nan_to_num()) * known
    gap = (errors[:, _PUBLISH] - errors[:, _WITHHOLD]) * known[:, _PUBLISH]
    level = errors.sum(1) / known.sum(1)
    return (gap**2 + weight * level**2).mean()
