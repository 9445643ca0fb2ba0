"""The seam between a policy and all that runs one: the service, the worker and the replay.

Nothing here assumes a frozen encoder. A policy that fine-tunes its language model reads a text
only as far as the weights are frozen, and keeps the tuned ones in its snapshot. One that generates
can put the generated tokens in the trace of its choice, and the words in the reason.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from tactful.bandit.rewards import Action, Rewards

Array = NDArray[Any]
Tensors = dict[str, Array]


@dataclass(frozen=True)
class Choice:
    action: Action
    risk: float
    uncertainty: float
    propensity: float | None
    explored: bool
    trace: Array  # all that `update` will need of this comment; stored with the decision
    reason: str | None = None


@dataclass(frozen=True)
class Outcome:
    """One decision with its feedback."""

    trace: Array
    action: Action
    rewards: Rewards  # in force at the decision
    toxic: bool | None  # None: withheld, and only its reward is known
    past: bool = False  # from imported history, so it makes no other evidence older
    reviewed: bool = False  # a moderator's verdict, on what is mostly a hard case
    # Only `laplace` and `igw` are given these two; see `stand_ins`.
    background: float = 0  # the weight of the shipped comments that this label brings with it
    presumed: float | None = None  # it is no feedback, and stands in with this target


class Term(NamedTuple):
    """What an outcome left in a snapshot, which the policy gets back to take it out again."""

    value: float
    clock: float = 0.0  # the snapshot's own measure of time, by which evidence fades


class Snapshot(Protocol):
    """One community's model at one version. It never changes, so threads share it freely."""

    def act(
        self, contexts: Sequence[Array], rngs: Sequence[np.random.Generator], rewards: Rewards
    ) -> list[Choice]:
        """Choose for each comment. All of a comment's randomness comes from its own generator."""

    def update(
        self, batch: Sequence[Outcome], retracted: Sequence[tuple[Outcome, Term]] = ()
    ) -> tuple[Self, list[Term | None]]:
        """Take out the retracted outcomes, as far as the policy can, and fold the batch in.

        An outcome that taught nothing has no term.
        """

    def steered(self, exploration: float | None, risk_ceiling: float | None) -> Self:
        """With a community's own scale and ceiling, where the policy has such things."""

    @property
    def nbytes(self) -> int:
        """In memory."""

    def for_acting(self) -> Self:
        """The same choices, to rounding, from as little memory as may be. Never update it."""

    def tensors(self) -> Tensors:
        """All that `Policy.restore` needs."""


class Policy(Protocol):
    """What all communities share: the language model and the prior."""

    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str:
        """Equal between two policies only if they can use each other's snapshots and traces."""

    @property
    def context_key(self) -> str:
        """Equal between two policies only if `read` gives the same."""

    @property
    def rebuild_wait_per_row_s(self) -> float:
        """A rebuild trains on every row again, so the dearer a row, the rarer the rebuilds."""

    @property
    def lanes(self) -> int:
        """How many threads it pays to have in `read` at once."""

    def read(self, texts: Sequence[str]) -> list[Array]:
        """The context of each text: the part of the work that no feedback changes."""

    def prior(self) -> Snapshot: ...

    def restore(self, tensors: Tensors) -> Snapshot: ...


@runtime_checkable
class Tunable(Protocol):
    """A policy whose shared encoder can be tuned on the ledger."""

    def tuned(self, name: str, adapter: Tensors) -> Policy:
        """The same policy on the tuned encoder. It has a fingerprint of its own."""

    def drop_tunings(self, but: Collection[str]) -> None:
        """Delete what was cached for all other names."""


def tunable(policy: Policy) -> Tunable | None:
    """Return the policy's `tunable` attribute, which only one whose encoder can be tuned has."""
    return getattr(policy, "tunable", None)
