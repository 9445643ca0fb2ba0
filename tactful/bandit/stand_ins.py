"""Choose unlabelled comments to stand in for the labels that a site does not give.

The head treats its labels as a random sample. Moderators who label only what they remove give no
such sample: the comments that they left up are the missing half. So a label of a kind that its
source gives too often brings unlabelled comments of the other kind with it. A site that gives no
label teaches nothing, and one that labels a fair sample gets no stand-ins.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

import numpy as np

from tactful.bandit.background import Background
from tactful.bandit.policy import Array, Outcome, Snapshot, Tensors
from tactful.bandit.posterior import Posterior, sigmoid
from tactful.bandit.rewards import Action, Rewards

# Each source has a `Habit` of its own. A verdict on a reported comment counts as the site's, since
# readers chose the comment and the queue did not.
Source = Literal["site", "queue", "import", "adviser"]

LabelId = TypeVar("LabelId")
DecisionId = TypeVar("DecisionId")

HABIT_LABELS = 256  # Habits are read from this many of the newest labels.
RECENT = 512  # Stand-ins are taken from this many of the newest decisions.
REMOVED = 32  # A comment that is presumed OK must be unlike this many of the newest toxic ones.

PER_TOXIC = 45  # comments presumed OK, for a toxic label from a source that gives no other kind
PER_ADVICE = 12  # the same for the adviser, which is asked only about suspect comments
PER_OK = 4  # comments held at their risk, for an OK label on a comment with a risk of 1
BACKGROUND_SHARE = 0.1  # At least this share of those presumed OK comes from the background.
OK_PER_TOXIC = 50  # A source with more OK labels than this for each toxic one is one-sided.
COVERED, SHARE_OK = 0.9, 0.25  # shares of the published comments, and of their labels
SUSPECTED = 1 / 3  # Above this risk, a toxic label confirms the model even if it explored.
# A comment is presumed OK up to the first of these cosine similarities to a toxic one, and never
# above the second. A lower limit leaves out the near misses, which keep the threshold in its place.
SIMILAR, COPY = 0.7, 0.8


@dataclass(frozen=True)
class Label:
    """One label and the decision that it is about.

    Args:
        toxic: Whether the label is toxic.
        risk: The comment's risk at the decision.
        withheld: Whether the comment was withheld, or would have been but for shadow mode.
        source: Where the label came from.
    """

    toxic: bool
    risk: float
    withheld: bool
    source: Source


@dataclass(frozen=True)
class Recent:
    """A candidate for a stand-in.

    Args:
        trace: The decision's trace.
        withheld: Whether the comment was withheld, or would have been but for shadow mode.
        free: Whether it has no label or report, and is not a stand-in yet.
    """

    trace: Array
    withheld: bool
    free: bool

    def presumed(self, target: float) -> Outcome:
        """Return this decision as a stand-in with the given target, for `Snapshot.update`."""
        action: Action = "withhold" if self.withheld else "publish"
        return Outcome(self.trace, action, Rewards(), None, presumed=target)


@dataclass(frozen=True)
class Plan:
    """A plan lists the stand-ins that one label brings with it.

    Args:
        background: The weight of the built-in comments.
        own: The target of each stand-in from the community's own comments, by its index among the
            recent decisions.
    """

    background: float
    own: dict[int, float]


class LinearHead(Protocol):
    """A snapshot that takes stand-ins, and can judge a stored trace again."""

    def allot(
        self,
        batch: Sequence[tuple[Label, float]],
        recent: Sequence[Recent],
        removed: Sequence[Array],
    ) -> list[Plan]:
        """Return a plan for each label. The function `allot` describes the arguments."""

    def risks(self, traces: Array) -> Array:
        """Return the present risk of each row of `traces`."""

    def takes(self, trace: Array) -> bool:
        """Return whether a stored trace has the shape that this head reads."""

    def compact(self) -> Tensors:
        """Return the smallest arrays from which the policy can restore this snapshot."""


def linear_head(snapshot: Snapshot) -> LinearHead | None:
    """Return a snapshot's `linear_head` attribute, or None. Only `laplace` and `igw` have one.

    Args:
        snapshot: Any snapshot.
    """
    return getattr(snapshot, "linear_head", None)


@dataclass(frozen=True)
class Habit:
    """A habit describes how one-sided a source's newest labels are.

    Args:
        toxic, ok: The number of labels of each kind.
        missing_ok: How far OK labels are missing, from 0 if the toxic ones are part of a fair
            sample, to 1.
    """

    toxic: int
    ok: int
    missing_ok: float

    @classmethod
    def of(cls, labels: Sequence[Label]) -> "Habit":
        """Return the habit that one source's newest labels show."""
        toxic = [label for label in labels if label.toxic]
        ok = [label for label in labels if not label.toxic]
        if not toxic:
            return cls(0, len(ok), 0)
        # In a fair sample under a calibrated model, OK labels pull the risks down as far as toxic
        # ones pull them up. Half as far is enough. OK labels on withheld comments do not count,
        # since appeals say nothing about what is published.
        down = sum(label.risk for label in ok if not label.withheld)
        balanced = 2 * down / (sum(1 - label.risk for label in toxic) + 1e-9)
        # A source that also confirms both actions is sampling, however wrong the model is.
        confirmed_ok = sum(not label.withheld or label.source == "queue" for label in ok)
        confirmed_toxic = sum(label.withheld or label.risk > SUSPECTED for label in toxic)
        confirming = min(3 * confirmed_ok, 6 * confirmed_toxic) / len(toxic)
        return cls(len(toxic), len(ok), max(0, 1 - max(balanced, confirming)))

    def needs(self, label: Label) -> float:
        """Return the weight of the stand-ins that one of this source's labels should bring."""
        if label.source == "adviser":
            return PER_ADVICE * label.toxic
        if label.toxic:
            return PER_TOXIC * self.missing_ok
        # A fair sample of published comments may well begin with a run of OK labels.
        toxic = self.toxic if label.withheld else self.toxic + 1
        return PER_OK * label.risk * max(0, 1 - OK_PER_TOXIC * toxic / max(1, self.ok))


def needs(batch: Sequence[Label], newest: Sequence[Label]) -> list[float]:
    """Return the weight of stand-ins that each label of a batch needs.

    Args:
        batch: The labels that are about to be learned.
        newest: The community's newest labels, which must include the batch.

    A site that sends only removals needs stand-ins. One that also labels good comments does not.

    >>> removal = Label(toxic=True, risk=0.2, withheld=False, source="site")
    >>> approval = Label(toxic=False, risk=0.2, withheld=False, source="site")
    >>> needs([removal], newest=[removal]), needs([removal], newest=[removal] + [approval] * 4)
    ([45.0], [0])
    """
    habits = {
        source: Habit.of([label for label in newest if label.source == source])
        for source in {label.source for label in batch}
    }
    return [habits[label.source].needs(label) for label in batch]


def choose(
    head: LinearHead,
    new: Mapping[LabelId, Label],
    newest: Sequence[tuple[DecisionId, Label]],
    recent: Callable[[], Mapping[DecisionId, Recent]],
    traces: Callable[[Sequence[DecisionId]], Iterable[Array]],
) -> dict[LabelId, tuple[float, dict[DecisionId, Outcome]]]:
    """Return each new label's weight of built-in comments, and its stand-ins by decision.

    Args:
        head: The model that is about to learn the labels.
        new: The labels that have had no stand-ins chosen.
        newest: The community's newest labels with their decisions, oldest first. They include
            `new`.
        recent: Returns the recent decisions, newest first. It is called only if a label needs any.
        traces: Returns the traces of some decisions.
    """
    needed = needs(list(new.values()), [label for _, label in newest])
    candidates = recent() if any(needed) else {}
    if not any(needed) or _is_all_of_the_traffic(dict(newest), candidates):
        return {id: (0.0, {}) for id in new}
    candidates = {id: each for id, each in candidates.items() if head.takes(each.trace)}
    toxic = [id for id, label in newest if label.toxic][-REMOVED:]
    removed = list(filter(head.takes, traces(toxic)))
    plans = head.allot(
        list(zip(new.values(), needed, strict=True)), list(candidates.values()), removed
    )
    ids = list(candidates)
    chosen = {}
    for label_id, plan in zip(new, plans, strict=True):
        own = {ids[n]: candidates[ids[n]].presumed(target) for n, target in plan.own.items()}
        chosen[label_id] = plan.background, own
    return chosen


def _is_all_of_the_traffic(
    labels: Mapping[DecisionId, Label], recent: Mapping[DecisionId, Recent]
) -> bool:
    """Return whether nearly all that is published gets a label, and a fair share of it an OK.

    Then no label is missing, however many bad comments the model fails to see.
    """
    published = [id for id in list(recent)[: HABIT_LABELS // 2] if not recent[id].withheld]
    theirs = [labels[id] for id in published if id in labels]
    ok = sum(not label.toxic for label in theirs)
    return len(theirs) >= COVERED * len(published) and ok > SHARE_OK * len(theirs)


def allot(
    batch: Sequence[tuple[Label, float]],
    recent: Sequence[Recent],
    removed: Sequence[Array],
    posterior: Posterior,
    background: Background,
) -> list[Plan]:
    """Return a plan for each label, which gives it the weight of stand-ins that it needs.

    A toxic label takes published comments, which count as OK, and the background makes up the rest.
    An OK label takes withheld comments, and as much again of the background. They are held at their
    present risk and not counted as toxic, or the model's false alarms would reinforce themselves.

    Args:
        batch: The labels, each with the weight that `needs` gave it.
        recent: The recent decisions, newest first.
        removed: The traces of the newest toxic comments. What resembles them is not presumed OK.
        posterior: The posterior that gives a withheld comment its present risk.
        background: The built-in comments, which also measure resemblance.

    The second recent comment is a copy of the removed one, so only the first stands in.

    >>> spam, other = np.eye(2)
    >>> recent = [Recent(trace, withheld=False, free=True) for trace in (other, spam)]
    >>> removal = Label(toxic=True, risk=0.2, withheld=False, source="site")
    >>> background = Background(2, lambda: (other[None], spam[None]))
    >>> allot([(removal, 30.0)], recent, [spam], Posterior(np.zeros(2), np.eye(2)), background)
    [Plan(background=29.0, own={0: 0.0})]
    """
    published = _presumably_ok(recent, removed, background)
    withheld = (n for n, each in enumerate(recent) if each.free and each.withheld)
    plans = []
    carried = 0.0
    for label, need in batch:
        if label.toxic:
            targets = dict.fromkeys(_take(published, int((1 - BACKGROUND_SHARE) * need)), 0.0)
            plans.append(Plan(need - len(targets), targets))
        else:
            count = round(carried + need)  # Most need less than one, so the fractions carry over.
            carried += need - count
            held = _take(withheld, count)
            risks = [float(sigmoid(recent[n].trace @ posterior.mean)) for n in held]
            plans.append(Plan(need, dict(zip(held, risks, strict=True))))
    return plans


def _take(indices: Iterator[int], count: int) -> list[int]:
    return [index for _, index in zip(range(count), indices, strict=False)]


def _presumably_ok(
    recent: Sequence[Recent], removed: Sequence[Array], background: Background
) -> Iterator[int]:
    """Yield the indices of the free published comments, except any that may be more of the spam.

    On a site with one subject all comments resemble each other, so the limit on resemblance rises
    to the median, though never above `COPY`.
    """
    if not recent:
        return
    alike = background.resemblance(np.array([each.trace for each in recent]), np.array(removed))
    limit = min(COPY, max(SIMILAR, float(np.median(alike))))
    for n, each in enumerate(recent):
        if each.free and not each.withheld and alike[n] <= limit:
            yield n
