"""What stands in for the labels that a site does not give.

The head takes its labels for a random sample. Moderators who label only what they remove give no
such sample: the comments that they left up are the missing half. So a label of a kind that its
source gives too often brings unlabelled comments of the other kind with it. A site that gives no
label teaches nothing, and one that labels a fair sample gets no stand-ins.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from tactful.bandit.background import ALIKE, Background
from tactful.bandit.policy import Array, Outcome, Snapshot
from tactful.bandit.posterior import Posterior, sigmoid
from tactful.bandit.rewards import Action, Rewards

# Each has a habit of its own. A verdict on a reported comment counts as the site's, since readers
# chose the comment and the queue did not.
Source = Literal["site", "queue", "import"]

HABIT_LABELS = 256  # the newest, which show the habits
RECENT = 512  # the newest decisions, from which stand-ins are taken
REMOVED = 32  # the newest toxic labels, which a comment that is presumed OK must not resemble

PER_TOXIC = 30  # comments presumed OK, for a toxic label from a source that gives no other
PER_OK = 4  # comments held at their risk, for an OK label on a comment with a risk of 1
BACKGROUND_SHARE = 0.1  # of those presumed OK, the least that is not the community's own
OK_PER_TOXIC = 50  # a source with more OK labels than this for each toxic one is one-sided
SUSPECTED = 1 / 3  # a risk over which a toxic label confirms the model, also if it explored
COPY = 0.8  # a cosine from which a comment is never presumed OK


@dataclass(frozen=True)
class Label:
    toxic: bool
    risk: float  # at the decision
    withheld: bool  # or would have been, in shadow mode
    source: Source


@dataclass(frozen=True)
class Recent:
    """A recent decision. It is free if it has no label or report, and does not stand in yet."""

    trace: Array
    withheld: bool
    free: bool

    def presumed(self, target: float) -> Outcome:
        """Return it as a stand-in, for `Snapshot.update`."""
        action: Action = "withhold" if self.withheld else "publish"
        return Outcome(self.trace, action, Rewards(), None, presumed=target)


@dataclass(frozen=True)
class Plan:
    """What one label brings with it."""

    background: float  # the weight of the shipped comments
    own: dict[int, float]  # by place among the recent decisions, the target of each stand-in


class LinearHead(Protocol):
    """A snapshot that takes stand-ins, and can judge a comment again from its stored trace."""

    def allot(
        self,
        batch: Sequence[tuple[Label, float]],
        recent: Sequence[Recent],
        removed: Sequence[Array],
    ) -> list[Plan]: ...

    def risks(self, traces: Array) -> Array: ...

    def takes(self, trace: Array) -> bool:
        """Return whether a stored trace has the shape of those that it makes."""


def linear_head(snapshot: Snapshot) -> LinearHead | None:
    """Return the snapshot's `linear_head` attribute, which only `laplace` and `igw` have."""
    return getattr(snapshot, "linear_head", None)


@dataclass(frozen=True)
class Habit:
    """How a source chooses its labels, as its newest ones show."""

    toxic: int
    ok: int
    missing_ok: float  # from 0, if its toxic labels are part of a fair sample, to 1

    @classmethod
    def of(cls, labels: Sequence[Label]) -> "Habit":
        toxic = [label for label in labels if label.toxic]
        ok = [label for label in labels if not label.toxic]
        if not toxic:
            return cls(0, len(ok), 0)
        # In a fair sample under a calibrated model, OK labels pull the risks down as far as toxic
        # ones pull them up. Half of that will do. Appeals say nothing of what is published.
        down = sum(label.risk for label in ok if not label.withheld)
        balanced = 2 * down / (sum(1 - label.risk for label in toxic) + 1e-9)
        # A source that also confirms both actions is sampling, however wrong the model is.
        passed = sum(not label.withheld or label.source == "queue" for label in ok)
        suspected = sum(label.withheld or label.risk > SUSPECTED for label in toxic)
        confirming = min(3 * passed, 6 * suspected) / len(toxic)
        return cls(len(toxic), len(ok), max(0, 1 - max(balanced, confirming)))

    def needs(self, label: Label) -> float:
        """Return the weight of the stand-ins that one of this source's labels should bring."""
        if label.toxic:
            return PER_TOXIC * self.missing_ok
        # A fair sample of published comments may well begin with a run of OK labels.
        toxic = self.toxic + (not label.withheld)
        return PER_OK * label.risk * max(0, 1 - OK_PER_TOXIC * toxic / max(1, self.ok))


def needs(batch: Sequence[Label], newest: Sequence[Label]) -> list[float]:
    """Return the weight that each label of a batch needs. `newest` must include the batch."""
    habits = {
        source: Habit.of([label for label in newest if label.source == source])
        for source in {label.source for label in batch}
    }
    return [habits[label.source].needs(label) for label in batch]


def allot(
    batch: Sequence[tuple[Label, float]],
    recent: Sequence[Recent],
    removed: Sequence[Array],
    posterior: Posterior,
    background: Background,
) -> list[Plan]:
    """Give each label the weight that it needs, from the recent decisions, newest first.

    A toxic label takes published comments, which count as OK. The background makes up the rest.
    An OK label takes withheld ones, which are held at their present risk and not taken for toxic,
    since the model's false alarms would teach themselves. It takes as much again of the background.
    """
    published = _unlike(recent, removed, background)
    withheld = (n for n, each in enumerate(recent) if each.free and each.withheld)
    plans, owed = [], 0.0
    for label, need in batch:
        if label.toxic:
            own = dict.fromkeys(_take(published, int((1 - BACKGROUND_SHARE) * need)), 0.0)
            plans.append(Plan(need - len(own), own))
        else:
            count = round(owed + need)  # most need less than one, so the fractions carry over
            owed += need - count
            held = _take(withheld, count)
            risks = [float(sigmoid(recent[n].trace @ posterior.mean)) for n in held]
            plans.append(Plan(need, dict(zip(held, risks, strict=True))))
    return plans


def _take(places: Iterator[int], count: int) -> list[int]:
    return [place for _, place in zip(range(count), places, strict=False)]


def _unlike(
    recent: Sequence[Recent], removed: Sequence[Array], background: Background
) -> Iterator[int]:
    """Yield the free published comments, but not what may be the rest of a wave of spam.

    On a site with one subject all comments resemble each other, so half of them always pass.
    """
    if not recent:
        return
    alike = background.resemblance(np.array([each.trace for each in recent]), np.array(removed))
    limit = min(COPY, max(ALIKE, float(np.median(alike))))
    for n, each in enumerate(recent):
        if each.free and not each.withheld and alike[n] <= limit:
            yield n
