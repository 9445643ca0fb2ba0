"""The interface between a policy and the service, the worker and the replay.

Nothing here assumes a frozen encoder. A policy that fine-tunes its language model reads a text only
as far as the weights are frozen, and keeps the fine-tuned ones in its snapshot. A policy that
generates can put the generated tokens in the trace of its choice, and the words in the reason.

This snapshot has the two main methods. Its risk is the share of its labels that were toxic.

>>> @dataclass(frozen=True)
... class Counts:
...     toxic: int = 0
...     total: int = 1
...
...     def act(self, contexts, rngs, rewards):
...         risk = self.toxic / self.total
...         return [Choice(rewards.best_guess(risk), risk, 0, 1, False, x) for x in contexts]
...
...     def update(self, batch, retracted=()):
...         labels = [outcome.toxic for outcome in batch if outcome.toxic is not None]
...         terms = [None if outcome.toxic is None else Term(0.0) for outcome in batch]
...         return Counts(self.toxic + sum(labels), self.total + len(labels)), terms
>>> contexts, rngs = [np.zeros(1)], [np.random.default_rng(0)]
>>> [first] = Counts().act(contexts, rngs, Rewards())
>>> snapshot, terms = Counts().update([Outcome(first.trace, first.action, Rewards(), toxic=True)])
>>> [second] = snapshot.act(contexts, rngs, Rewards())
>>> first.action, second.action
('publish', 'withhold')
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from tactful.bandit.rewards import Action, Rewards

Array = NDArray[Any]
Tensors = dict[str, Array]


@dataclass(frozen=True)
class Choice:
    """A snapshot's answer for one comment.

    Args:
        action: What to do with the comment.
        risk: The estimated probability that the comment is toxic.
        uncertainty: The standard deviation of the policy's estimate, on the policy's own scale, or
            0.
        propensity: The probability with which this action was chosen, or None if it is not known.
        explored: Whether the action goes against the best guess.
        trace: All that `Snapshot.update` will need of this comment. It is stored with the decision.
        reason: The reason that a generating policy gave.
    """

    action: Action
    risk: float
    uncertainty: float
    propensity: float | None
    explored: bool
    trace: Array
    reason: str | None = None


@dataclass(frozen=True)
class Outcome:
    """One decision with its feedback.

    Only `laplace` and `igw` are given `background` and `presumed`; see `tactful.bandit.stand_ins`.

    Args:
        trace: The trace of the decision's choice.
        action: The action that was taken.
        rewards: The rewards that applied when the comment was decided.
        toxic: The label, or None if the comment was withheld and only its reward is known.
        past: Whether it comes from imported history, which makes no other evidence fade.
        background: The weight of the built-in comments that this label brings with it.
        presumed: The target, from 0 to 1, if this is a stand-in and not feedback.
        share: The target of a toxic label. It is below 1 where another cause may explain it,
            or where the label may be wrong.
    """

    trace: Array
    action: Action
    rewards: Rewards
    toxic: bool | None
    past: bool = False
    background: float = 0
    presumed: float | None = None
    share: float = 1


class Term(NamedTuple):
    """A term records what an outcome added to a snapshot, so that it can be retracted later.

    Args:
        value: Whatever number the policy needs to retract the outcome.
        clock: The time of the update, on the snapshot's own clock by which evidence fades.
    """

    value: float
    clock: float = 0.0


class Snapshot(Protocol):
    """One community's weights at one version.

    It never changes, so threads share it freely.
    """

    def act(
        self, contexts: Sequence[Array], rngs: Sequence[np.random.Generator], rewards: Rewards
    ) -> list[Choice]:
        """Return one choice for each comment.

        Args:
            contexts: The comments, as `Policy.read` returned them.
            rngs: One generator for each comment. All of a comment's randomness must come from its
                own.
            rewards: The community's rewards, which set the threshold.
        """

    def update(
        self, batch: Sequence[Outcome], retracted: Sequence[tuple[Outcome, Term]] = ()
    ) -> tuple[Self, list[Term | None]]:
        """Return the next snapshot, and a term for each outcome of the batch.

        The term of an outcome that taught nothing is None.

        Args:
            batch: The outcomes to learn from.
            retracted: Earlier outcomes with their terms. They are taken out first, as far as the
                policy can.
        """

    def steered(self, exploration: float | None, risk_ceiling: float | None) -> Self:
        """Return this snapshot under a community's controls, where the policy has such settings.

        Args:
            exploration: The scale of exploration, or None to keep the policy's.
            risk_ceiling: The risk above which exploration never publishes, or None to keep the
                policy's.
        """

    @property
    def nbytes(self) -> int:
        """The snapshot takes this many bytes of memory."""

    def for_acting(self) -> Self:
        """Return a snapshot that chooses the same, up to rounding, in the least memory.

        Never update the result.
        """

    def tensors(self) -> Tensors:
        """Return all the arrays that `Policy.restore` needs, by name."""


class Policy(Protocol):
    """What all communities share: the language model and the prior."""

    @property
    def name(self) -> str:
        """The setting `TACTFUL_POLICY` selects the policy by this name."""

    @property
    def fingerprint(self) -> str:
        """Two policies share this only if they can use each other's snapshots and traces."""

    @property
    def context_key(self) -> str:
        """Two policies share this only if their `read` returns the same contexts."""

    @property
    def rebuild_wait_per_row_s(self) -> float:
        """The pause between two rebuilds grows by this many seconds for each row of feedback.

        A rebuild trains on every row again, so the more a row costs, the rarer rebuilds should be.
        """

    @property
    def lanes(self) -> int:
        """It pays to have this many threads in `read` at once."""

    def read(self, texts: Sequence[str]) -> list[Array]:
        """Return the context of each text. This is the part of the work that no feedback changes.

        Args:
            texts: The comments, as they were written.
        """

    def prior(self) -> Snapshot:
        """Return the snapshot of a community that has had no feedback."""

    def restore(self, tensors: Tensors) -> Snapshot:
        """Return a snapshot that was stored.

        Args:
            tensors: What `Snapshot.tensors` returned, under a policy with the same fingerprint.
        """


@runtime_checkable
class Tunable(Protocol):
    """A tunable policy can adapt its shared encoder to the ledger's labels."""

    def tuned(self, name: str, adapter: Tensors) -> Policy:
        """Return the same policy on the tuned encoder. It has a fingerprint of its own.

        Args:
            name: The tuning's name, under which its files are cached.
            adapter: The weights that the tuning made.
        """

    def drop_tunings(self, but: Collection[str]) -> None:
        """Delete the cached files of tunings.

        Args:
            but: The names of the tunings to keep.
        """


def tunable(policy: Policy) -> Tunable | None:
    """Return a policy's `tunable` attribute, or None if its encoder cannot be tuned.

    Args:
        policy: Any policy.
    """
    return getattr(policy, "tunable", None)


def other_generations(policy: Policy) -> Mapping[str, Callable[[], Policy]]:
    """Return what loads a policy on each other model that it has shipped with, by fingerprint.

    Args:
        policy: Any policy. One that has such models has a method of this name.
    """
    return getattr(policy, "other_generations", dict)()
