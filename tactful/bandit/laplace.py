"""`laplace`: Thompson sampling from a last-layer Laplace posterior with a Bernoulli likelihood."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Self

import numpy as np

from tactful.bandit.background import Background
from tactful.bandit.fading import SPARSE, STARVED, Clock
from tactful.bandit.features import BEFORE_GAP, GAP, WHOLE
from tactful.bandit.policy import Array, Choice, Outcome, Tensors, Term
from tactful.bandit.posterior import Floats, Posterior, sigmoid
from tactful.bandit.rehearsal import WITHHELD, Examples
from tactful.bandit.rewards import Action, Rewards
from tactful.bandit.stand_ins import Label, Plan, Recent, allot

REVIEWED_WEIGHT = 1.0  # of a moderator's verdict, where any other label has 1


@dataclass(frozen=True)
class Rules:
    """What all snapshots of one policy share."""

    prior: Posterior
    exploration: float
    risk_ceiling: float
    half_life: float = 0
    background: Background | None = None  # None: nothing stands in, and nothing is rehearsed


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
    examples: Examples = field(default_factory=Examples, kw_only=True)

    @property
    def linear_head(self) -> Self:
        """This snapshot takes stand-ins, and can judge a stored trace again."""
        return self

    def _features(self, context: Array) -> tuple[Array, Array]:
        """The row that acts and trains, and the row whose weights its logit really depends on."""
        x: Array = context[WHOLE].copy()
        if len(context) == 1:
            return x, x
        logits = context[:, BEFORE_GAP] @ self.posterior.mean[BEFORE_GAP]
        worst = context[logits.argmax()]
        if not x[GAP]:
            return worst, worst
        share = float(np.clip(self.posterior.mean[GAP], 0, 1))
        mixed = (1 - share) * x + share * worst
        x[GAP], mixed[GAP] = logits.max() - logits[WHOLE], 0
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

    def takes(self, trace: Array) -> bool:
        return trace.shape == self.posterior.mean.shape

    def risks(self, traces: Array) -> Floats:
        """Return the risk of each stored trace. That of a long comment is approximate."""
        return sigmoid(_averaged(*self.posterior.logits(traces.astype(np.float64))))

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
        """An outcome's term is its logit at the mode of its batch.

        A retracted label's background, and what was rehearsed of it, stay in until the rebuild.
        """
        posterior = self.posterior
        for outcome, term in retracted:
            weight = self.clock.weight(term.clock) * _weight(outcome)
            posterior = posterior.retract(_trace(outcome), _target(outcome), term.value, weight)
        examples = self.examples.without([outcome.trace for outcome, _ in retracted])

        stuck = self.clock.labelled < SPARSE and self._is_stuck()
        clock = self._clock_after([o for o in batch if not o.past and o.presumed is None], stuck)
        if stuck and clock.labelled < STARVED:
            examples = Examples()
        if clock.faded > self.clock.faded:
            posterior = posterior.fade(self.rules.prior, clock.weight(self.clock.faded))

        if known := [outcome for outcome in batch if _teaches(outcome)]:
            posterior, examples = self._learn(known, posterior, examples)
        terms = [
            Term(float(_trace(o) @ posterior.mean), clock.faded) if _teaches(o) else None
            for o in batch
        ]
        passed = sum(1 + outcome.background for outcome in known if not outcome.past)
        examples, posterior = examples.rehearsed(passed, posterior)
        return replace(self, posterior=posterior, clock=clock, examples=examples), terms

    def allot(
        self,
        batch: Sequence[tuple[Label, float]],
        recent: Sequence[Recent],
        removed: Sequence[Array],
    ) -> list[Plan]:
        """Choose the stand-ins of each label, given the weight that it needs."""
        if self.rules.background is None:
            return [Plan(0, {}) for _ in batch]
        return allot(batch, recent, removed, self.posterior, self.rules.background)

    def _is_stuck(self) -> bool:
        """Return whether it withholds most ordinary comments. With none to try, it may."""
        if not (background := self.rules.background):
            return True
        return bool(np.median(background.ordinary @ self.posterior.mean) > WITHHELD)

    def _clock_after(self, live: Sequence[Outcome], stuck: bool) -> Clock:
        labelled = [outcome for outcome in live if outcome.toxic is not None]
        clock = self.clock.sighting(len(live), sum(o.action == "withhold" for o in labelled))
        return clock.after(len(live), len(labelled), self.rules.half_life, stuck)

    def _learn(
        self, known: Sequence[Outcome], posterior: Posterior, examples: Examples
    ) -> tuple[Posterior, Examples]:
        prior, background = self.rules.prior, self.rules.background
        traces = np.array([outcome.trace for outcome in known])
        X, targets = traces.astype(np.float64), np.array([_target(outcome) for outcome in known])
        parts = [(X, targets, np.array([_weight(outcome) for outcome in known]))]
        if background is None:
            return posterior.update(*parts[0]), examples
        parts += [background.against(outcome, prior) for outcome in known if outcome.background]
        learned = posterior.update(*map(np.concatenate, zip(*parts, strict=True)))
        ok, toxic = ([o.toxic == label for o in known] for label in (False, True))
        examples = examples.contradicted(X[ok], posterior, background)
        return learned, examples.adding(traces[toxic], learned, prior)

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
        return replace(self, posterior=self.posterior.single, examples=Examples())

    def tensors(self) -> Tensors:
        """Of the covariance only the lower triangle, which halves what each update writes."""
        mean, clock = self.posterior.mean, np.array(astuple(self.clock))
        lower = self.posterior.covariance[np.tri(len(mean), dtype=bool)]
        return {"mean": mean, "lower": lower, "clock": clock, **self.examples.tensors()}

    @classmethod
    def restore(cls, rules: Rules, tensors: Tensors) -> Self:
        lower = np.tri(len(tensors["mean"]), dtype=bool)
        covariance = np.empty(lower.shape)
        covariance[lower] = covariance.T[lower] = tensors["lower"]
        posterior, clock = Posterior(tensors["mean"], covariance), Clock(*tensors["clock"].tolist())
        return cls(posterior, rules, clock, examples=Examples.restore(tensors))


def _averaged(mean: Floats, deviation: Floats) -> Floats:
    """Return the log-odds of E[sigmoid(w.x)], by the probit approximation."""
    return mean / np.sqrt(1 + math.pi * deviation**2 / 8)


def _weight(outcome: Outcome) -> float:
    return REVIEWED_WEIGHT if outcome.reviewed else 1.0


def _teaches(outcome: Outcome) -> bool:
    return outcome.toxic is not None or outcome.presumed is not None


def _target(outcome: Outcome) -> float:
    return float(bool(outcome.toxic)) if outcome.presumed is None else outcome.presumed


def _trace(outcome: Outcome) -> Floats:
    return outcome.trace.astype(np.float64)
