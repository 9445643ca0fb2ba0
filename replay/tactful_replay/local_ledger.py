"""A run's decisions and feedback, in memory, with the stand-ins that a worker would choose."""

from collections import deque
from collections.abc import Mapping

from tactful.bandit import stand_ins
from tactful.bandit.policy import Choice, Outcome, Snapshot, Term
from tactful.bandit.stand_ins import Label, LinearHead, Plan, Recent, linear_head
from tactful_replay.runs import REWARDS


class LocalLedger:
    """A comment is known by its place in the run, and gets feedback at most once.

    A stand-in whose own label arrives is taken out at once. A service would rebuild later, too.
    """

    def __init__(self) -> None:
        self.choices: list[Choice] = []
        self.by_precedent: set[int] = set()
        self.known: set[int] = set()
        self._newest: deque[tuple[int, Label]] = deque(maxlen=stand_ins.HABIT_LABELS)
        self._standing_in: dict[int, tuple[Outcome, Term]] = {}

    def learn(
        self, snapshot: Snapshot, feedback: Mapping[int, bool | None], reviewed: bool
    ) -> Snapshot:
        labels = {n: self._label(n, y, reviewed) for n, y in feedback.items() if y is not None}
        self.known.update(labels)
        head = linear_head(snapshot)
        plans = self._plans(head, labels) if head else {}
        self._newest += labels.items()
        batch = [
            self._outcome(n, toxic, reviewed, plans[n].background if n in plans else 0)
            for n, toxic in feedback.items()
        ]
        presumed = {
            n: self._recent(n).presumed(target)
            for plan in plans.values()
            for n, target in plan.own.items()
        }
        displaced = [self._standing_in.pop(n) for n in labels if n in self._standing_in]
        snapshot, terms = snapshot.update([*batch, *presumed.values()], displaced)
        for (n, outcome), term in zip(presumed.items(), terms[len(batch) :], strict=True):
            if term:
                self._standing_in[n] = outcome, term
        return snapshot

    def _plans(self, head: LinearHead, labels: Mapping[int, Label]) -> dict[int, Plan]:
        """Return each label's plan, with its stand-ins by their places in the run."""
        newest = [*self._newest, *labels.items()]
        needs = stand_ins.needs(list(labels.values()), [label for _, label in newest])
        if not any(needs):
            return {}
        last = range(len(self.choices))[: -stand_ins.RECENT - 1 : -1]
        places = [n for n in last if n not in self.by_precedent]
        removed = [self.choices[n].trace for n, label in newest if label.toxic]
        plans = head.allot(
            list(zip(labels.values(), needs, strict=True)),
            [self._recent(n) for n in places],
            removed[-stand_ins.REMOVED :],
        )
        return {
            n: Plan(plan.background, {places[i]: target for i, target in plan.own.items()})
            for n, plan in zip(labels, plans, strict=True)
        }

    def _outcome(self, n: int, toxic: bool | None, reviewed: bool, background: float) -> Outcome:
        choice = self.choices[n]
        return Outcome(choice.trace, choice.action, REWARDS, toxic, False, reviewed, background)

    def _label(self, n: int, toxic: bool, reviewed: bool) -> Label:
        choice = self.choices[n]
        return Label(
            toxic, choice.risk, choice.action == "withhold", "queue" if reviewed else "site"
        )

    def _recent(self, n: int) -> Recent:
        free = n not in self.known and n not in self._standing_in
        return Recent(self.choices[n].trace, self.choices[n].action == "withhold", free)
