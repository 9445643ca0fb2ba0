"""`laplace`: Thompson sampling from a last-layer Laplace posterior with a Bernoulli likelihood."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Self

import numpy as np

from tactful.bandit.fading import Clock
from tactful.bandit.policy import Array, Choice, Outcome, Tensors, Term
from tactful.bandit.posterior import Floats, Posterior, sigmoid
from tactful.bandit.rewards import Action, Rewards

# Reviewed comments are few and hard. At full weight, their noise outweighs a good prior.
REVIEWED_WEIGHT = 0.4


@dataclass(frozen=True)
class Rules:
    """What all snapshots of one policy share."""

    prior: Posterior
    exploration: float
    risk_ceiling: float
    half_life: float = 0


@dataclass(frozen=True)
class Laplace:
    """A context has a row of features for the whole comment, then one for each of its parts.

    The riskiest row stands for the comment. But a long comment has many chances to look bad, and a
    rule may be about its whole. There the first row stands, and its last feature, which comes as 1,
    is set to how much riskier the worst part looks. With a weight of 1 on that gap, the worst part
    counts; with 0, the average does.
    """

    posterior: Posterior
    rules: Rules
    clock: Clock = field(default_factory=Clock)

    def _features(self, context: Array) -> tuple[Array, Array]:
        """The row that acts and trains, and the row whose weights its logit really depends on."""
        x: Array = context[0].copy()
        if len(context) == 1:
            return x, x
        logits = context[:, :-1] @ self.posterior.mean[:-1]
        worst = context[logits.argmax()]
        if not x[-1]:
            return worst, worst
        share = float(np.clip(self.posterior.mean[-1], 0, 1))
        mixed = (1 - share) * x + share * worst
        x[-1], mixed[-1] = logits.max() - logits[0], 0
        return x, mixed

    def act(
        self, contexts: Sequence[Array], rngs: Sequence[np.random.Generator], rewards: Rewards
    ) -> list[Choice]:
        traces, mixed = zip(*map(self._features, contexts), strict=True)
        means, X = np.array(traces, np.float64) @ self.posterior.mean, np.array(mixed, np.float64)
        deviations = self.posterior.logits(X)[1]
        # A label is worth most while little is known, so the draw narrows faster than the doubt.
        left = deviations / np.maximum(self.rules.prior.single.logits(X)[1], 1e-9)
        # And where withheld comments get labels too, less has to be published to learn.
        scale = self.rules.exploration * (1 - self.clock.sighted)
        rows = np.column_stack([means, deviations, scale * deviations * left])
        return [
            self._choose(x, row, rng, rewards)
            for x, row, rng in zip(traces, rows.tolist(), rngs, strict=True)
        ]

    def _choose(
        self, x: Array, logit: list[float], rng: np.random.Generator, rewards: Rewards
    ) -> Choice:
        """The draw is of the risk's log-odds and is normal, so the propensity is exact.

        Withholding teaches nothing, so the draw is from the half that favours publishing
        (optimistic Bayesian sampling, after May et al. 2012).
        """
        mean, deviation, spread = logit
        log_odds = _averaged(np.array(mean), np.array(deviation))
        risk = float(sigmoid(log_odds))
        margin = math.log(rewards.threshold / (1 - rewards.threshold)) - float(log_odds)
        best_guess = rewards.best_guess(risk) == "publish"
        if best_guess or spread == 0 or risk > self.rules.risk_ceiling:
            publish, propensity = best_guess, 1.0
        else:
            publish = spread * abs(rng.standard_normal()) > -margin
            chance = math.erfc(-margin / spread / math.sqrt(2))
            propensity = chance if publish else 1 - chance
        action: Action = "publish" if publish else "withhold"
        return Choice(action, risk, deviation, propensity, publish != best_guess, x)

    def update(
        self, batch: Sequence[Outcome], retracted: Sequence[tuple[Outcome, Term]] = ()
    ) -> tuple[Self, list[Term | None]]:
        """An outcome's term is its logit at the mode of its batch."""
        posterior = self.posterior
        for outcome, term in retracted:
            weight = self.clock.weight(term.clock) * _weight(outcome)
            posterior = posterior.retract(_trace(outcome), bool(outcome.toxic), term.value, weight)
        known = [outcome for outcome in batch if outcome.toxic is not None]
        live, labelled = sum(not o.past for o in batch), [o for o in known if not o.past]
        clock = self.clock.sighting(live, sum(o.action == "withhold" for o in labelled))
        clock = clock.after(live, len(labelled), self.rules.half_life)
        if clock.faded > self.clock.faded:
            posterior = posterior.fade(self.rules.prior, clock.weight(self.clock.faded))
        if known:
            X = np.array([_trace(outcome) for outcome in known])
            toxic, weights = np.array([(o.toxic, _weight(o)) for o in known], np.float64).T
            posterior = posterior.update(X, toxic, weights)
        terms = [
            None if o.toxic is None else Term(float(_trace(o) @ posterior.mean), clock.faded)
            for o in batch
        ]
        return replace(self, posterior=posterior, clock=clock), terms

    def steered(self, exploration: float | None, risk_ceiling: float | None) -> Self:
        rules = self.rules
        if exploration is not None:
            rules = replace(rules, exploration=exploration)
        if risk_ceiling is not None:
            rules = replace(rules, risk_ceiling=risk_ceiling)
        return replace(self, rules=rules)

    @property
    def nbytes(self) -> int:
        return self.posterior.mean.nbytes + self.posterior.covariance.nbytes

    def for_acting(self) -> Self:
        return replace(self, posterior=self.posterior.single)

    def tensors(self) -> Tensors:
        """Of the covariance only the lower triangle, which halves what each update writes."""
        mean, clock = self.posterior.mean, np.array(astuple(self.clock))
        lower = self.posterior.covariance[np.tri(len(mean), dtype=bool)]
        return {"mean": mean, "lower": lower, "clock": clock}

    @classmethod
    def restore(cls, rules: Rules, tensors: Tensors) -> Self:
        lower = np.tri(len(tensors["mean"]), dtype=bool)
        covariance = np.empty(lower.shape)
        covariance[lower] = covariance.T[lower] = tensors["lower"]
        return cls(Posterior(tensors["mean"], covariance), rules, Clock(*tensors["clock"].tolist()))


def _averaged(mean: Floats, deviation: Floats) -> Floats:
    """Return the log-odds of E[sigmoid(w.x)], by the probit approximation."""
    return mean / np.sqrt(1 + math.pi * deviation**2 / 8)


def _weight(outcome: Outcome) -> float:
    return REVIEWED_WEIGHT if outcome.reviewed else 1


def _trace(outcome: Outcome) -> Floats:
    return outcome.trace.astype(np.float64)
